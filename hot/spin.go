package hot

import "time"

func pause()

// Pause tells the CPU that the caller is spinning, which saves power and leaves
// more of the core to its other hardware thread. It does not yield to the Go
// scheduler or to the kernel, and a loop that does little else is slow to stop
// for the garbage collector; Spin is not.
//
//go:nosplit
func Pause() { pause() }

// Spin calls done, with a Pause between calls, until it returns true. The runtime
// can preempt it between calls, even after [Thread.BlockPreemption].
func Spin(done func() bool) {
	for !done() {
		preemptiblePause()
	}
}

// preemptiblePause has a stack check, where the runtime can stop the goroutine.
// A signal would nearly always find it in assembly, where it cannot.
//
//go:noinline
func preemptiblePause() { pause() }

// A Deadline is a time limit for a loop that cannot afford to read the clock in
// every round. It is for one goroutine. The zero Deadline has expired.
type Deadline struct {
	left  int // calls until the next look at the clock
	every int
	at    time.Time
}

// NewDeadline returns a Deadline that expires at t. It reads the clock on the
// first call of Expired and then once in every so many, so it is late by less
// than that many calls. If every is below 1, each call reads the clock.
func NewDeadline(t time.Time, every int) *Deadline {
	return &Deadline{at: t, every: max(every, 1)}
}

// Expired reports whether the Deadline has been seen to pass.
//
//go:nosplit
func (d *Deadline) Expired() bool {
	d.left--
	return d.left <= 0 && d.look()
}

//go:noinline
func (d *Deadline) look() bool {
	if d.every == 0 || time.Until(d.at) <= 0 {
		d.every, d.left = 0, 0
		return true
	}
	d.left = d.every
	return false
}
