package hot

import (
	"math/bits"
	"sync/atomic"
)

// A Queue carries values to a goroutine that must never wait, such as orders or
// new settings for a hot loop. Any number of goroutines may Push, and one at a
// time may Pop. Neither enters the kernel, allocates or blocks.
type Queue[T any] struct {
	slots  []slot[T]
	_      cacheLine
	pushed atomic.Uint64
	_      cacheLine
	popped uint64
	_      cacheLine
}

type slot[T any] struct {
	// turn is n while the slot is free for the nth value, and n+1 while it holds it.
	turn  atomic.Uint64
	value T
}

// NewQueue returns a Queue whose memory is in RAM already, and holds size values,
// rounded up to a power of two between 2 and 2^30.
func NewQueue[T any](size int) *Queue[T] {
	q := &Queue[T]{slots: make([]slot[T], 1<<bits.Len(uint(min(max(size, 2), 1<<30)-1)))}
	var zero T
	for i := range q.slots {
		q.slots[i].value = zero
		q.slots[i].turn.Store(uint64(i))
	}
	return q
}

// Push adds v, and reports false if the Queue is full.
//
//go:nosplit
func (q *Queue[T]) Push(v T) bool {
	for {
		n := q.pushed.Load()
		s := &q.slots[n&uint64(len(q.slots)-1)]
		switch turn := s.turn.Load(); {
		case turn < n:
			return false
		case turn == n && q.pushed.CompareAndSwap(n, n+1):
			s.value = v
			publish(&s.turn, n+1)
			return true
		}
	}
}

// Pop removes the oldest value, and reports false if there is none, or if its
// Push has not returned yet.
//
//go:nosplit
func (q *Queue[T]) Pop() (v T, ok bool) {
	s := &q.slots[q.popped&uint64(len(q.slots)-1)]
	if s.turn.Load() != q.popped+1 {
		return v, false
	}
	v, s.value = s.value, v // the Queue must not keep what v points to alive
	publish(&s.turn, q.popped+uint64(len(q.slots)))
	q.popped++
	return v, true
}
