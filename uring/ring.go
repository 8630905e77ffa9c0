package uring

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A Ring is a queue of operations. It is for one goroutine at a time.
//
// The kernel cancels the unfinished operations of a thread that exits, so do not
// submit from a goroutine that ends while it is locked to its thread.
type Ring struct {
	engine   engine // nil once closed
	mode     Mode
	degraded error
	deadline time.Time

	// An operation is known by its index in ops.
	ops      []op
	free     []int32
	held     []int32 // syncs that wait for earlier writes
	finished []int32 // oldest first
	serial   uint64
}

// An engine runs operations, and reports the end of each to Ring.finish.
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

type state uint8

const (
	stateFree state = iota
	stateHeld
	stateStarted
	stateFinished
)

type op struct {
	buf    []byte
	offset int64
	tag    uint64
	serial uint64
	fd     int32
	result int32 // bytes, or a negative errno
	writes int32 // for a held sync, the earlier writes that have not ended
	code   opcode
	state  state
}

// maxTransfer is the most that Linux moves in one call.
const maxTransfer = 0x7ffff000

func newRing(depth int) *Ring {
	r := &Ring{
		ops:      make([]op, depth),
		free:     make([]int32, depth),
		held:     make([]int32, 0, depth),
		finished: make([]int32, 0, depth),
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

// Read queues a read into buf from the file fd at offset. For a pipe, give 0.
func (r *Ring) Read(fd int, buf []byte, offset int64, tag uint64) error {
	return r.queue(opRead, fd, buf, offset, tag)
}

// Write queues a write of buf to the file fd at offset. For a pipe, give 0.
func (r *Ring) Write(fd int, buf []byte, offset int64, tag uint64) error {
	return r.queue(opWrite, fd, buf, offset, tag)
}

// Fsync queues a sync of the file fd. It starts once every Write to fd that was
// queued before it has ended, whether or not they succeeded.
func (r *Ring) Fsync(fd int, tag uint64) error {
	return r.queue(opFsync, fd, nil, 0, tag)
}

// Send queues a send of buf on the socket fd. It raises no SIGPIPE. To keep a
// stream in order, have one Send pending on it at a time.
func (r *Ring) Send(fd int, buf []byte, tag uint64) error {
	return r.queue(opSend, fd, buf, 0, tag)
}

// Recv queues a receive into buf from the socket fd. It stays pending until
// there is data, also on a non-blocking socket.
func (r *Ring) Recv(fd int, buf []byte, tag uint64) error {
	return r.queue(opRecv, fd, buf, 0, tag)
}

// Nop queues an operation that does nothing, to measure the Ring itself.
func (r *Ring) Nop(tag uint64) error {
	return r.queue(opNop, -1, nil, 0, tag)
}

func (r *Ring) queue(code opcode, fd int, buf []byte, offset int64, tag uint64) error {
	switch {
	case r.engine == nil:
		return ErrClosed
	case offset < 0:
		return fmt.Errorf("uring: offset %d is negative", offset)
	case len(r.free) == 0:
		return ErrFull
	}
	if fd < 0 || fd > math.MaxInt32 {
		fd = -1 // fails with EBADF, and cannot wrap round to an open descriptor
	}
	id := r.free[len(r.free)-1]
	r.free = r.free[:len(r.free)-1]
	r.serial++
	o := &r.ops[id]
	*o = op{
		code: code, fd: int32(fd), buf: buf[:min(len(buf), maxTransfer)],
		offset: offset, tag: tag, serial: r.serial, state: stateStarted,
	}
	if code == opFsync && r.hold(id) {
		return nil
	}
	r.engine.start(id)
	return nil
}

// hold keeps a sync back if writes to its file are under way. The kernel's own
// barrier, IOSQE_IO_DRAIN, would also wait for every idle Recv.
func (r *Ring) hold(id int32) bool {
	sync := &r.ops[id]
	for i := range r.ops {
		if o := &r.ops[i]; o.state == stateStarted && o.code == opWrite && o.fd == sync.fd {
			sync.writes++
		}
	}
	if sync.writes == 0 {
		return false
	}
	sync.state = stateHeld
	r.held = append(r.held, id)
	return true
}

// release starts the syncs for which write was the last to wait for.
func (r *Ring) release(write *op) {
	r.held = slices.DeleteFunc(r.held, func(id int32) bool {
		sync := &r.ops[id]
		if sync.fd != write.fd || sync.serial < write.serial {
			return false
		}
		if sync.writes--; sync.writes > 0 {
			return false
		}
		sync.state = stateStarted
		r.engine.start(id)
		return true
	})
}

// finish records that the kernel is done with an operation.
func (r *Ring) finish(id, result int32) {
	o := &r.ops[id]
	o.result, o.state, o.buf = result, stateFinished, nil
	r.finished = append(r.finished, id)
	if o.code == opWrite && len(r.held) > 0 {
		r.release(o)
	}
}

// Submit sets the queued operations going and does not wait for them, though
// one that needs no waiting, such as a cached read, runs at once. In the mode
// Calls, all file operations do. In the mode Polled, some may have begun already.
func (r *Ring) Submit() error {
	if r.engine == nil {
		return ErrClosed
	}
	return r.engine.submit()
}

// Reap fills results with those that are ready and returns their number. It
// does not block, and unless the mode is Calls it makes no syscall. An Fsync that
// it frees to start goes out with the next Submit or Wait.
func (r *Ring) Reap(results []Result) int {
	if r.engine == nil {
		return 0
	}
	r.engine.collect()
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
	if r.engine == nil {
		return 0, ErrClosed
	}
	err = r.await(min(atLeast, len(results), r.Pending()), r.deadline)
	return r.Reap(results), err
}

// SetDeadline makes Wait give up at t with os.ErrDeadlineExceeded. Operations
// stay pending. The zero time removes the deadline.
func (r *Ring) SetDeadline(t time.Time) { r.deadline = t }

func (r *Ring) await(want int, deadline time.Time) error {
	for len(r.finished) < want {
		timeout := time.Duration(-1)
		if !deadline.IsZero() {
			timeout = max(time.Until(deadline), 0)
		}
		n := want - len(r.finished)
		if len(r.held) > 0 {
			n = 1 // the kernel does not have the held ones yet
		}
		if err := r.engine.wait(n, timeout); err != nil {
			return err
		}
		r.engine.collect()
		if timeout == 0 && len(r.finished) < want {
			return os.ErrDeadlineExceeded
		}
	}
	return r.engine.submit()
}

// Cancel submits a request that the pending operations with this tag end early.
// Each still has a Result, and owns its buffer until then: ECANCELED, or its
// real outcome if it was too late.
func (r *Ring) Cancel(tag uint64) error {
	if r.engine == nil {
		return ErrClosed
	}
	r.cancel(func(o *op) bool { return o.tag == tag })
	return r.engine.submit()
}

func (r *Ring) cancel(match func(*op) bool) {
	r.held = slices.DeleteFunc(r.held, func(id int32) bool {
		if !match(&r.ops[id]) {
			return false
		}
		r.finish(id, -int32(unix.ECANCELED))
		return true
	})
	for id := range r.ops {
		if o := &r.ops[id]; o.state == stateStarted && match(o) {
			r.engine.cancel(int32(id))
		}
	}
}

// Close cancels what is pending, blocks until the kernel is done with every
// buffer, and frees the Ring. Results are discarded: Wait first for the writes
// that matter. If Close fails, the pending buffers must never be used again.
func (r *Ring) Close() error {
	if r.engine == nil {
		return ErrClosed
	}
	r.cancel(func(*op) bool { return true })
	e := r.engine
	err := r.await(r.Pending(), time.Time{})
	r.engine = nil
	if err != nil && len(r.finished) < r.Pending() {
		return err
	}
	r.ops, r.free, r.finished = nil, nil, nil
	return errors.Join(err, e.close())
}
