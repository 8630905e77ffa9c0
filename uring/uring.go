// Package uring does many operations on files and sockets in one syscall through
// io_uring, or in none with [SQPoll].
//
// Queue operations on a [Ring], each with a tag of your choice, then collect
// one [Result] for each. [Ring.Wait] submits and collects in one step.
// [Ring.Submit] and [Ring.Reap] do so separately, to keep the queue full.
// Operations run and finish in any order, except as [Ring.Chain] and
// [Ring.Fsync] say. [Ring.Timeout] gives one a time limit.
//
// An operation owns its buffer and its descriptor from the call that queues it
// until its Result is returned, or Close is. Until then do not touch the one or
// close the other. The Ring keeps the buffer from the garbage collector; keep
// the os.File or net.Conn behind the descriptor alive yourself.
//
// Where io_uring is missing or blocked, as in Docker by default, the same API
// runs on ordinary calls. [Ring.Mode] and [Ring.Degraded] say so.
package uring

import (
	"errors"
	"fmt"
	"time"
)

// MaxDepth is the largest depth that New accepts.
const MaxDepth = 16384

var (
	// ErrFull means that as many operations are pending as the Ring is deep.
	ErrFull = errors.New("uring: ring is full; collect results first")
	// ErrClosed is returned by a Ring that is used after Close.
	ErrClosed = errors.New("uring: ring is closed")
)

// A Mode is the way in which a Ring reaches the kernel.
type Mode int

const (
	// Calls makes an ordinary syscall for each operation.
	Calls Mode = iota
	// Batched makes one io_uring syscall for all that is queued.
	Batched
	// Polled makes no syscall: a kernel thread watches the queue.
	Polled
)

// String returns "calls", "batched" or "polled".
func (m Mode) String() string {
	switch m {
	case Calls:
		return "calls"
	case Batched:
		return "batched"
	case Polled:
		return "polled"
	}
	return fmt.Sprintf("Mode(%d)", int(m))
}

// A Result is the outcome of one operation.
type Result struct {
	// Tag is the tag that the operation was queued with.
	Tag uint64
	// N is the number of bytes moved. As with the syscalls, it can be short,
	// and a read of 0 bytes with no error is the end of the file or stream.
	// For Accept and Open it is the new descriptor.
	N int
	// Err is nil or a syscall.Errno; it is ECANCELED for a cancelled operation,
	// and ETIMEDOUT for one that met its Timeout.
	Err error
}

// An Option changes how New sets up a Ring.
type Option func(*config)

type config struct {
	mode Mode
	idle time.Duration
}

// SQPoll asks for the mode [Polled]. The kernel's thread spins on a core of its
// own until it has had no work for idle (a second, if idle is not positive).
// Then it sleeps, and the next submission takes one syscall to wake it.
func SQPoll(idle time.Duration) Option {
	if idle <= 0 {
		idle = time.Second
	}
	return func(c *config) { c.mode, c.idle = Polled, idle }
}

// OrdinaryCalls asks for the mode [Calls] and never tries io_uring. Use it under
// a seccomp filter that kills the process for trying.
func OrdinaryCalls() Option {
	return func(c *config) { c.mode = Calls }
}

// New returns a Ring for up to depth pending operations, in the mode [Batched]
// unless an option says otherwise. If the kernel refuses that mode, the Ring
// takes the next lower one, so New fails only for a bad depth.
// A Ring's resources are held until Close.
func New(depth int, opts ...Option) (*Ring, error) {
	if depth < 1 || depth > MaxDepth {
		return nil, fmt.Errorf("uring: depth %d is not between 1 and %d", depth, MaxDepth)
	}
	c := config{mode: Batched}
	for _, opt := range opts {
		opt(&c)
	}
	r := newRing(depth)
	for r.mode = c.mode; r.mode != Calls; r.mode-- {
		k, err := openKernel(r, r.mode == Polled, c.idle)
		if err == nil {
			r.engine = k
			return r, nil
		}
		r.degraded = fmt.Errorf("uring: mode %v is not available: %w", r.mode, err)
	}
	r.engine = newCalls(r)
	return r, nil
}
