package bench

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A job tells a child which row to measure, where, and for how long.
type job struct {
	Row   string
	Time  time.Duration
	CPU   int
	Other int    // a second CPU, or -1
	Dir   string // for scratch files; empty to choose one
}

// A reading is one child's answer, and one sample of its row.
type reading struct {
	NS       float64
	Metrics  map[string]float64
	Curve    []curveReading
	Warnings []string
	Skipped  string
}

type curveReading struct {
	Bytes   int
	NS      float64
	Metrics map[string]float64
}

// A rig is what a row measures with. It belongs to one locked thread.
//
// Errors are sticky: the first one ends the timing and becomes the reason why
// the row could not run, which keeps error handling out of the timed loops.
type rig struct {
	job

	// blocking makes a call that may sleep. In a child it is RawSyscall, so
	// that the Go scheduler takes no part in the price.
	blocking func(trap, a1, a2, a3 uintptr) (uintptr, uintptr, unix.Errno)

	out      reading
	err      error
	cleanups []func()
}

// ok records the first failure, and reports whether all is still well.
func (r *rig) ok(what string, err error) bool {
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("%s: %w", what, err)
	}
	return r.err == nil
}

// errno is ok for raw calls.
func (r *rig) errno(what string, e unix.Errno) {
	if e != 0 {
		r.ok(what, e)
	}
}

// skip gives up on the row.
func (r *rig) skip(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *rig) warn(text string) { r.out.Warnings = append(r.out.Warnings, text) }

func (r *rig) metric(name string, value float64) {
	if r.out.Metrics == nil {
		r.out.Metrics = map[string]float64{}
	}
	r.out.Metrics[name] = value
}

func (r *rig) atEnd(f func()) { r.cleanups = append(r.cleanups, f) }

func (r *rig) closeAtEnd(fds ...int) {
	for _, fd := range fds {
		r.atEnd(func() { unix.Close(fd) })
	}
}

// measure runs one row and releases what it held.
func (r *rig) measure(run func(*rig)) reading {
	run(r)
	for _, f := range slices.Backward(r.cleanups) {
		f()
	}
	if r.err != nil {
		return reading{Skipped: r.err.Error()}
	}
	return r.out
}

// usage is what the kernel charged the thread, for one operation.
type usage struct {
	minor, major       float64
	blocked, preempted float64 // voluntary and involuntary switches
}

func (u usage) switches() float64 { return u.blocked + u.preempted }

// addSince adds the thread's usage since before.
func (u *usage) addSince(before *unix.Rusage) {
	now := threadUsage()
	u.minor += float64(now.Minflt - before.Minflt)
	u.major += float64(now.Majflt - before.Majflt)
	u.blocked += float64(now.Nvcsw - before.Nvcsw)
	u.preempted += float64(now.Nivcsw - before.Nivcsw)
}

func threadUsage() (ru unix.Rusage) {
	_ = unix.Getrusage(unix.RUSAGE_THREAD, &ru) // cannot fail with these arguments
	return ru
}

const (
	minBatches = 3
	maxBatches = 1024
)

// enough reports whether a sample may end. When other tasks have used up its time, it gets more,
// or its median would be one of the few batches that they cut into.
func (r *rig) enough(batches int, elapsed time.Duration) bool {
	const steadyBatches, overtime = 15, 5
	return batches >= maxBatches ||
		batches >= steadyBatches && elapsed >= r.Time ||
		batches >= minBatches && elapsed >= overtime*r.Time
}

// loop prices an operation that run repeats n times. A batch is made long
// enough to hide the clock, and short enough that most see no interrupt.
func (r *rig) loop(run func(n int)) usage {
	const growth = 4
	want := min(r.Time/16, 250*time.Microsecond)
	n := 1
	for r.err == nil {
		// The best of three tries, or a preemption would end the search early.
		batch := func() { run(n) }
		took := min(stopwatch(batch), stopwatch(batch), stopwatch(batch))
		if took >= want {
			break
		}
		n = min(n*growth, int(float64(n)*float64(want)/float64(took+1))+n/4+1)
	}
	return r.batches(n, func() {}, func() { run(n) })
}

// batches prices an operation that run does n times, after an untimed prepare.
// The price is that of the median batch.
func (r *rig) batches(n int, prepare, run func()) usage {
	var total usage
	prices := make([]float64, maxBatches)
	clear(prices) // touch it now, outside the fault count
	done := 0
	for start := now(); !r.enough(done, now()-start); done++ {
		if r.err == nil {
			prepare()
		}
		if r.err != nil {
			return usage{}
		}
		before := threadUsage()
		prices[done] = float64(stopwatch(run)) / float64(n)
		total.addSince(&before)
	}
	r.out.NS = median(prices[:done])
	ops := float64(done * n)
	return usage{total.minor / ops, total.major / ops, total.blocked / ops, total.preempted / ops}
}

// expect checks the row's unit against the kernel's own count.
func (r *rig) expect(metric string, got, want float64) {
	r.metric(metric, got)
	if got < want*0.9 || got > want*1.1 {
		r.warn(fmt.Sprintf("the kernel's count of %s was not the expected %g an operation", metric, want))
	}
}

var epoch = time.Now()

// now makes one vDSO call, where time.Now makes two.
func now() time.Duration { return time.Since(epoch) }

func stopwatch(f func()) time.Duration {
	start := now()
	f()
	return now() - start
}

// median sorts values, of which there is at least one.
func median(values []float64) float64 {
	slices.Sort(values)
	n := len(values)
	return (values[(n-1)/2] + values[n/2]) / 2
}
