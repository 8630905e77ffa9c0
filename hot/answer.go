package hot

import (
	"math"

	"golang.org/x/sys/unix"
)

// answer releases each syscall that the filter holds, and tallies it while
// l.counting is set. It returns when no task has the filter any more.
//
// The counted thread may be held while it has the runtime's locks, or its only
// processor, or while the world is being stopped, so this loop must need nothing
// from the runtime. To the scheduler it is one long syscall. It is in assembly
// because the race detector and coverage would put runtime calls into Go code.
//
// Despite WAIT_KILLABLE_RECV, some kernels restart a call whose answer races with
// a signal, and it would count twice. So before it tallies, the loop asks to add
// an impossible descriptor. That changes nothing, but wakes the thread, which then
// goes back to a sleep that signals do not end.
func answer(l *listener)

// installFilter calls seccomp and stores the new descriptor. It is in assembly
// because a preemption between the two would make a call that nobody can answer.
func installFilter(flags uintptr, program *unix.SockFprog, fd *int32) (errno unix.Errno)

// The structures of linux/seccomp.h.
//
//nolint:unused // the assembly uses the fields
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

// Constants for the assembly, which sees only this package's.
//
//nolint:unused // as above
const (
	sysClose     = unix.SYS_CLOSE
	sysIoctl     = unix.SYS_IOCTL
	sysNanosleep = unix.SYS_NANOSLEEP
	sysPpoll     = unix.SYS_PPOLL
	sysSeccomp   = unix.SYS_SECCOMP

	setModeFilter = unix.SECCOMP_SET_MODE_FILTER
	notifAddFD    = unix.SECCOMP_IOCTL_NOTIF_ADDFD
	notifRecv     = unix.SECCOMP_IOCTL_NOTIF_RECV
	notifSend     = unix.SECCOMP_IOCTL_NOTIF_SEND
	notifSetFlags = unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS
	syncWakeUp    = unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP

	pollRevents = 6 // the field's offset in struct pollfd
	pollIn      = unix.POLLIN
	pollEnd     = unix.POLLHUP | unix.POLLNVAL

	interrupted = -int(unix.EINTR)
	withdrawn   = -int(unix.ENOENT)
	overtaken   = -int(unix.ESRCH)

	impossibleFD = math.MaxInt32
)
