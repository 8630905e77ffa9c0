package target

import (
	"syscall"
	"time"
)

// patience is how long Terminate waits. A command that takes longer ends by itself, unobserved.
const patience = 3 * time.Second

// Terminate asks a launched command that has not been waited for to end.
func Terminate(pid int) {
	if pid <= 0 || syscall.Kill(pid, syscall.SIGTERM) != nil {
		return
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if reaped, _ := syscall.Wait4(pid, nil, syscall.WNOHANG, nil); reaped != 0 {
			return
		}
	}
}
