package hot

import (
	"sync"
	"sync/atomic"
	"time"
)

// How often a Clock is set: with the CPU's counter to go by in between, and without.
const (
	fineInterval   = 100 * time.Millisecond
	coarseInterval = time.Millisecond
)

// A Clock tells the time where time.Now would let the runtime preempt the loop.
// It reads the CPU's counter, and a goroutine keeps it within microseconds of the
// system's clock until Stop. Elapsed and UnixNano are for one goroutine at a time.
type Clock struct {
	start      sighting
	nsPerTick  float64      // 0 without a steady counter
	correction atomic.Int64 // what the counter's time lacks
	wallStart  atomic.Int64 // the Unix time of start, as the system now has it
	latest     time.Duration
	stop       func()
}

// NewClock starts a Clock at zero. The first one in a process takes 2 ms.
func NewClock() *Clock {
	c, interval := &Clock{}, coarseInterval
	if canUseCounter() {
		c.nsPerTick, interval = 1/counterRate(calibration).likely, fineInterval
	}
	c.start = sight()
	c.set(c.start)
	quit := make(chan struct{})
	c.stop = sync.OnceFunc(func() { close(quit) })
	go func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				c.set(sight())
			case <-quit:
				return
			}
		}
	}()
	return c
}

func (c *Clock) set(now sighting) {
	elapsed := now.at.Sub(c.start.at)
	c.correction.Store(int64(elapsed - c.byCounter(now.middle())))
	c.wallStart.Store(now.at.UnixNano() - int64(elapsed))
}

//go:nosplit
func (c *Clock) byCounter(now int64) time.Duration {
	return time.Duration(float64(now-c.start.before) * c.nsPerTick)
}

// Elapsed returns the time since NewClock. It never goes back.
//
//go:nosplit
func (c *Clock) Elapsed() time.Duration {
	c.latest = max(c.latest, c.byCounter(ticks())+time.Duration(c.correction.Load()))
	return c.latest
}

// UnixNano returns the time as time.Now().UnixNano() does.
//
//go:nosplit
func (c *Clock) UnixNano() int64 { return c.wallStart.Load() + int64(c.Elapsed()) }

// Coarse reports whether the kernel distrusts the CPU's counter, as on some
// virtual machines. The Clock then moves in steps of a millisecond or so.
func (c *Clock) Coarse() bool { return c.nsPerTick == 0 }

// Stop ends the goroutine that sets the Clock. It may be called more than once.
func (c *Clock) Stop() { c.stop() }
