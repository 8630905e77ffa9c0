package hot

import "time"

func pause()

// Pause tells the CPU that the caller is spinning, which saves power and leaves
// more of the core to its other hardware thread. It does not yield to the Go
// scheduler or to the kernel.
//
//go:nosplit
func Pause() { pause() }

// Spin calls done, with a Pause between calls, until it returns true.
//
//go:nosplit
func Spin(done func() bool) {
	for !done() {
		pause()
	}
}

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
