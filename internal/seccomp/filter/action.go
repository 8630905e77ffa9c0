package filter

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
)

// An Action is what a filter returns: a kind in the high 16 bits, and data in the low.
type Action uint32

// The kinds of action, harshest first.
const (
	KillProcess Action = unix.SECCOMP_RET_KILL_PROCESS
	KillThread  Action = unix.SECCOMP_RET_KILL_THREAD
	Trap        Action = unix.SECCOMP_RET_TRAP
	Errno       Action = unix.SECCOMP_RET_ERRNO
	Notify      Action = unix.SECCOMP_RET_USER_NOTIF
	Trace       Action = unix.SECCOMP_RET_TRACE
	Log         Action = unix.SECCOMP_RET_LOG
	Allow       Action = unix.SECCOMP_RET_ALLOW
)

// The two usual refusals.
const (
	EPERM  = Errno | Action(unix.EPERM)
	ENOSYS = Errno | Action(unix.ENOSYS)
)

// MaxErrno is where the kernel caps the data of an Errno action.
const MaxErrno = 4095

// Kind returns a without its data.
func (a Action) Kind() Action { return a & unix.SECCOMP_RET_ACTION_FULL }

// Data returns the low 16 bits of a.
func (a Action) Data() int { return int(a & unix.SECCOMP_RET_DATA) }

// Effect returns the one spelling of all the values on which the kernel acts as on a.
func (a Action) Effect() Action {
	switch a.Kind() {
	case Trap, Trace:
		return a
	case Errno:
		return min(a, Errno|MaxErrno)
	case KillThread, Notify, Log, Allow:
		return a.Kind()
	}
	return KillProcess
}

// Runs reports whether the call goes ahead with nobody else's leave.
func (a Action) Runs() bool { return a.Kind() == Allow || a.Kind() == Log }

// Denies reports whether the call cannot go ahead. A supervisor's actions neither run nor deny.
func (a Action) Denies() bool { return a.Leniency() < Notify.Leniency() }

// Leniency orders kinds as the kernel does between stacked filters: the lowest wins.
func (a Action) Leniency() int32 { return int32(a.Effect().Kind()) }

var kindNames = map[Action]string{
	KillProcess: "KILL_PROCESS", KillThread: "KILL_THREAD", Trap: "TRAP", Errno: "ERRNO",
	Notify: "NOTIFY", Trace: "TRACE", Log: "LOG", Allow: "ALLOW",
}

func (a Action) String() string {
	name, ok := kindNames[a.Kind()]
	switch {
	case !ok:
		return fmt.Sprintf("%#x", uint32(a))
	case a.Kind() == Errno:
		if _, named := abi.Errno(abi.ErrnoName(a.Data())); named {
			return "ERRNO(" + abi.ErrnoName(a.Data()) + ")"
		}
	case a.Data() == 0:
		return name
	}
	return fmt.Sprintf("%s(%d)", name, a.Data())
}

// MarshalText writes a as String does.
func (a Action) MarshalText() ([]byte, error) { return []byte(a.String()), nil }
