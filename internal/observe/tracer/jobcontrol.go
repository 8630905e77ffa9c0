package tracer

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// Ctrl-Z reaches ringtoll and a launched command alike. Were ringtoll to stop at once, the command
// would never get the signal, since that has to pass its tracer. So ringtoll waits for the command
// to stop, and then stops too, for the shell to see.

// deferStops must not run before the launch, since the command inherits what is ignored.
func (t *Tracer) deferStops() {
	if signal.Ignored(unix.SIGTSTP) {
		return
	}
	requests := make(chan os.Signal, 1)
	signal.Notify(requests, unix.SIGTSTP)
	go func() {
		defer signal.Stop(requests)
		for {
			select {
			case <-t.finished:
				return
			case <-requests:
				t.Do(func() {
					t.stopAsked = true
					if task := t.tasks[t.report.PID]; task != nil && task.listening {
						t.followIntoStop(task)
					}
				})
			}
		}
	}()
}

func (t *Tracer) followIntoStop(stopped *Task) {
	if t.stopAsked && stopped.TID == t.report.PID {
		t.stopAsked = false
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP) // Go never gives SIGTSTP its default action back
	}
}
