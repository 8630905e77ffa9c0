package hot

import (
	"errors"
	"io"
	"math"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"
)

// ErrOverflow is returned by a Write that found no room.
var ErrOverflow = errors.New("hot: writer is full; record dropped")

// cacheLine keeps one thread's stores from slowing the other's loads. CPUs fetch
// lines in pairs.
type cacheLine [128]byte

// A Writer carries records from one goroutine, which must never wait, to another
// that writes them out. Write is for one goroutine at a time, and so is Drain.
type Writer struct {
	// A position counts bytes since the start; its low bits index buf.
	// A record never wraps round the end of buf: it leaves a gap there.
	buf []byte
	_   cacheLine

	// The producer's own, so that it seldom reads a line that the consumer holds.
	next  uint64
	limit uint64 // no record may end past this; it lags tail + len(buf)
	_     cacheLine

	head    atomic.Uint64 // the end of the last record
	gap     atomic.Uint64 // the start of the latest gap
	_       cacheLine
	tail    atomic.Uint64 // the end of what has been drained
	_       cacheLine
	dropped atomic.Uint64
}

// NewWriter returns a Writer whose buffer is in memory already, and holds size
// bytes, rounded up to a power of two between 64 B and 1 GiB.
func NewWriter(size int) *Writer {
	size = 1 << bits.Len(uint(min(max(size, 64), 1<<30)-1))
	w := &Writer{buf: make([]byte, size), limit: uint64(size)}
	touch(w.buf)
	w.gap.Store(math.MaxUint64)
	return w
}

// Write copies p as one record. It never enters the kernel, allocates or blocks.
// A record that does not fit now, or is larger than half the buffer, is dropped
// whole and counted, and Write returns ErrOverflow.
//
//go:nosplit
func (w *Writer) Write(p []byte) (int, error) {
	size, n := uint64(len(w.buf)), uint64(len(p))
	start := w.next
	if room := size - start&(size-1); n > room {
		start += room
	}
	end := start + n
	if end > w.limit {
		w.limit = w.tail.Load() + size
	}
	if end > w.limit || n > size/2 {
		w.dropped.Add(1)
		return 0, ErrOverflow
	}
	if start != w.next {
		w.gap.Store(w.next)
	}
	copy(w.buf[start&(size-1):], p)
	w.next = end
	publish(&w.head, end)
	return len(p), nil
}

//go:nosplit
func publish(word *atomic.Uint64, value uint64) {
	if raceEnabled {
		word.Store(value) // the detector cannot see into assembly
	} else {
		storeRelease(word, value)
	}
}

// storeRelease stores value after all earlier stores. Go's atomic store on amd64
// also waits for them, and so for each cache line that the consumer has.
//
//go:noescape
func storeRelease(word *atomic.Uint64, value uint64)

// Dropped returns the number of records that Write has dropped. Any goroutine
// may call it.
func (w *Writer) Dropped() uint64 { return w.dropped.Load() }

// Drain writes the records that are waiting to dst, whole and in order, in at
// most two calls, and returns the number of bytes. After an error, the next Drain
// resumes where dst stopped. Leave some microseconds between calls: each one takes
// a cache line from the producer.
func (w *Writer) Drain(dst io.Writer) (int, error) {
	size, total := uint64(len(w.buf)), 0
	for tail, head := w.tail.Load(), w.head.Load(); tail < head; {
		next := min(head, (tail|(size-1))+1)
		end := next
		if gap := w.gap.Load(); tail <= gap && gap < next {
			end = gap
		}
		if records := w.buf[tail&(size-1):][:end-tail]; len(records) > 0 {
			n, err := dst.Write(records)
			n = min(max(n, 0), len(records))
			total += n
			if err == nil && n < len(records) {
				err = io.ErrShortWrite
			}
			if err != nil {
				w.tail.Store(tail + uint64(n))
				return total, err
			}
			// Between distant cores, the producer gets a line that it no longer has
			// many times faster than one that it shares with us.
			clear(records)
		}
		tail = next
		w.tail.Store(tail)
	}
	return total, nil
}

// DrainEvery starts a goroutine that calls Drain at each interval (a millisecond,
// if that is not positive), until dst fails. It polls, since waking it would cost
// the producer a syscall. stop drains once more, ends it and returns the error.
func (w *Writer) DrainEvery(dst io.Writer, interval time.Duration) (stop func() error) {
	if interval <= 0 {
		interval = time.Millisecond
	}
	quit, result := make(chan struct{}), make(chan error, 1)
	go func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		var err error
		for last := false; !last && err == nil; {
			select {
			case <-ticker.C:
			case <-quit:
				last = true
			}
			_, err = w.Drain(dst)
		}
		result <- err
	}()
	return sync.OnceValue(func() error {
		close(quit)
		return <-result
	})
}
