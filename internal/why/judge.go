package why

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

const (
	// busyShare is the share of a CPU from which a thread counts as running, wherever a look caught it.
	busyShare = 0.25
	// starvedShare is the share below which a thread that never paused was mostly waiting its turn.
	starvedShare = 0.03
)

// judge corrects each thread's state by what it did between the looks.
func (q *investigation) judge() {
	cpus := map[int]bool{}
	for t := range q.everyThread {
		cpus[t.second.stat.CPU] = true
	}
	var clocks proc.Clocks
	if q.fs == proc.Live {
		clocks = proc.ReadClocks(cpus)
	}
	for _, p := range q.loaded {
		throttle := p.throttle()
		for _, t := range p.threads {
			t.judge(throttle)
			if since, ok := clocks.Since(t.second.stat.CPU, t.second.progress.LastRan); ok && !t.moved() {
				ns := int64(max(since, t.second.at.Sub(t.first.at)))
				t.WaitingNS = &ns
			}
		}
	}
}

func (q *investigation) everyThread(yield func(*Thread) bool) {
	for _, p := range q.loaded {
		for _, t := range p.threads {
			if !yield(t) {
				return
			}
		}
	}
}

func (q *investigation) everyWaiter(yield func(*Thread) bool) {
	for _, p := range q.loaded {
		for _, t := range slices.Concat(p.threads, p.goroutines) {
			if !yield(t) {
				return
			}
		}
	}
}

// ranked returns the threads and the blocked goroutines, the most telling first.
func (p *process) ranked() []*Thread {
	blocked := slices.DeleteFunc(slices.Clone(p.goroutines), func(t *Thread) bool { return t.State != Blocked })
	return mostTellingFirst(slices.Concat(p.threads, blocked))
}

func (t *Thread) judge(throttle string) {
	before, after := t.first, t.second
	elapsed := after.at.Sub(before.at)
	t.Wakeups = after.progress.Sleeps - before.progress.Sleeps
	t.CPUShare = min(float64(after.progress.OnCPU-before.progress.OnCPU)/float64(elapsed), 1)
	if t.State == Sleeping && t.moved() {
		t.Wait.Object, t.Wait.Text = "", "sleeps and wakes" // the length may have been read too late
	}
	// A tracer stops its target all the time, and a disk read is state D for a moment.
	passing := (t.State == Traced || t.State == Uninterruptible) && t.Wakeups > 1
	wantsCPU := after.stat.State == 'R' && t.Wakeups == 0
	if t.State != Running && t.CPUShare < busyShare && !passing && (!t.moved() || !wantsCPU) {
		return
	}

	share := units.Percent(t.CPUShare) + " of a CPU"
	wait := Wait{Kind: kindCPU}
	switch {
	case throttle != "" && (before.stat.State == 'R' || after.stat.State == 'R'):
		wait.state, wait.Text = Throttled, throttle
	case !t.moved() || wantsCPU && t.State == Running && t.CPUShare < starvedShare:
		wait.state, wait.Text = Runnable, fmt.Sprintf("is ready to run, but got only %s in %s", share, units.Duration(elapsed))
	case wantsCPU && t.State == Running:
		where := "in user code"
		if after.stat.System-before.stat.System > after.stat.UserTime-before.stat.UserTime {
			where = "mostly in the kernel"
		}
		wait.state, wait.Text = Spinning, fmt.Sprintf("spins or computes %s, with %s and no pause in %s", where, share, units.Duration(elapsed))
	default:
		wait.state = Running
		wait.Text = fmt.Sprintf("is working, with %s and %s in %s", share, units.Plural(t.Wakeups, "pause"), units.Duration(elapsed))
		if passing {
			wait.Text += ", and was caught as it " + t.Wait.Text
		}
	}
	t.Wait, t.State = wait, wait.state
}

// weights order the states by how much they explain.
var weights = []State{
	Idle, Sleeping, Waiting, Running, Blocked, Runnable, Spinning, Throttled, Uninterruptible, Zombie, Traced, Stopped, Frozen,
}

// weight ranks a thread by how likely it is to be what the user is looking for.
func (t *Thread) weight() int {
	const step = 4
	of := func(state State) int { return step * slices.Index(weights, state) }
	switch {
	case t.deadlocked:
		return of(Frozen) + step
	case t.State == Idle && !slices.Contains([]string{kindThread, kindSignal, kindFutex, kindHalt}, t.Wait.Kind):
		return of(Sleeping) + 1 // an event loop says more about an idle service than a timer does
	case t.State != Blocked:
		return of(t.State)
	case t.Wait.unowned != 0 && !t.moved():
		return of(Throttled) + int(pressing) // one that is stuck on something else may be the holder
	case t.Stuck || t.Wait.urgency == pressing && !t.moved():
		return of(Throttled) + 1 + int(t.Wait.urgency)
	case t.Wait.Kind == kindThread:
		return of(Idle) + 1
	}
	return of(Blocked)
}

func mostTellingFirst(threads []*Thread) []*Thread {
	type weighed struct {
		*Thread
		weight int
	}
	all := make([]weighed, len(threads))
	for i, t := range threads {
		all[i] = weighed{t, t.weight()}
	}
	slices.SortFunc(all, func(a, b weighed) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.TID, b.TID), cmp.Compare(a.Goroutine, b.Goroutine))
	})
	sorted := make([]*Thread, len(all))
	for i, w := range all {
		sorted[i] = w.Thread
	}
	return sorted
}
