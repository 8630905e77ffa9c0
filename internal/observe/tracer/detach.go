package tracer

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// The kernel wakes a task that it detaches in a stop as if for a signal. At the entry of a call
// such as epoll_wait, that makes the call fail with EINTR. So before the tracing thread ends, each
// task whose next stop could be an entry is brought to a stop and continued without syscall stops.
const (
	// Most such tasks stop by themselves in a moment. The others are computing, and are interrupted.
	stopUnaskedWithin = 20 * time.Millisecond
	// A task in an uninterruptible sleep may never stop, and must not hold ringtoll.
	stopAskedWithin = 2 * time.Second
)

// exposed returns the tasks that a detach could harm, as they are now.
func (t *Tracer) exposed() map[int]*Task {
	tasks := map[int]*Task{}
	for tid, task := range t.tasks {
		if task.phase != inside && !task.Exited && !task.listening && !task.released {
			tasks[tid] = task
		}
	}
	return tasks
}

func (t *Tracer) prepareDetach(exposed map[int]*Task) {
	t.release(exposed, stopUnaskedWithin)
	for tid, task := range exposed {
		if task.attached {
			resume(unix.PTRACE_INTERRUPT, tid, 0)
		}
	}
	t.release(exposed, stopAskedWithin)
}

// release continues tasks as they stop, and takes them out of exposed.
func (t *Tracer) release(exposed map[int]*Task, patience time.Duration) {
	for start := time.Now(); len(exposed) > 0 && time.Since(start) < patience; {
		tid, status, err := waitNow(-1)
		if errors.Is(err, unix.ECHILD) {
			clear(exposed)
		}
		if err != nil || tid == 0 {
			time.Sleep(100 * time.Microsecond)
			continue
		}
		switch event, signal := int(status>>16), status.StopSignal(); {
		case !status.Stopped():
			t.noteExitStatus(tid, status)
		case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
			resume(unix.PTRACE_LISTEN, tid, 0)
		case event == 0 && signal != syscallStop:
			resume(unix.PTRACE_CONT, tid, signal)
		case event == unix.PTRACE_EVENT_STOP && exposed[tid] != nil:
			t.atFirstStop(exposed[tid], true)
			fallthrough
		default:
			resume(unix.PTRACE_CONT, tid, 0)
		}
		delete(exposed, tid)
	}
}
