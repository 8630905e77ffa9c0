package tally

import (
	"strings"
	"sync"
)

// A CallShape tells a backend what to fetch for a call.
type CallShape struct {
	// FD, Path and Pointed are the indexes of the arguments that hold a descriptor, a path and a
	// pointer to a timeout or an address, or -1. A descriptor may be negative, as AT_FDCWD is,
	// and a pointer null or invalid.
	FD, Path, Pointed int
	// Reads and Writes say that a positive result is a number of bytes moved.
	Reads, Writes bool
}

// Shape returns the shape of the named syscall.
func Shape(name string) CallShape {
	if shape, ok := shapes()[baseName(name)]; ok {
		return shape
	}
	return CallShape{FD: -1, Path: -1, Pointed: -1}
}

// baseName drops the suffix with which 32-bit ABIs mark a call that takes 64-bit times.
func baseName(name string) string { return strings.TrimSuffix(name, "_time64") }

var shapes = sync.OnceValue(func() map[string]CallShape {
	const none = -1
	all := map[string]CallShape{}
	for _, group := range []struct {
		shape CallShape
		names string
	}{
		{CallShape{0, none, none, true, false}, "read pread64 readv preadv preadv2 recv recvfrom recvmsg"},
		{CallShape{0, none, none, false, true}, "write pwrite64 writev pwritev pwritev2 send sendto sendmsg sendfile sendfile64 vmsplice"},
		{CallShape{2, none, none, false, true}, "splice copy_file_range"},
		{CallShape{4, none, none, false, false}, "mmap mmap2"},
		{CallShape{1, none, none, false, true}, "tee"},
		{CallShape{0, none, none, false, false}, `fsync fdatasync sync_file_range syncfs fallocate ftruncate ftruncate64 flock
			fcntl fcntl64 ioctl lseek _llseek fstat fstat64 fstatfs getdents getdents64 readahead fadvise64
			accept accept4 shutdown sendmmsg recvmmsg`},
		{CallShape{0, none, 1, false, false}, "connect"},
		{CallShape{none, 0, none, false, false}, `open creat stat lstat stat64 lstat64 statfs access readlink execve chdir
			mkdir rmdir unlink rename link truncate chmod chown lchown getxattr lgetxattr listxattr llistxattr`},
		{CallShape{0, 1, none, false, false}, `openat openat2 newfstatat fstatat64 statx faccessat faccessat2 readlinkat execveat
			mkdirat unlinkat renameat renameat2 linkat fchmodat fchownat`},
		{CallShape{none, none, 0, false, false}, "nanosleep"},
		{CallShape{none, none, 2, false, false}, "clock_nanosleep ppoll"},
		{CallShape{none, none, 3, false, false}, "futex epoll_pwait2"},
		{CallShape{none, none, 4, false, false}, "select _newselect pselect6"},
	} {
		for name := range strings.FieldsSeq(group.names) {
			all[name] = group.shape
		}
	}
	return all
})
