package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
)

// os/exec has no step between fork and exec, and a Go process that filtered itself would need its
// runtime's calls allowed. So this file forks by hand, and the child runs nothing but raw syscalls.

const (
	lastSignal  = 64
	sigsetBytes = 8
	sigIgnore   = 1
)

// A child holds all that the forked process reads, made ready before the fork.
type child struct {
	program   unix.SockFprog
	flags     uintptr
	path      *byte
	argv, env []*byte
	mask      unix.Sigset_t
	// previous and byDefault are the kernel's struct sigaction, which starts with the handler.
	previous, byDefault [4]uintptr
	// report lies in shared, since the filter may leave the child no call by which to speak.
	report *struct{ load, exec unix.Errno }
	shared []byte
}

func sockFprog(p filter.Program) unix.SockFprog {
	return unix.SockFprog{Len: uint16(len(p)), Filter: (*unix.SockFilter)(unsafe.Pointer(&p[0]))}
}

func prepare(program filter.Program, flags uintptr, path string, argv []string) (c *child, err error) {
	c = &child{program: sockFprog(program), flags: flags}
	if c.path, err = syscall.BytePtrFromString(path); err != nil {
		return nil, err
	}
	if c.argv, err = syscall.SlicePtrFromStrings(argv); err != nil {
		return nil, err
	}
	if c.env, err = syscall.SlicePtrFromStrings(os.Environ()); err != nil {
		return nil, err
	}
	if c.shared, err = unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANON); err != nil {
		return nil, fmt.Errorf("mapping a page: %w", err)
	}
	c.report = (*struct{ load, exec unix.Errno })(unsafe.Pointer(&c.shared[0]))
	return c, nil
}

func (c *child) release() { unix.Munmap(c.shared) }

// execve returns the call that the child will make under the filter.
func (c *child) execve() filter.Call {
	call := filter.Numbered(abi.Native, unix.SYS_EXECVE)
	for i, pointer := range []unsafe.Pointer{unsafe.Pointer(c.path), unsafe.Pointer(&c.argv[0]), unsafe.Pointer(&c.env[0])} {
		call.Args[i] = uint64(uintptr(pointer))
	}
	return call
}

func (c *child) start() (*os.Process, error) {
	// Go raises its own limit on open files, and puts the first one back only on the way into an
	// exec. One that cannot succeed does that too.
	_ = syscall.Exec("", nil, nil)

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	all := unix.Sigset_t{}
	all.Val[0] = ^all.Val[0]
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &c.mask); err != nil {
		return nil, fmt.Errorf("blocking signals: %w", err)
	}
	pid, errno := c.fork()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &c.mask, nil) // the same call has just worked
	if errno != 0 {
		return nil, fmt.Errorf("starting a process: %w", errno)
	}
	return os.FindProcess(int(pid))
}

// fork returns only in the parent. The child has no Go runtime: it must not allocate, grow its
// stack or handle a signal.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) fork() (pid uintptr, errno unix.Errno) {
	if pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0); pid != 0 {
		return pid, errno
	}
	for sig := uintptr(1); sig <= lastSignal; sig++ {
		_, _, errno = syscall.RawSyscall6(unix.SYS_RT_SIGACTION, sig, 0, uintptr(unsafe.Pointer(&c.previous)), sigsetBytes, 0, 0)
		if errno == 0 && c.previous[0] != sigIgnore {
			_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGACTION, sig, uintptr(unsafe.Pointer(&c.byDefault)), 0, sigsetBytes, 0, 0)
		}
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&c.mask)), 0, sigsetBytes, 0, 0)
	if c.report.load = install(&c.program, c.flags); c.report.load == 0 {
		_, _, c.report.exec = syscall.RawSyscall6(unix.SYS_EXECVE, uintptr(unsafe.Pointer(c.path)),
			uintptr(unsafe.Pointer(&c.argv[0])), uintptr(unsafe.Pointer(&c.env[0])), 0, 0, 0)
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, statusCannotRun, 0, 0, 0, 0, 0)
	for {
		*(*int)(nil) = 0 // the filter refused even that, but it cannot refuse a fault
	}
}

//go:nosplit
//go:norace
//go:nocheckptr
func install(program *unix.SockFprog, flags uintptr) (errno unix.Errno) {
	if _, _, errno = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0); errno == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(program)), 0, 0, 0)
	}
	return errno
}

// FilterThread puts the calling thread under a filter for good. The caller must have locked its
// goroutine to the thread, and must end without unlocking it.
func FilterThread(program filter.Program) error {
	fprog := sockFprog(program)
	if errno := install(&fprog, Flags(nil)); errno != 0 {
		return fmt.Errorf("loading a filter: %w", errno)
	}
	return nil
}
