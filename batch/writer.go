package batch

import (
	"cmp"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"
)

// A Writer batches records for a sink. It is safe for concurrent use, and calls
// the sink from one goroutine at a time.
type Writer struct {
	config
	sink  sink
	drain func() // w.writeBatches, bound once so that starting it allocates nothing

	// turn lines up the callers that wait for room, or small records would
	// starve a large one. It is taken before mu.
	turn sync.Mutex

	mu       sync.Mutex
	progress sync.Cond // a batch was written, or the Writer closed
	timer    *time.Timer
	filling  *records   // nil if no batch has been begun
	full     []*records // oldest first
	spare    []*records // each of capacity size
	inUse    int        // capacity of filling, full and the batch being written
	sealed   uint64     // batches ever put in full
	written  uint64     // those of them that are done with
	dropped  uint64
	due      bool // filling has waited out the delay
	draining bool
	waiting  bool // the holder of turn waits for room
	closed   bool

	// The sink's first error since Write last returned one, since Flush did, and ever.
	writeErr, flushErr, closeErr error
}

// NewWriter returns a Writer that writes batches to w.
func NewWriter(w io.Writer, opts ...Option) *Writer {
	b := &Writer{config: configure(w, opts), sink: sink{w: w, limit: writeLimit(w)}}
	b.progress.L = &b.mu
	b.drain = b.writeBatches
	return b
}

// Write copies p as one record. It blocks only while the Limit is reached; a
// record larger than the whole Limit waits until it has been written. Once the
// batches exist, a record that fits in one allocates nothing.
//
// An error beside a count of len(p) is the sink's, about earlier records.
func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock() // reading p panics if it maps a file that has shrunk
	// The usual case: the record joins a batch and does not fill it.
	if b := w.filling; b != nil && 0 < len(p) && len(p) < b.room() && !w.waiting {
		b.add(p)
	} else if err := w.add(p); err != nil {
		return 0, err
	}
	if err := w.writeErr; err != nil {
		w.writeErr = nil
		return len(p), err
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
			return w.writeThrough(p)
		}
		w.progress.Wait()
	}
}

func (w *Writer) refusal() error {
	if w.closed {
		return ErrClosed
	}
	return nil
}

// writeThrough writes a record that no batch can hold, after all earlier ones. It does so
// on the caller's goroutine, the only one that may be ready for a fault in p.
func (w *Writer) writeThrough(p []byte) (err error) {
	// A mapped file loses its end first. Finding that out now leaves no half record in the sink.
	runtime.KeepAlive(p[len(p)-1])
	w.awaitBatches()
	if w.closed {
		return ErrClosed
	}
	w.sealed++
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		if err != nil {
			w.noteLoss(1, err)
			w.writeErr = nil // this Write returns it
		}
		w.written++
		w.progress.Broadcast()
	}()
	return w.report(w.sink.writeRecord(p))
}

// place copies p into a batch, and reports false if the limit forbids it.
func (w *Writer) place(p []byte) bool {
	if w.filling == nil || len(p) > w.filling.room() {
		w.seal()
		size := max(len(p), w.size)
		if size > w.limit-w.inUse {
			return false
		}
		w.filling = w.buffer(size)
		w.armTimer()
	}
	w.filling.add(p)
	if w.filling.room() == 0 {
		w.seal()
	}
	return true
}

func (w *Writer) buffer(size int) *records {
	w.inUse += size
	if last := len(w.spare) - 1; size == w.size && last >= 0 {
		b := w.spare[last]
		w.spare = slices.Delete(w.spare, last, last+1)
		return b
	}
	// Spare batches count towards the limit, so they give way to a large record.
	keep := min(len(w.spare), (w.limit-w.inUse)/w.size)
	w.spare = slices.Delete(w.spare, keep, len(w.spare))
	return newRecords(size)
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
	w.enqueue(w.filling)
	w.filling, w.due = nil, false
}

func (w *Writer) enqueue(b *records) {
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
		behind := len(w.full) > 0
		w.mu.Unlock()
		lost, err := w.sink.writeBatch(b)
		if !behind {
			// Between distant cores, Write gets a cache line that it no longer has
			// much faster than one that it shares with us.
			clear(b.data)
		}
		b.reset()
		w.mu.Lock()
		if err != nil {
			w.noteLoss(lost, err)
			w.mu.Unlock()
			_ = w.report(err)
			w.mu.Lock()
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

func (w *Writer) noteLoss(lost uint64, err error) {
	w.dropped += lost
	w.writeErr, w.flushErr, w.closeErr = cmp.Or(w.writeErr, err), cmp.Or(w.flushErr, err), cmp.Or(w.closeErr, err)
}

// report passes an error to the function of OnError, and returns it. mu is not held.
func (w *Writer) report(err error) error {
	if err != nil && w.onError != nil {
		w.onError(err)
	}
	return err
}

func (w *Writer) recycle(b *records) {
	w.inUse -= cap(b.data)
	if cap(b.data) == w.size && !w.closed {
		w.spare = append(w.spare, b)
	}
}

// Flush blocks until every record accepted so far has been given to the sink.
// It returns the sink's first error since the last Flush or Sync.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.awaitBatches()
	err := w.flushErr
	w.writeErr, w.flushErr = nil, nil
	return err
}

func (w *Writer) awaitBatches() {
	w.seal()
	for last := w.sealed; w.written < last; {
		w.progress.Wait()
	}
}

// Sync flushes, and then calls the sink's Sync method if it has one. zap calls
// it before it exits on a fatal record. Only Sync returns an error from the
// sink's Sync, since a terminal or a pipe always gives one.
func (w *Writer) Sync() error {
	return cmp.Or(w.Flush(), w.sink.sync())
}

// Close flushes, and makes later and blocked writes fail. It returns the first
// error that the sink ever gave. It does not close the sink, and may be called
// more than once.
func (w *Writer) Close() error {
	w.mu.Lock()
	w.closed, w.spare = true, nil
	w.progress.Broadcast()
	w.awaitBatches()
	w.mu.Unlock()
	err := w.sink.finish()

	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.noteLoss(1, err)
	}
	return w.closeErr
}

// Dropped returns the number of records that the sink refused, or that were
// discarded under [DropWhenFull].
func (w *Writer) Dropped() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dropped
}
