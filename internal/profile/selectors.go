package profile

// Selectors returns the arguments of a call that Site.Args keeps: for the calls that seccomp
// filters test, those that are neither pointers nor sizes nor descriptors.
func Selectors(syscall string) []int { return selectors[syscall] }

var selectors = map[string][]int{
	"clone": {0}, "unshare": {0}, "setns": {1}, "personality": {0}, "prctl": {0}, "arch_prctl": {0},
	"socket": {0, 1, 2}, "socketpair": {0, 1, 2}, "socketcall": {0}, "setsockopt": {1, 2}, "getsockopt": {1, 2},
	"ioctl": {1}, "fcntl": {1}, "fcntl64": {1}, "futex": {1}, "open": {1}, "openat": {2},
	"mmap": {2, 3}, "mmap2": {2, 3}, "mprotect": {2}, "pkey_mprotect": {2}, "madvise": {2},
	"kill": {1}, "tkill": {1}, "tgkill": {2}, "seccomp": {0, 1}, "ptrace": {0}, "prlimit64": {1},
	"clock_gettime": {0}, "clock_nanosleep": {0, 1},
}
