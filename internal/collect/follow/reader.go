package follow

import (
	"errors"
	"fmt"
	"os"
	"time"
	"unsafe"

	"github.com/cilium/ebpf/ringbuf"
)

const (
	idleWait = 50 * time.Millisecond
	// The pause lets records gather, so that the target pays for few wake-ups.
	batchPause = 4 * time.Millisecond
	// A task that is moved into the cgroup while it sleeps makes no call that would show it.
	cgroupScanInterval = time.Second
)

// Do runs fn where the callbacks run, after the records written so far, and waits for it.
func (f *Follower) Do(fn func()) {
	finished := make(chan struct{})
	f.requests <- func() {
		defer close(finished)
		fn()
	}
	_ = f.ring.Flush() // without it, the reader is a little slower to notice
	<-finished
}

func (f *Follower) read() {
	var record ringbuf.Record
	scanned := time.Now()
	for {
		ended := f.PID != 0 && !f.config.Target.Launched() && Value[int64](f, probeVarLiveTasks) == 0
		handled := f.drain(&record, idleWait)
		if f.config.Tick != nil {
			f.config.Tick()
		}
		if ended || f.readError != nil {
			f.finish()
		}
		if f.config.Target.Cgroup != "" && time.Since(scanned) > cgroupScanInterval {
			_, err := f.Iterate(probeProgFollowAdopt)
			f.fail(err)
			scanned = time.Now()
		}
		select {
		case request := <-f.requests:
			f.drain(&record, 0)
			if request == nil {
				return
			}
			request()
		default:
			if handled < f.ring.BufferSize()/32 {
				time.Sleep(batchPause)
			}
		}
	}
}

// drain waits for a record, and handles those that are there by then. It returns their size.
func (f *Follower) drain(record *ringbuf.Record, wait time.Duration) (handled int) {
	f.ring.SetDeadline(time.Now().Add(wait))
	for budget := -1; f.readError == nil && (budget < 0 || handled < budget); {
		if err := f.ring.ReadInto(record); err != nil {
			if !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, ringbuf.ErrFlushed) {
				f.fail(fmt.Errorf("reading the eBPF ring: %w", err))
			} else if budget < 0 && f.ring.AvailableBytes() > 0 {
				continue // the error was left over from an earlier wait
			}
			break
		}
		handled += len(record.RawSample)
		if budget < 0 {
			budget = handled + record.Remaining
			f.ring.SetDeadline(time.Now())
		}
		f.handle(record.RawSample)
	}
	return handled
}

func (f *Follower) fail(err error) {
	if f.readError == nil {
		f.readError = err
	}
}

// As views the start of a record as the Go twin of the C structure that it was written as.
func As[T any](data []byte) *T {
	_ = data[unsafe.Sizeof(*new(T))-1]
	return (*T)(unsafe.Pointer(unsafe.SliceData(data)))
}
