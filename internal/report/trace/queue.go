package trace

import (
	"bytes"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// queueBytes is how far the reader may fall behind.
	queueBytes = 16 << 20
	// gatherFor lets lines collect, so that there are few writes.
	gatherFor = 5 * time.Millisecond
	// A longer write to a pipe could be cut by one of the command's own.
	atomicPipeBytes = 4096
)

// A queue carries lines to a writer that may block.
type queue struct {
	writer io.Writer
	chunk  int

	mutex   sync.Mutex
	waiting []byte
	// held counts the bytes that are waiting or being written.
	held, written atomic.Int64

	wake, failed, closed chan struct{}
	err                  error
}

func newQueue(w io.Writer) *queue {
	q := &queue{writer: w, chunk: 1 << 20, wake: make(chan struct{}, 1), failed: make(chan struct{}), closed: make(chan struct{})}
	if file, ok := w.(interface{ Stat() (os.FileInfo, error) }); ok {
		if info, err := file.Stat(); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
			q.chunk = atomicPipeBytes
		}
	}
	go q.run()
	return q
}

func (q *queue) full() bool { return q.held.Load() >= queueBytes }

func (q *queue) add(line []byte) {
	q.held.Add(int64(len(line)))
	q.mutex.Lock()
	first := len(q.waiting) == 0
	q.waiting = append(q.waiting, line...)
	q.mutex.Unlock()
	if first {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
}

func (q *queue) run() {
	defer close(q.closed)
	var batch []byte
	for open := true; open; {
		_, open = <-q.wake
		q.mutex.Lock()
		batch, q.waiting = q.waiting, batch[:0]
		q.mutex.Unlock()
		if q.err = q.write(batch); q.err != nil {
			close(q.failed)
			return
		}
		if open && len(batch) < queueBytes/16 {
			time.Sleep(gatherFor)
		}
	}
}

// write ends each write at the end of a line.
func (q *queue) write(lines []byte) error {
	for len(lines) > 0 {
		size := bytes.LastIndexByte(lines[:min(len(lines), q.chunk)], '\n') + 1
		if size == 0 {
			size = bytes.IndexByte(lines, '\n') + 1
		}
		if _, err := q.writer.Write(lines[:size]); err != nil {
			return err
		}
		lines = lines[size:]
		q.held.Add(int64(-size))
		q.written.Add(int64(size))
	}
	return nil
}

func (q *queue) close() error {
	close(q.wake)
	<-q.closed
	return q.err
}
