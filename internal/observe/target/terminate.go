package target

import (
	"errors"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Terminate asks a launched command that has not been waited for to end.
func Terminate(pid int) {
	if pid > 0 {
		_ = syscall.Kill(pid, syscall.SIGTERM) // it may have become another user's
	}
}

// AwaitEnd collects a launched command, and reports whether it ended in time.
func AwaitEnd(pid int, patience time.Duration) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if reaped, _ := syscall.Wait4(pid, nil, syscall.WNOHANG, nil); reaped != 0 {
			return true
		}
	}
	return false
}

// Ended returns a channel that is closed when a launched command has ended. The command stays a
// zombie, so that its pid cannot be reused while anyone may signal it.
func Ended(pid int) <-chan struct{} {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		// Unlike a wait, this is not fooled by the stops of a command that ringtoll traces.
		if pidfd, err := unix.PidfdOpen(pid, 0); err == nil {
			defer unix.Close(pidfd)
			for n := 0; n <= 0; {
				n, _ = unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, -1)
			}
			return
		}
		for errors.Is(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		}
	}()
	return ended
}
