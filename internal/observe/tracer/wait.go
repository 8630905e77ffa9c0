package tracer

import (
	"errors"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

type stop struct {
	tid    int
	status unix.WaitStatus
	// child is the task that this one has just made, if any. The tracer sets it.
	child int
}

const (
	// spinFor is longer than it takes to wake a task on an idle CPU and see it stop again.
	spinFor = 60 * time.Microsecond
	// After a spin in vain, up to so many waits go without one.
	longestRest = 512

	// Waiting for any task costs the kernel a step for each, but waiting for a given one does
	// not. So above manyTasks, those that are likely to stop are asked one by one.
	manyTasks = 128
	// patiencePerTask is how long to keep asking them: ten times such a step.
	patiencePerTask = 500 * time.Nanosecond
	// When so many tasks have stopped at once, asking every task beats taking them as they come.
	crowd = 16
)

// A waiter collects the stops of the calling thread's tracees.
//
// Most of what a stop costs is waking the tracer's CPU, so it polls for a moment before it sleeps.
type waiter struct {
	stops                []stop
	spins, rest, resting int
	// expected holds the tasks that were continued or made lately, and when.
	expected map[int]time.Time
	askedAll time.Time
}

// next blocks until a task has stopped or ended, or the thread is woken. The stops are valid
// until the next call.
func (w *waiter) next(tasks map[int]*Task) ([]stop, error) {
	many := len(tasks) > manyTasks
	if many {
		w.expect()
	}
	w.stops = w.stops[:0]
	if many && w.awaitExpected(time.Duration(len(tasks))*patiencePerTask) {
		return w.stops, nil
	}
	if many || !w.spin(func() bool { return w.poll(-1) }) {
		tid, status, err := waitBlocking(-1, ownTracees)
		if err != nil {
			return nil, err
		}
		w.stops = append(w.stops, stop{tid: tid, status: status})
	}
	// The kernel always offers the same task first, so a busy one would starve the others.
	for len(tasks) > 1 && w.poll(-1) {
		if many && len(w.stops) >= crowd {
			for tid := range tasks {
				w.poll(tid)
			}
			break
		}
	}
	if many {
		w.askedAll = time.Now()
	}
	return w.stops, nil
}

func (w *waiter) poll(tid int) bool {
	tid, status, err := waitNow(tid)
	if err != nil || tid == 0 {
		return false
	}
	w.stops = append(w.stops, stop{tid: tid, status: status})
	return true
}

// expect notes the tasks of the last round.
func (w *waiter) expect() {
	// A map never shrinks, and walking it costs as much as its largest size did.
	if len(w.expected) == 0 {
		w.expected = map[int]time.Time{}
	}
	now := time.Now()
	for _, stop := range w.stops {
		if stop.status.Stopped() {
			w.expected[stop.tid] = now
		}
		if stop.child != 0 {
			w.expected[stop.child] = now
		}
	}
}

func (w *waiter) awaitExpected(patience time.Duration) bool {
	if time.Since(w.askedAll) > 4*patience {
		return false // the others' turn
	}
	ask := func() bool {
		now := time.Now()
		for tid, since := range w.expected {
			if w.poll(tid) || now.Sub(since) > patience {
				delete(w.expected, tid)
			}
		}
		return len(w.stops) > 0 || len(w.expected) == 0
	}
	for !ask() && !w.spin(ask) {
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 1}, nil) // Go's own sleep is far longer
	}
	return len(w.stops) > 0
}

func (w *waiter) spin(found func() bool) bool {
	if w.resting > 0 || runtime.NumCPU() == 1 {
		w.resting--
		return false
	}
	if w.spins++; w.spins%longestRest == 1 && runnableTasks() > runtime.NumCPU() {
		// With no idle CPU, polling only keeps the task on another one, which is dearer to wake.
		w.spins, w.resting = 0, longestRest
		return false
	}
	for start := time.Now(); time.Since(start) < spinFor; {
		if found() {
			w.rest /= 2
			return true
		}
	}
	w.rest = min(2*w.rest+1, longestRest)
	w.resting = w.rest
	return false
}

// wakeUntil interrupts the tracing thread's wait until it has noticed, or has gone. One signal is
// not enough: it may arrive just before the thread blocks.
func (t *Tracer) wakeUntil(noticed func() bool) {
	for pause := 50 * time.Microsecond; !noticed(); pause = min(2*pause, 10*time.Millisecond) {
		if errors.Is(unix.Tgkill(unix.Getpid(), t.thread, wakeSignal), unix.ESRCH) {
			return
		}
		time.Sleep(pause)
	}
}
