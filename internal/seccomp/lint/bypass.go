package lint

import (
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

const ruleBypass = "bypass"

// ringCalls are calls whose work io_uring can do where no filter sees it.
var ringCalls = strings.Fields(`socket connect bind listen accept accept4 sendto sendmsg recvfrom recvmsg shutdown
	setsockopt openat openat2 read write unlinkat renameat mkdirat symlinkat linkat statx setxattr ftruncate fallocate
	fsync splice madvise`)

// alike holds families of calls of which any can do the job of those before it.
var alike = []string{
	"creat open openat openat2", "execve execveat", "fork vfork clone clone3", "unshare clone3",
	"chmod fchmodat fchmodat2", "lchown chown chown32 fchownat", "mkdir mkdirat", "mknod mknodat", "rmdir unlinkat",
	"unlink unlinkat", "rename renameat renameat2", "link linkat", "symlink symlinkat", "accept accept4",
	"dup2 dup3", "kill pidfd_send_signal", "tkill tgkill", "mprotect pkey_mprotect", "mmap mmap2", "fcntl fcntl64",
	"mount move_mount", "umount umount2", "init_module finit_module", "kexec_load kexec_file_load",
	"setuid setreuid setresuid setresuid32", "setgid setregid setresgid setresgid32", "setrlimit prlimit64",
	"settimeofday clock_settime clock_settime64", "sendto sendmsg sendmmsg", "recvfrom recvmsg recvmmsg",
}

// bypasses finds ways to do what the filter means to prevent.
func (l *linter) bypasses() {
	native := l.Host.Native
	if setup := l.treatment(native, "io_uring_setup"); setup.usable() {
		limited := slices.DeleteFunc(slices.Clone(ringCalls), func(name string) bool { return l.treatment(native, name).free() })
		what := "its operations"
		if len(limited) > 0 {
			what = "its operations, which include " + strings.Join(limited[:min(len(limited), 4)], ", ") + ","
		}
		if l.restrictsAnything() {
			l.add(Warning, ruleBypass, l.placeOf(setup.call), "io_uring_setup is allowed, and io_uring is a way around the filter: "+
				"%s are not syscalls and are never checked; deny it with ENOSYS", what)
		}
	}
	tracing := l.space.Where(l.answers, func(action filter.Action) bool { return action.Kind() == filter.Trace })
	if ptrace := l.treatment(native, "ptrace"); ptrace.usable() && tracing != meaning.None {
		l.add(Warning, ruleBypass, l.placeOf(ptrace.call), "ptrace is allowed, so a process can trace its own child and approve every SCMP_ACT_TRACE call")
	}
	for _, family := range alike {
		names := strings.Fields(family)
		for i, name := range names {
			l.sibling(name, names[i+1:])
		}
	}
	l.multiplexers()
}

func (l *linter) restrictsAnything() bool {
	return slices.ContainsFunc(abi.Names(l.Host.Native), func(name string) bool { return !l.treatment(l.Host.Native, name).free() })
}

// singledOut returns a call that is denied on purpose, and not for being left off a list.
func (l *linter) singledOut(name string) (call filter.Call, place policy.Place, ok bool) {
	t := l.treatment(l.Host.Native, name)
	if !t.exists || t.free() {
		return call, place, false
	}
	call = l.space.ExampleOf(l.space.Without(meaning.All, t.passes), t.call)
	if t.denied() && (l.Policy == nil || !l.names(name) || l.space.At(l.answers, call) == filter.ENOSYS) {
		return call, place, false
	}
	if place = l.placeOf(call); t.usable() && l.Policy != nil && place == l.Policy.DefaultPlace {
		place = l.placeOf(l.space.ExampleOf(t.passes, t.call))
	}
	return call, place, true
}

func (l *linter) sibling(name string, others []string) {
	call, place, ok := l.singledOut(name)
	if !ok {
		return
	}
	abis := []abi.ABI{l.Host.Native, abi.I386}
	if l.Host.Native == abi.ARM64 {
		abis[1] = abi.ARM
	}
	for _, a := range abis {
		for _, other := range others {
			if l.treatment(a, other).free() {
				l.add(Warning, ruleBypass, place, "%s is denied, but %s on %v is a way around that: it does the same and is always allowed",
					call.Signature(), other, a)
				return
			}
		}
	}
}

// multiplexers finds calls that a 64-bit process can still make by int 0x80, where their arguments lie in memory.
func (l *linter) multiplexers() {
	if l.Host.Native != abi.X86_64 {
		return
	}
	for _, name := range abi.Names(abi.X86_64) {
		via, multiplexed := policy.Multiplexed(name)
		if !multiplexed || l.space.At(l.answers, via).Denies() {
			continue
		}
		if call, place, ok := l.singledOut(name); ok {
			l.add(Warning, ruleBypass, place, "%s is denied, but i386's %s is a way around that, since a filter cannot see its arguments; "+
				"leave out SCMP_ARCH_X86 if nothing needs it", call.Signature(), via.Name())
		}
	}
}
