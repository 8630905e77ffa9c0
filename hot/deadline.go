package hot

import "time"

// A Deadline is a time limit for a loop that cannot afford to read the clock in
// every round. It is for one goroutine. The zero Deadline has expired.
//
// It goes by the CPU's counter, which can make it late by about 0.01% of its length.
// Where a [Clock] is Coarse it calls time.Until, and the runtime can preempt that.
type Deadline struct {
	left  int // calls until the next look at the clock
	every int
	at    time.Time
	tick  int64 // the counter's reading at that time, or 0
}

// NewDeadline returns a Deadline that expires at t. It reads the clock on the
// first call of Expired and then once in every so many, so it is late by less
// than that many calls. If every is below 1, each call reads the clock.
// The first one in a process takes up to 2 ms, to measure the counter.
func NewDeadline(t time.Time, every int) *Deadline {
	d := &Deadline{at: t, every: max(every, 1)}
	if left := time.Until(t); left > 0 && canUseCounter() {
		const farthest = 1 << 62 // decades, and no overflow
		perNanosecond := counterRate(left / 2).most
		d.tick = int64(min(float64(time.Until(t))*perNanosecond, farthest)) + ticks()
	}
	return d
}

// Expired reports whether the Deadline has been seen to pass.
//
//go:nosplit
func (d *Deadline) Expired() bool {
	d.left--
	return d.left <= 0 && d.look()
}

//go:nosplit
func (d *Deadline) look() bool {
	if d.every == 0 || d.tick != 0 && ticks() >= d.tick || d.tick == 0 && d.passedBySystem() {
		d.every, d.left = 0, 0
		return true
	}
	d.left = d.every
	return false
}

//go:noinline
func (d *Deadline) passedBySystem() bool { return time.Until(d.at) <= 0 }
