package uring

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A Ring is a queue of operations. It is for one goroutine at a time.
type Ring struct {
	engine   engine // nil once closed
	mode     Mode
	degraded error
	deadline time.Time

	// An operation is known by its index in ops.
	ops      []op
	free     []int32
	syncs    []int32 // those that wait for earlier writes
	finished []int32 // oldest first
	serial   uint64
	last     int32 // queued last, since results were last collected
	chaining bool
	// restarted means that the engine has work which the caller does not know to submit.
	restarted bool

	epoch      time.Time
	nextExpiry time.Duration // no operation expires before this
}

// An engine runs operations, and hands each back to Ring.returned.
type engine interface {
	// start queues an operation without a syscall.
	start(id int32)
	// cancel asks for a started operation to end early.
	cancel(id int32)
	// submit sets going what was queued.
	submit() error
	// collect reports what has ended, without blocking.
	collect()
	// wait submits, and may block until n operations have ended or the timeout
	// (none if negative) has passed. It may also return early.
	wait(n int, timeout time.Duration) error
	close() error
}

func newRing(depth int) *Ring {
	r := &Ring{
		ops:        make([]op, depth),
		free:       make([]int32, depth),
		syncs:      make([]int32, 0, depth),
		last:       none,
		epoch:      time.Now(),
		nextExpiry: never,
		finished:   make([]int32, 0, depth),
	}
	for i := range r.free {
		r.free[i] = int32(i)
	}
	return r
}

// Mode returns the mode that the Ring runs in.
func (r *Ring) Mode() Mode { return r.mode }

// Degraded returns why the Ring does not run in the mode that was asked for,
// or nil if it does.
func (r *Ring) Degraded() error { return r.degraded }

// Pending returns the number of operations whose Result has not been returned.
func (r *Ring) Pending() int { return len(r.ops) - len(r.free) }

// reserve takes an id for an operation, which the caller fills in and admits.
func (r *Ring) reserve(code opcode, fd int, offset int64, tag uint64) (int32, error) {
	switch {
	case r.engine == nil:
		return none, ErrClosed
	case offset < 0:
		return none, fmt.Errorf("uring: offset %d is negative", offset)
	case len(r.free) == 0:
		return none, ErrFull
	}
	id := r.free[len(r.free)-1]
	r.free = r.free[:len(r.free)-1]
	r.serial++
	o := &r.ops[id]
	o.request = request{code: code, fd: descriptor(fd), offset: offset, tag: tag, serial: r.serial, state: stateHeld, prev: none, next: none}
	o.vectors = o.vectors[:0]
	return id, nil
}

func (r *Ring) unreserve(id int32) {
	r.forgetSync(id)
	o := &r.ops[id]
	o.state, o.buf = stateFree, nil
	clear(o.vectors)
	r.free = append(r.free, id)
}

// usable returns why the Ring cannot submit or collect now.
func (r *Ring) usable() error {
	switch {
	case r.engine == nil:
		return ErrClosed
	case r.chaining:
		return errInChain
	}
	return nil
}

// Submit sets the queued operations going and does not wait for them, though
// one that needs no waiting, such as a cached read, runs at once. In the mode
// Calls, all file operations do. In the mode Polled, some may have begun already.
func (r *Ring) Submit() error {
	if err := r.usable(); err != nil {
		return err
	}
	return r.submit()
}

func (r *Ring) submit() error {
	r.restarted = false
	return r.engine.submit()
}

// Reap fills results with those that are ready and returns their number. It
// does not block. Unless the mode is Calls, it makes a syscall only to cancel at a
// time limit, or to resume what the kernel gave up. An Fsync or the rest of a chain
// that it frees to start goes out with the next Submit or Wait.
func (r *Ring) Reap(results []Result) int {
	if r.usable() != nil {
		return 0
	}
	if r.collect(); r.restarted {
		_ = r.submit() // Submit and Wait meet the same error, and can report it
	}
	r.last = none
	n := min(len(results), len(r.finished))
	for i, id := range r.finished[:n] {
		o := &r.ops[id]
		if o.result < 0 {
			results[i] = Result{Tag: o.tag, Err: unix.Errno(-o.result)}
		} else {
			results[i] = Result{Tag: o.tag, N: int(o.result)}
		}
		o.state = stateFree
		r.free = append(r.free, id)
	}
	r.finished = slices.Delete(r.finished, 0, n)
	return n
}

// Wait submits, blocks until atLeast results are ready, and then reaps. It waits
// for no more than are pending or fit in results. The first n results are valid
// even with an error. In the mode Polled it spins briefly before it sleeps.
func (r *Ring) Wait(results []Result, atLeast int) (n int, err error) {
	if err := r.usable(); err != nil {
		return 0, err
	}
	err = r.await(min(atLeast, len(results), r.Pending()), r.deadline)
	return r.Reap(results), err
}

// SetDeadline makes Wait give up at t with os.ErrDeadlineExceeded. Operations
// stay pending. The zero time removes the deadline.
func (r *Ring) SetDeadline(t time.Time) { r.deadline = t }

func (r *Ring) collect() {
	r.engine.collect()
	r.expire()
}

func (r *Ring) await(want int, deadline time.Time) error {
	for len(r.finished) < want {
		timeout, late := r.untilExpiry(), false
		if !deadline.IsZero() {
			left := max(time.Until(deadline), 0)
			if late = left == 0; timeout < 0 || left < timeout {
				timeout = left
			}
		}
		if err := r.engine.wait(want-len(r.finished), timeout); err != nil {
			return err
		}
		if r.collect(); late && len(r.finished) < want {
			return os.ErrDeadlineExceeded
		}
	}
	return r.submit()
}

// Cancel submits a request that the pending operations with this tag end early.
// Each still has a Result, and owns its buffer until then: ECANCELED, or its
// real outcome if it was too late.
func (r *Ring) Cancel(tag uint64) error {
	if err := r.usable(); err != nil {
		return err
	}
	r.stop(func(o *op) bool { return o.tag == tag })
	return r.submit()
}

// Close cancels what is pending, blocks until the kernel is done with every
// buffer, and frees the Ring. Results are discarded: Wait first for the writes
// that matter. The descriptors in those results, and those given to CloseFD, are
// closed. If Close fails, the pending buffers must never be used again.
func (r *Ring) Close() error {
	if err := r.usable(); err != nil {
		return err
	}
	r.stop(func(*op) bool { return true })
	e := r.engine
	err := r.await(r.Pending(), time.Time{})
	r.engine = nil
	if err != nil && len(r.finished) < r.Pending() {
		return err
	}
	for _, id := range r.finished {
		switch o := &r.ops[id]; {
		case (o.code == opAccept || o.code == opOpen) && o.result >= 0:
			unix.Close(int(o.result))
		case o.code == opClose && (o.result == cancelled || o.result == timedOut):
			unix.Close(int(o.fd))
		}
	}
	r.ops, r.free, r.finished = nil, nil, nil
	return errors.Join(err, e.close())
}
