package abi

// A Wait is a way in which a call can wait for new work.
type Wait uint8

// The ways. A call that WaitsNever may still block, but then for something that it is owed.
const (
	WaitsNever      Wait = iota
	WaitsInLoop          // whoever makes it is ready for more
	WaitsForAny          // of some descriptors
	WaitsForTime         // to pass
	WaitsOnWord          // a futex
	WaitsForReading      // until there is something to read
)

// WaitOf takes a call's base name.
func WaitOf(name string) Wait {
	switch name {
	case "epoll_wait", "epoll_pwait", "epoll_pwait2", "accept", "accept4", "pause", "rt_sigsuspend", "sigsuspend", "rt_sigtimedwait",
		"io_uring_enter", "msgrcv", "mq_timedreceive":
		return WaitsInLoop
	case "poll", "ppoll", "select", "_newselect", "pselect6":
		return WaitsForAny
	case "nanosleep", "clock_nanosleep", "restart_syscall":
		return WaitsForTime
	case "futex", "futex_waitv", "futex_wait":
		return WaitsOnWord
	case "read", "readv", "recv", "recvfrom", "recvmsg", "recvmmsg", "splice":
		return WaitsForReading
	}
	return WaitsNever
}
