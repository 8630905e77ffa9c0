package hot_test

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/hot"
	"github.com/ringtoll/ringtoll/internal/testenv/pkgtest"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// record returns size bytes that end in the only newline.
func record(serial, size int) []byte {
	return append(bytes.Repeat([]byte{'a' + byte(serial%26)}, size-1), '\n')
}

func TestWriterKeepsOrCountsEachRecord(t *testing.T) {
	pkgtest.Property(t, 200, func(t *rapid.T) {
		const size = 128
		w := hot.NewWriter(size)
		var want, got []byte
		var dropped uint64
		drain := func(room int) {
			before := len(got)
			n, err := w.Drain(writerFunc(func(p []byte) (int, error) {
				if p[len(p)-1] != '\n' {
					t.Fatalf("a record was split: %q", p)
				}
				n := min(len(p), room)
				got, room = append(got, p[:n]...), room-n
				return n, nil
			}))
			if n != len(got)-before || (len(got) < len(want)) != errors.Is(err, io.ErrShortWrite) {
				t.Fatalf("Drain gave %d, %v after %d bytes, with %d left", n, err, len(got)-before, len(want)-len(got))
			}
		}
		for serial := range rapid.IntRange(1, 100).Draw(t, "records") {
			p := record(serial, rapid.IntRange(1, 70).Draw(t, "size"))
			if n, err := w.Write(p); err == nil && n == len(p) {
				want = append(want, p...)
			} else if dropped++; n != 0 || !errors.Is(err, hot.ErrOverflow) {
				t.Fatalf("Write gave %d, %v", n, err)
			} else if len(got) == len(want) && len(p) <= size/2 {
				t.Fatalf("an empty buffer refused %d bytes", len(p))
			}
			if rapid.Bool().Draw(t, "drain") {
				drain(rapid.IntRange(0, size).Draw(t, "room"))
			}
		}
		drain(size)
		if !bytes.Equal(got, want) || w.Dropped() != dropped {
			t.Fatalf("got %q and %d dropped, want %q and %d", got, w.Dropped(), want, dropped)
		}
	})
}

func TestWriterAcrossGoroutines(t *testing.T) {
	pkgtest.Property(t, 10, func(t *rapid.T) {
		w := hot.NewWriter(rapid.IntRange(64, 8192).Draw(t, "buffer"))
		sizes := rapid.SliceOfN(rapid.IntRange(1, 32), 1, 20).Draw(t, "sizes")
		var want, got bytes.Buffer
		var done atomic.Bool
		var consumer sync.WaitGroup
		consumer.Go(func() {
			for last := false; !last; runtime.Gosched() {
				last = done.Load()
				_, _ = w.Drain(&got)
			}
		})
		for serial := range 2000 {
			p := record(serial, sizes[serial%len(sizes)])
			if _, err := w.Write(p); err == nil {
				want.Write(p)
			} else {
				runtime.Gosched()
			}
		}
		done.Store(true)
		if consumer.Wait(); !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Fatalf("got %d bytes, want %d", got.Len(), want.Len())
		}
	})
}

func TestDrainEveryEndsAtAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, calls := hot.NewWriter(64), 0
		stop := w.DrainEvery(writerFunc(func([]byte) (int, error) { calls++; return 0, io.ErrClosedPipe }), 0)
		_, _ = w.Write([]byte("x"))
		time.Sleep(time.Second)
		if !errors.Is(stop(), io.ErrClosedPipe) || stop() == nil || calls != 1 {
			t.Errorf("stop gave %v after %d calls", stop(), calls)
		}
	})
}

func TestWriteStaysInUserSpace(t *testing.T) {
	w, p := hot.NewWriter(1<<20), record(0, 100)
	fill := func() {
		for range 20000 { // past the end, so that overflow is covered
			_, _ = w.Write(p)
		}
	}
	// Only the first pass could find the buffer's 256 pages missing.
	if c := count(t, fill); c.Syscalls > 0 || c.Faults > 20 && !pkgtest.Race || w.Dropped() == 0 {
		t.Errorf("first pass: %v, %d dropped", c, w.Dropped())
	}
	again := func() {
		_, _ = w.Drain(io.Discard)
		fill()
	}
	pkgtest.NoCrossings(t, again)
	if allocs := testing.AllocsPerRun(30, again); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
