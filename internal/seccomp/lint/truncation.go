package lint

import (
	"math"
	"strings"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

const ruleIntArgument = "int-argument"

// narrowArguments lists, by argument, the calls in which the kernel uses only its low 32 bits.
var narrowArguments = [filter.Arguments]string{
	0: `accept accept4 arch_prctl bind bpf clock_adjtime clock_getres clock_gettime clock_nanosleep clock_settime clone
		close close_range connect copy_file_range dup dup2 dup3 epoll_create1 epoll_ctl epoll_pwait epoll_wait eventfd2
		execveat exit exit_group faccessat faccessat2 fadvise64 fallocate fanotify_init fchdir fchmod fchmodat fchown
		fchownat fcntl fdatasync flock fstat fstatfs fsync ftruncate getdents64 getpeername getpriority getrlimit
		getrusage getsockname getsockopt inotify_init1 io_uring_enter io_uring_register io_uring_setup ioctl iopl
		ioprio_set kcmp keyctl kill linkat listen lseek mkdirat mknodat mlockall modify_ldt newfstatat openat openat2
		personality pidfd_getfd pidfd_open pidfd_send_signal prctl pread64 preadv prlimit64 process_vm_readv
		process_vm_writev pwrite64 pwritev quotactl read readlinkat readv reboot recvfrom recvmmsg recvmsg renameat
		renameat2 rt_sigaction rt_sigprocmask rt_sigqueueinfo sched_setaffinity sched_setscheduler seccomp sendfile
		sendmmsg sendmsg sendto setfsgid setfsuid setgid setns setpgid setpriority setregid setresgid setresuid setreuid
		setrlimit setsockopt setuid shmctl shmget shutdown socket socketpair splice statx syslog tgkill timer_create
		timerfd_create tkill umask unlinkat userfaultfd wait4 waitid write writev`,
	1: `access chmod chown clock_nanosleep close_range creat dup2 dup3 epoll_ctl eventfd2 fallocate fchmod fchown fcntl
		flock futex getsockopt ioctl kill lchown listen memfd_create mkdir mknod msgctl open pidfd_send_signal pipe2
		prlimit64 rt_sigqueueinfo sched_setscheduler seccomp setns setpgid setpriority setregid setresgid setresuid
		setreuid setsockopt shmctl shutdown socket socketpair tgkill tkill umount2`,
	2: `chown dup3 faccessat faccessat2 fchmodat fchmodat2 fchown getrandom getsockopt lchown lseek madvise mkdirat
		mknodat msync open openat recvmsg sendmsg setpriority setresgid setresuid setsockopt shmat shmget socket
		socketpair statx tgkill unlinkat wait4`,
	3: `accept4 faccessat2 fadvise64 io_uring_enter newfstatat openat recvfrom recvmmsg sendmmsg sendto waitid`,
	4: `execveat fchownat linkat renameat2`,
}

// intArguments finds values that a filter keeps out, but that get in with high bits set which the
// kernel then drops.
func (l *linter) intArguments() {
	found := map[string]bool{}
	for arg, names := range narrowArguments {
		for name := range strings.FieldsSeq(names) {
			t := l.treatment(l.Host.Native, name)
			if !t.usable() || t.free() || found[name] {
				continue
			}
			high := filter.High(arg)
			sneaking := l.space.Without(t.passes, l.space.Zeroed(t.passes, high))
			// A negative int, such as AT_FDCWD, rightly arrives with all its high bits set.
			negative := l.space.And(l.space.WordIs(high, math.MaxUint32), l.space.Meeting([]policy.Condition{
				{Index: arg, Op: policy.MaskedEqual, Value: 1 << 31, ValueTwo: 1 << 31},
			}))
			if sneaking = l.space.Without(sneaking, negative); sneaking == meaning.None {
				continue
			}
			found[name] = true
			wide := l.space.ExampleOf(sneaking, t.call)
			meant := wide
			meant.Args[arg] &= math.MaxUint32
			place := l.placeOf(wide)
			if l.Policy != nil && place == l.Policy.DefaultPlace {
				place = l.placeOf(meant)
			}
			l.add(Warning, ruleIntArgument, place, "a 64-bit test of an int argument: %s is denied, but %s passes and the kernel "+
				"truncates it to the same call; test a%d with SCMP_CMP_MASKED_EQ and a 32-bit mask, or allow only listed values",
				meant.Signature(), wide.Signature(), arg)
		}
	}
}
