package hot

import (
	"math"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The counted thread may be held while it has the runtime's locks, or its only
// processor, or while the world is being stopped. So the loop that releases it
// must need nothing from the runtime. It runs as if inside one long syscall,
// where it may not grow its stack, allocate or store a pointer.

// The structures of linux/seccomp.h.
type (
	notification struct {
		id     uint64
		tid    uint32
		_      uint32
		number int32
		_      uint32
		ip     uintptr
		_      [6]uint64
	}
	notificationResponse struct {
		id    uint64
		_     int64
		_     int32
		flags uint32
	}
	addFDRequest struct {
		id                  uint64
		flags, srcFD, newFD uint32
		_                   uint32
	}
)

// answerOutsideScheduler calls answer between the two steps that bracket a
// blocking syscall.
func answerOutsideScheduler(l *listener)

// installFilter calls seccomp and stores the new descriptor. It is in assembly
// because a preemption between the two would make a call that nobody can answer.
func installFilter(flags uintptr, program *unix.SockFprog, fd *int32) (errno unix.Errno)

//go:nosplit
//go:norace
//go:nocheckptr
func answer(l *listener) { //nolint:unused // called from assembly
	l.ready = true
	for l.fd == fdAwaited {
		_, _, _ = syscall.RawSyscall6(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&l.nap)), 0, 0, 0, 0, 0)
	}
	if l.fd == fdAbandoned {
		return
	}
	fd := uintptr(l.fd)
	// Where the kernel can, the two threads then take turns on one CPU.
	ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		l.poll = unix.PollFd{Fd: l.fd, Events: unix.POLLIN}
		_, _, errno := syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&l.poll)), 1, 0, 0, 0, 0)
		if l.poll.Revents&(unix.POLLHUP|unix.POLLNVAL) != 0 || errno != 0 && errno != unix.EINTR {
			break
		}
		l.request = notification{}
		if l.poll.Revents&unix.POLLIN == 0 || ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&l.request))) != 0 {
			continue // a signal withdrew the call; it will be made again
		}
		if l.request.tid == l.tid && l.counting && l.secure(fd) {
			l.tally()
		}
		l.response = notificationResponse{id: l.request.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&l.response)))
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, fd, 0, 0, 0, 0, 0)
}

// secure makes sure that the held call will not be withdrawn and counted twice.
// Despite WAIT_KILLABLE_RECV, some kernels restart a call whose answer races with
// a signal. A request to add an impossible descriptor changes nothing, but it
// wakes the thread, which then goes back to a sleep that signals do not end.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (l *listener) secure(fd uintptr) bool {
	l.addFD = addFDRequest{id: l.request.id, flags: unix.SECCOMP_ADDFD_FLAG_SETFD, srcFD: uint32(fd), newFD: math.MaxInt32}
	errno := ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_ADDFD, uintptr(unsafe.Pointer(&l.addFD)))
	return errno != unix.ENOENT && errno != unix.ESRCH
}

//go:nosplit
//go:norace
func (l *listener) tally() {
	now := site{number: l.request.number, ip: l.request.ip, inSyscall: l.g.syscallSP != 0, count: 1}
	if l.g.savedSP != 0 {
		now.switchedAt, now.flagged = l.g.savedPC, l.g.stackGuard == stackPreempt
	}
	for i := range l.used {
		// Not ==, which may call a function that checks the stack.
		s := &l.sites[i]
		if s.number == now.number && s.ip == now.ip && s.switchedAt == now.switchedAt && s.inSyscall == now.inSyscall && s.flagged == now.flagged {
			s.count++
			return
		}
	}
	if l.used == maxSites {
		l.overflow = true
		return
	}
	l.sites[l.used] = now
	l.used++
}

//go:nosplit
//go:norace
func ioctl(fd, request, arg uintptr) unix.Errno {
	for {
		if _, _, errno := syscall.RawSyscall6(unix.SYS_IOCTL, fd, request, arg, 0, 0, 0); errno != unix.EINTR {
			return errno
		}
	}
}
