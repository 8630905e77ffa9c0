package tracer

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

// runnableTasks counts those of the whole host, and gives 0 if it cannot tell.
func runnableTasks() int {
	text, _ := os.ReadFile("/proc/loadavg")
	before, _, _ := strings.Cut(string(text), "/")
	n, _ := strconv.Atoi(before[strings.LastIndexByte(before, ' ')+1:])
	return n
}

func readStatus(tid int) (status proc.Status, present bool) {
	status, _ = proc.Live.Task(tid).Status()
	return status, status.Process != 0
}

func ignores(status proc.Status, signal unix.Signal) bool {
	byDefault := signal == unix.SIGCHLD || signal == unix.SIGCONT || signal == unix.SIGURG || signal == unix.SIGWINCH
	return status.Ignored&signalBit(signal) != 0 || byDefault && status.Caught&signalBit(signal) == 0
}
