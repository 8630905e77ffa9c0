package batch

import (
	"errors"
	"io"
	"slices"
	"sync"
	"time"
)

// A Writer batches records for a sink. It is safe for concurrent use, and calls
// the sink from one goroutine at a time. After the sink's first error, every
// method returns that error and nothing more is written.
type Writer struct {
	config
	sink   io.Writer
	sinkMu sync.Mutex
	drain  func() // w.writeBatches, bound once so that starting it allocates nothing

	// turn lines up the callers that wait for room, or small records would
	// starve a large one. It is taken before mu.
	turn sync.Mutex

	mu       sync.Mutex
	progress sync.Cond // a batch was written, or the Writer closed
	timer    *time.Timer
	filling  []byte   // nil, or holds at least one record
	full     []batch  // oldest first
	spare    [][]byte // each of capacity size
	inUse    int      // capacity of filling, full and the batch being written
	sealed   uint64   // batches ever put in full
	written  uint64   // those of them that are done with
	dropped  uint64
	err      error
	due      bool // filling has waited out the delay
	draining bool
	waiting  bool // the holder of turn waits for room
	closed   bool
}

type batch struct {
	data     []byte
	borrowed bool // data is the caller's, and does not count towards the limit
}

// NewWriter returns a Writer that writes batches to w.
func NewWriter(w io.Writer, opts ...Option) *Writer {
	b := &Writer{config: configure(opts), sink: w}
	b.progress.L = &b.mu
	b.drain = b.writeBatches
	return b
}

// Write copies p as one record. It blocks only while the Limit is reached; a
// record larger than the whole Limit waits until it has been written. Once the
// batches exist, a record that fits in one allocates nothing.
func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	// The usual case: the record joins a batch and does not fill it.
	if len(p) < cap(w.filling)-len(w.filling) && !w.waiting {
		w.filling = append(w.filling, p...)
		w.mu.Unlock()
		return len(p), nil
	}
	defer w.mu.Unlock()
	if err := w.add(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w *Writer) add(p []byte) error {
	if err := w.refusal(); err != nil || len(p) == 0 {
		return err
	}
	if !w.waiting && w.place(p) {
		return nil
	}
	if w.drop {
		w.dropped++
		return nil
	}

	w.mu.Unlock()
	w.turn.Lock()
	w.mu.Lock()
	w.waiting = true
	defer func() {
		w.waiting = false
		w.turn.Unlock()
	}()
	for {
		if err := w.refusal(); err != nil || w.place(p) {
			return err
		}
		if len(p) > w.limit {
			w.enqueue(batch{data: p, borrowed: true})
			return w.flush()
		}
		w.progress.Wait()
	}
}

func (w *Writer) refusal() error {
	if w.err == nil && w.closed {
		return ErrClosed
	}
	return w.err
}

// place copies p into a batch, and reports false if the limit forbids it.
func (w *Writer) place(p []byte) bool {
	if len(p) > cap(w.filling)-len(w.filling) {
		w.seal()
		size := max(len(p), w.size)
		if size > w.limit-w.inUse {
			return false
		}
		w.filling = w.buffer(size)
		w.armTimer()
	}
	w.filling = append(w.filling, p...)
	if len(w.filling) == cap(w.filling) {
		w.seal()
	}
	return true
}

func (w *Writer) buffer(size int) []byte {
	w.inUse += size
	if last := len(w.spare) - 1; size == w.size && last >= 0 {
		b := w.spare[last]
		w.spare = slices.Delete(w.spare, last, last+1)
		return b
	}
	// Spare batches count towards the limit, so they give way to a large record.
	keep := min(len(w.spare), (w.limit-w.inUse)/w.size)
	w.spare = slices.Delete(w.spare, keep, len(w.spare))
	return make([]byte, 0, size)
}

func (w *Writer) armTimer() {
	if w.timer != nil {
		w.timer.Reset(w.delay)
		return
	}
	w.timer = time.AfterFunc(w.delay, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		// While the sink is busy the batch may as well go on filling.
		if w.draining {
			w.due = w.filling != nil
		} else {
			w.seal()
		}
	})
}

// seal queues the batch that is filling, if there is one.
func (w *Writer) seal() {
	if w.filling == nil {
		return
	}
	w.timer.Stop()
	w.enqueue(batch{data: w.filling})
	w.filling, w.due = nil, false
}

func (w *Writer) enqueue(b batch) {
	w.full = append(w.full, b)
	w.sealed++
	if !w.draining {
		w.draining = true
		go w.drain()
	}
}

// writeBatches runs for as long as there are batches to write.
func (w *Writer) writeBatches() {
	w.mu.Lock()
	for len(w.full) > 0 {
		b := w.full[0]
		w.full = slices.Delete(w.full, 0, 1)
		if w.err == nil {
			w.mu.Unlock()
			err := w.writeAll(b.data)
			if !b.borrowed {
				// Between distant cores, Write gets a cache line that it no longer has
				// much faster than one that it shares with us.
				clear(b.data)
			}
			w.mu.Lock()
			w.fail(err)
		}
		w.recycle(b)
		w.written++
		w.progress.Broadcast()
		if w.due && len(w.full) == 0 {
			w.seal()
		}
	}
	w.draining = false
	w.mu.Unlock()
}

// fail makes err stick, unless it is nil or another error came first.
func (w *Writer) fail(err error) {
	if err != nil && w.err == nil {
		w.err = err
		w.seal() // so that Write's usual case no longer applies
	}
}

func (w *Writer) recycle(b batch) {
	if b.borrowed {
		return
	}
	w.inUse -= cap(b.data)
	if cap(b.data) == w.size && !w.closed {
		w.spare = append(w.spare, b.data[:0])
	}
}

// writeAll carries on after a short write for as long as the sink makes progress.
func (w *Writer) writeAll(p []byte) error {
	w.sinkMu.Lock()
	defer w.sinkMu.Unlock()
	for len(p) > 0 {
		n, err := w.sink.Write(p)
		if err != nil && !errors.Is(err, io.ErrShortWrite) {
			return err
		}
		if n <= 0 || n > len(p) {
			return io.ErrShortWrite
		}
		p = p[n:]
	}
	return nil
}

// Flush blocks until every record accepted so far has been written to the sink.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.flush()
}

func (w *Writer) flush() error {
	w.seal()
	for last := w.sealed; w.written < last; {
		w.progress.Wait()
	}
	return w.err
}

// Sync flushes, and then calls the sink's Sync method if it has one. zap calls
// it before it exits on a fatal record. An error from the sink's Sync does not
// stick, since a terminal or a pipe always gives one.
func (w *Writer) Sync() error {
	err := w.Flush()
	if s, ok := w.sink.(interface{ Sync() error }); ok && err == nil {
		w.sinkMu.Lock()
		defer w.sinkMu.Unlock()
		return s.Sync()
	}
	return err
}

// Close flushes, and makes later and blocked writes fail. It does not close the
// sink, and may be called more than once.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed, w.spare = true, nil
	w.progress.Broadcast()
	return w.flush()
}

// Dropped returns the number of records discarded under [DropWhenFull].
func (w *Writer) Dropped() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dropped
}
