package uring

import (
	"errors"
	"math"
	"time"
)

// The Ring keeps time itself, and bounds its waits by the next expiry. So every
// mode has the same timeouts, and a limit that is not reached costs the kernel nothing.

const (
	never = time.Duration(math.MaxInt64)
	// longest keeps sums of times from overflowing.
	longest = 100 * 365 * 24 * time.Hour
)

// Sleep queues an operation that ends after d. Like a [Ring.Timeout], its end is
// noticed only by Wait and Reap.
func (r *Ring) Sleep(d time.Duration, tag uint64) error {
	return r.transfer(opSleep, -1, nil, int64(max(d, 0)), tag)
}

// Timeout limits the operation that was just queued to d from now. After that it
// is cancelled, and ends with ETIMEDOUT unless it was too late for that.
func (r *Ring) Timeout(d time.Duration) error {
	switch {
	case r.engine == nil:
		return ErrClosed
	case r.last == none || r.ops[r.last].code == opSleep:
		return errors.New("uring: Timeout must directly follow the queuing of an operation other than Sleep")
	}
	r.expireIn(&r.ops[r.last], d)
	return nil
}

func (r *Ring) startSleep(o *op) { r.expireIn(o, time.Duration(o.offset)) }

func (r *Ring) expireIn(o *op, d time.Duration) {
	o.expiry = time.Since(r.epoch) + min(max(d, 1), longest)
	r.nextExpiry = min(r.nextExpiry, o.expiry)
}

// untilExpiry returns how long a wait may last, or -1 for no limit.
func (r *Ring) untilExpiry() time.Duration {
	if r.nextExpiry == never {
		return -1
	}
	return max(r.nextExpiry-time.Since(r.epoch), 0)
}

// expire ends the sleeps and cancels the operations whose time is up.
func (r *Ring) expire() {
	if r.untilExpiry() != 0 {
		return
	}
	now, overdue := time.Since(r.epoch), false
	r.nextExpiry = never
	for id := range r.ops {
		switch o := &r.ops[id]; {
		case o.expiry == 0 || o.stopped || o.state == stateFree || o.state == stateFinished:
		case o.expiry > now:
			r.nextExpiry = min(r.nextExpiry, o.expiry)
		case o.code == opSleep:
			r.finish(int32(id), 0)
		default:
			o.expired, overdue = true, true
		}
	}
	if overdue {
		r.stop(func(o *op) bool { return o.expired })
		r.restarted = true
	}
}
