package watch

import (
	"fmt"
	"slices"
	"syscall"

	"github.com/ringtoll/ringtoll/internal/observe/target"
)

// exits notes the processes whose end spoils a run, as the failure of a launched command does.
type exits struct {
	target target.Target
	// first is a launched command's process, and 0 once that has ended.
	first    int
	failures []string
}

var crashSignals = []syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT, syscall.SIGSYS, syscall.SIGTRAP}

func (e *exits) exited(pid int, name string, status syscall.WaitStatus) {
	const mostListed = 3
	crashed := status.Signaled() && slices.Contains(crashSignals, status.Signal())
	switch {
	case pid == e.first:
		e.first = 0
	// While the command runs, it answers for its children.
	case e.first != 0, len(e.failures) == mostListed:
	case crashed, pid == e.target.PID && target.Status(status) != 0:
		e.failures = append(e.failures, fmt.Sprintf("%s (pid %d) failed with status %d, so this run proves nothing", name, pid, target.Status(status)))
	}
}
