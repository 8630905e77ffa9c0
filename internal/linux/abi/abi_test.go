package abi

import (
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestNamesAndNumbersAgree(t *testing.T) {
	for a := X86_64; a <= ARM; a++ {
		if parsed, ok := Parse(a.String()); !ok || parsed != a {
			t.Errorf("Parse(%q) = %v, %v", a, parsed, ok)
		}
		if len(Names(a)) < 300 {
			t.Errorf("%v has only %d syscalls", a, len(Names(a)))
		}
		for _, name := range Names(a) {
			if nr, ok := Number(a, name); !ok || Name(a, nr) != name {
				t.Errorf("%v: %s is number %d, which is %s", a, name, nr, Name(a, nr))
			}
		}
	}
}

func TestKnownNames(t *testing.T) {
	for _, c := range [][2]string{
		{Name(Native, unix.SYS_GETPPID), "getppid"},
		{Name(X86_64, 262), "newfstatat"},
		{Name(ARM64, 79), "newfstatat"},
		{Name(I386, 102), "socketcall"},
		{Name(X32, 520), "execve"},
		{Name(X32, X32Bit|1), "write"},
		{Name(X32, 59), "syscall_59"},
		{Name(ARM, 0x0f0005), "set_tls"},
		{Name(X86_64, 9999), "syscall_9999"},
		{Name(X86_64, -1), "syscall_-1"},
		{Name(99, 1), "syscall_1"},
		{ErrnoName(int(unix.EAGAIN)), "EAGAIN"},
		{ErrnoName(int(unix.EOPNOTSUPP)), "EOPNOTSUPP"},
		{ErrnoName(516), "ERESTART_RESTARTBLOCK"},
		{ErrnoName(999), "errno_999"},
		{SignalName(int(unix.SIGUSR1)), "SIGUSR1"},
		{SignalName(34), "SIGRT_2"},
		{SignalName(0), "signal_0"},
		{SignalCause(int(unix.SIGFPE), 1), "division by zero"},
		{SignalCause(int(unix.SIGILL), 2), "illegal instruction"},
		{SignalCause(int(unix.SIGSEGV), 0), ""},
		{SignalCause(int(unix.SIGCHLD), 1), ""},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestErrno(t *testing.T) {
	for name, want := range map[string]int{"EPERM": 1, "EWOULDBLOCK": 11, "ERESTARTSYS": 512, "": 0, "ENOPE": 0} {
		if got, ok := Errno(name); got != want || ok != (want != 0) {
			t.Errorf("Errno(%q) = %d, %v; want %d", name, got, ok, want)
		}
	}
	if !IsRestart(-512) || IsRestart(512) || IsRestart(-515) {
		t.Error("IsRestart takes only the negative ERESTART codes")
	}
}

func TestLayoutsAreThoseOfTheKernel(t *testing.T) {
	for _, c := range []struct {
		structure, field string
		want             uintptr
	}{
		{"stat", "mode", unsafe.Offsetof(unix.Stat_t{}.Mode)},
		{"stat", "rdev", unsafe.Offsetof(unix.Stat_t{}.Rdev)},
		{"stat", "size", unsafe.Offsetof(unix.Stat_t{}.Size)},
		{"statx", "mode", unsafe.Offsetof(unix.Statx_t{}.Mode)},
		{"statx", "size", unsafe.Offsetof(unix.Statx_t{}.Size)},
		{"statfs", "flags", unsafe.Offsetof(unix.Statfs_t{}.Flags)},
		{"rusage", "oublock", unsafe.Offsetof(unix.Rusage{}.Oublock)},
		{"rusage", "nivcsw", unsafe.Offsetof(unix.Rusage{}.Nivcsw)},
		{"sysinfo", "mem_unit", unsafe.Offsetof(unix.Sysinfo_t{}.Unit)},
		{"lock", "pid", unsafe.Offsetof(unix.Flock_t{}.Pid)},
		{"msghdr", "flags", unsafe.Offsetof(unix.Msghdr{}.Flags)},
		{"epoll_event", "data", unsafe.Offsetof(unix.EpollEvent{}.Fd)},
		{"sched_attr", "period", unsafe.Offsetof(unix.SchedAttr{}.Period)},
	} {
		if layout, _ := LayoutOf(Native, "", c.structure); layout.Field(c.field).Offset != int(c.want) {
			t.Errorf("%s.%s is at %d, want %d", c.structure, c.field, layout.Field(c.field).Offset, c.want)
		}
	}
	for call, want := range map[string]int{"futex": 8, "futex_time64": 16, "clock_gettime64": 16} {
		if layout, _ := LayoutOf(I386, call, "timespec"); layout.Size != want {
			t.Errorf("%s's timespec has %d bytes, want %d", call, layout.Size, want)
		}
	}
}
