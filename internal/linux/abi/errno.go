package abi

import (
	"slices"
	"strconv"
)

// Codes with which a syscall asks to be run again after a signal. A tracer
// sees them; the program never does.
const (
	restartSys    = 512
	restartNoIntr = 513
	restartNoHand = 514
	restartBlock  = 516
)

// kernelErrnos are missing from the user-space headers. Some leak out all the same.
var kernelErrnos = map[int]string{
	restartSys: "ERESTARTSYS", restartNoIntr: "ERESTARTNOINTR", restartNoHand: "ERESTARTNOHAND",
	515: "ENOIOCTLCMD", restartBlock: "ERESTART_RESTARTBLOCK", 524: "ENOTSUPP", 529: "EIOCBQUEUED",
}

var errnoAliases = map[string]string{"EWOULDBLOCK": "EAGAIN", "EDEADLOCK": "EDEADLK", "ENOTSUP": "EOPNOTSUPP"}

// ErrnoName returns the name of a positive error number, such as "ENOENT", or
// "errno_999" for a number without one.
func ErrnoName(errno int) string {
	if errno > 0 && errno < len(errnos) && errnos[errno] != "" {
		return errnos[errno]
	}
	if name, ok := kernelErrnos[errno]; ok {
		return name
	}
	return "errno_" + strconv.Itoa(errno)
}

// Errno returns the number of a named error.
func Errno(name string) (int, bool) {
	if usual, ok := errnoAliases[name]; ok {
		name = usual
	}
	if errno := slices.Index(errnos[:], name); errno > 0 && name != "" {
		return errno, true
	}
	for errno, known := range kernelErrnos {
		if known == name {
			return errno, true
		}
	}
	return 0, false
}

// IsRestart reports whether ret, a syscall's raw (negative) return value, is
// one of the ERESTART codes, and so no error of the program's.
func IsRestart(ret int64) bool {
	return ret == -restartSys || ret == -restartNoIntr || ret == -restartNoHand || ret == -restartBlock
}
