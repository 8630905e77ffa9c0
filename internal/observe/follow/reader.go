package follow

import (
	"errors"
	"fmt"
	"os"
	"time"
	"unsafe"

	"github.com/cilium/ebpf/ringbuf"
	"github.com/ringtoll/ringtoll/internal/observe/loader"
)

const (
	// The ring holds what the busiest target writes in several times this pause.
	// It is also shorter than an interpreter takes to start.
	pause = 5 * time.Millisecond
	// A run's first crossings are all sampled, and with large stacks they fill the ring much sooner.
	earlyPause, early = time.Millisecond, 250 * time.Millisecond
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
	<-finished
}

func (f *Follower) read() {
	var record ringbuf.Record
	began, scanned, rest := time.Now(), time.Now(), time.NewTimer(pause)
	for {
		ended := f.PID != 0 && !f.config.Target.Launched() && loader.Value[int64](f.shared.LiveTasks) == 0
		handled := f.drain(&record)
		f.Resolver.Tend()
		if f.config.Tick != nil {
			f.config.Tick()
		}
		if ended || f.readError != nil {
			f.finish()
		}
		if f.config.Target.Cgroup != "" && time.Since(scanned) > cgroupScanInterval {
			_, err := loader.Iterate(f.shared.FollowAdopt)
			f.fail(err)
			scanned = time.Now()
		}
		switch {
		case handled >= f.ring.BufferSize()/32:
			rest.Reset(0)
		case time.Since(began) < early, time.Since(f.lastExec) < pause:
			rest.Reset(earlyPause)
		default:
			rest.Reset(pause)
		}
		select {
		case request := <-f.requests:
			f.drain(&record)
			if request == nil {
				return
			}
			request()
		case <-rest.C:
		}
	}
}

// drain handles the records that are there now, and returns their size.
func (f *Follower) drain(record *ringbuf.Record) (handled int) {
	for waiting := f.ring.AvailableBytes(); f.readError == nil && handled < waiting; {
		err := f.ring.ReadInto(record)
		switch {
		case err == nil:
			handled += len(record.RawSample)
			f.handle(record.RawSample)
		case !errors.Is(err, os.ErrDeadlineExceeded):
			f.fail(fmt.Errorf("reading the eBPF ring: %w", err))
		case f.ring.AvailableBytes() == 0:
			return handled
		}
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
