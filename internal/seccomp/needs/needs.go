// Package needs lists the calls that a container depends on without its program ever being seen
// to make them: those of the runtime, and those that a recording tends to miss.
package needs

import (
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

// A Group is some calls with the one reason for them.
type Group struct {
	Why   string
	Names []string
}

// Start is what a runtime calls between loading the filter and running the command.
type Start struct {
	// Always are needed at every start.
	Always []string
	// Sometimes are needed only at some starts, by timing.
	Sometimes []string
	// Privileged are needed without no_new_privs: the filter then goes on before privileges are dropped.
	Privileged []string
	// Tried are called at every start, and TriedPrivileged without no_new_privs, but a start can do without them.
	Tried, TriedPrivileged []string
}

// Runtimes holds each runtime's needs, over all its recent versions.
var Runtimes = map[policy.Runtime]Start{
	policy.Runc: {
		Always:          strings.Fields("close write openat openat2 statx fstat newfstatat fstatfs getdents64 fcntl getpid execve"),
		Sometimes:       strings.Fields("futex nanosleep sched_yield epoll_ctl epoll_pwait tgkill mmap rt_sigreturn"),
		Privileged:      strings.Fields("capget capset prctl setgroups setgid setuid chdir getcwd getppid read"),
		TriedPrivileged: strings.Fields("close_range faccessat2 fchown"),
	},
	policy.Crun: {
		Always:     strings.Fields("execve close"),
		Tried:      []string{"close_range"},
		Privileged: strings.Fields("prctl capset setresuid setresgid rt_sigprocmask rt_sigaction read write pselect6 chdir getcwd"),
	},
}

// Newer versions of runc open /proc more warily, after they have loaded the filter.
var (
	WaryRunc      = policy.Since("1.2.8", "1.3.3")
	WaryRuncNeeds = []string{"openat2", "statx"}
)

// StartOn returns the needs of a host's runtime, in its version if that is known.
func StartOn(host policy.Host) Start {
	start := Runtimes[host.Runtime]
	if host.Runtime == policy.Runc && !WaryRunc.In(host.Version) {
		start.Always = slices.DeleteFunc(slices.Clone(start.Always), func(name string) bool { return slices.Contains(WaryRuncNeeds, name) })
	}
	return start
}

// Missed are the calls that any program may make on one run and not on the next.
var Missed = []Group{
	{"ends a thread or the process, returns from a signal handler or resumes a call after one",
		strings.Fields("exit exit_group rt_sigreturn sigreturn restart_syscall")},
	{"the vDSO falls back to this when it cannot read the clock or the CPU itself",
		strings.Fields("clock_gettime clock_gettime64 clock_getres clock_getres_time64 gettimeofday time getcpu")},
	{"made only when threads contend or a signal is raised",
		strings.Fields("futex futex_time64 sched_yield rt_sigprocmask getpid gettid tgkill")},
	{"made only when the heap grows or shrinks",
		strings.Fields("brk mmap mmap2 munmap mremap mprotect madvise")},
}

// A Companion is a call that comes with another on some runs only.
type Companion struct {
	Of []string
	Group
}

// Companions lists them.
var Companions = []Companion{
	{strings.Fields("wait4 waitid waitpid"), Group{"a shell's wait sleeps here only when the child has not yet ended", []string{"rt_sigsuspend"}}},
	{strings.Fields("connect"), Group{"finishes a connect that did not succeed at once", strings.Fields("getsockopt poll ppoll")}},
	{strings.Fields("epoll_create epoll_create1"), Group{"waits on an epoll set, which a run that is never idle skips", strings.Fields("epoll_ctl epoll_wait epoll_pwait")}},
	{strings.Fields("clone clone3"), Group{"a new thread or child calls this first, and may not have run before the program ended", strings.Fields("set_robust_list rseq sigaltstack")}},
	{strings.Fields("nanosleep clock_nanosleep sigaltstack"), Group{"backs off while another thread holds a lock", []string{"nanosleep"}}},
}

// Older maps a call to those that programs use instead when it fails with ENOSYS.
var Older = map[string][]string{
	"clone3":       {"clone"},
	"faccessat2":   {"faccessat", "newfstatat"},
	"fchmodat2":    {"fchmodat"},
	"statx":        {"newfstatat", "fstatat64"},
	"openat2":      {"openat"},
	"close_range":  {"close"},
	"epoll_pwait2": {"epoll_pwait"},
	"renameat2":    {"renameat"},
	"preadv2":      {"preadv"},
	"pwritev2":     {"pwritev"},
	"mlock2":       {"mlock"},
}
