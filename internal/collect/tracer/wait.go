package tracer

import (
	"errors"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

type stop struct {
	tid    int
	status unix.WaitStatus
}

const (
	// spinFor is longer than it takes to wake a task on an idle CPU and see it stop again.
	spinFor = 60 * time.Microsecond
	// After a spin in vain, up to so many waits go without one.
	longestRest = 512

	// Waiting for any task costs the kernel a step for each. Above manyTasks, the tasks that
	// stopped lately are asked first, for at most favouredRounds in a row.
	manyTasks      = 64
	recentTasks    = 16
	favouredRounds = 64
)

// A waiter collects the stops of the calling thread's tracees.
//
// Most of what a stop costs is waking the tracer's CPU, so it polls for a moment before it sleeps.
type waiter struct {
	stops         []stop
	rest, resting int
	recent        []int
	rounds        int
}

// next blocks until a task has stopped or ended, or the thread is woken. The stops are valid
// until the next call, and may come with an error.
func (w *waiter) next(tasks int) ([]stop, error) {
	w.stops = w.stops[:0]
	many := tasks > manyTasks
	if w.rounds++; many && w.rounds%favouredRounds != 0 {
		if w.pollRecent() || w.spin(w.pollRecent) {
			return w.stops, nil
		}
	}
	if many || !w.spin(func() bool { return w.poll(-1) }) {
		tid, status, err := waitBlocking(-1, ownTracees)
		if err != nil {
			return nil, err
		}
		w.stops = append(w.stops, stop{tid, status})
	}
	// The kernel always offers the same task first, so a busy one would starve the others.
	for tasks > 1 && w.poll(-1) {
	}
	if many {
		w.remember()
	}
	return w.stops, nil
}

func (w *waiter) poll(tid int) bool {
	tid, status, err := waitNow(tid)
	if err != nil || tid == 0 {
		return false
	}
	w.stops = append(w.stops, stop{tid, status})
	return true
}

func (w *waiter) pollRecent() bool {
	for _, tid := range w.recent {
		w.poll(tid)
	}
	return len(w.stops) > 0
}

func (w *waiter) remember() {
	for _, stop := range w.stops[max(0, len(w.stops)-recentTasks):] {
		w.recent = append(slices.DeleteFunc(w.recent, func(tid int) bool { return tid == stop.tid }), stop.tid)
	}
	w.recent = slices.Delete(w.recent, 0, max(0, len(w.recent)-recentTasks))
}

func (w *waiter) spin(found func() bool) bool {
	if w.resting > 0 || runtime.NumCPU() == 1 {
		w.resting--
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
