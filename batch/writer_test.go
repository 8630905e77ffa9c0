package batch_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/batch"
	"github.com/ringtoll/ringtoll/hot"
	"github.com/ringtoll/ringtoll/internal/testenv/pkgtest"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// sink notes each write, after a delay.
type sink struct {
	delay time.Duration
	mu    sync.Mutex
	calls []string
}

func (s *sink) Write(p []byte) (int, error) {
	time.Sleep(s.delay)
	runtime.Gosched()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, string(p))
	return len(p), nil
}

func (s *sink) Sync() error {
	_, err := s.Write([]byte("(sync)"))
	return err
}

func (s *sink) want(t *testing.T, calls ...string) {
	t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.calls, calls) {
		t.Fatalf("the sink got %q, want %q", s.calls, calls)
	}
}

func write(t *testing.T, w io.Writer, records ...string) {
	t.Helper()
	for _, r := range records {
		if n, err := w.Write([]byte(r)); n != len(r) || err != nil {
			t.Fatalf("Write(%q) gave %d, %v", r, n, err)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRecordsArriveWholeAndInOrder(t *testing.T) {
	pkgtest.Property(t, 100, func(t *rapid.T) {
		size, drop := rapid.IntRange(1, 200).Draw(t, "size"), rapid.Bool().Draw(t, "drop")
		opts := []batch.Option{
			batch.Size(size),
			batch.Limit(rapid.IntRange(1, 1000).Draw(t, "limit")),
			batch.Delay(time.Duration(rapid.IntRange(1, 100_000).Draw(t, "delay"))),
		}
		if drop {
			opts = append(opts, batch.DropWhenFull())
		}
		writers := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 300), 0, 50), 1, 5).Draw(t, "paddings")
		record := func(id, serial int) string {
			return fmt.Sprintf("%d %d %s\n", id, serial, strings.Repeat("x", writers[id][serial]))
		}

		var s sink
		w := batch.NewWriter(&s, opts...)
		var running sync.WaitGroup
		errs, missing := make([]error, len(writers)), 0
		for id, paddings := range writers {
			missing += len(paddings)
			running.Go(func() {
				for serial, padding := range paddings {
					p := []byte(record(id, serial))
					_, err := w.Write(p)
					if string(p) != record(id, serial) {
						err = errors.New("the record was changed")
					}
					clear(p) // the Writer must have copied it
					if padding%17 == 1 {
						err = errors.Join(err, w.Flush())
					}
					errs[id] = errors.Join(errs[id], err)
				}
			})
		}
		running.Wait()
		if err := errors.Join(append(errs, w.Close())...); err != nil {
			t.Fatal(err)
		}

		next := make([]int, len(writers))
		for _, call := range s.calls {
			if len(call) > size && strings.Count(call, "\n") > 1 {
				t.Fatalf("a batch of %d bytes", len(call))
			}
			for line := range strings.Lines(call) {
				var id, serial int
				if _, err := fmt.Sscan(line, &id, &serial); err != nil || line != record(id, serial) || serial < next[id] {
					t.Fatalf("broken or out of order: %q", line)
				}
				next[id] = serial + 1
				missing--
			}
		}
		if uint64(missing) != w.Dropped() || missing > 0 && !drop {
			t.Fatalf("%d records are missing, and %d counted as dropped", missing, w.Dropped())
		}
	})
}

func TestFlushesBySizeAndByDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s sink
		w := batch.NewWriter(&s, batch.Size(4), batch.Delay(time.Second))
		time.Sleep(time.Hour + time.Second/2) // the delay counts from the first byte
		write(t, w, "a", "")
		time.Sleep(time.Second - 1)
		write(t, w, "b")
		s.want(t)
		time.Sleep(time.Nanosecond)
		s.want(t, "ab")
		write(t, w, "cd", "ef", "ghi", "jk")
		s.want(t, "ab", "cdef", "ghi")
		must(t, w.Sync())
		time.Sleep(time.Hour)
		must(t, w.Close())
		s.want(t, "ab", "cdef", "ghi", "jk", "(sync)")
	})
}

func TestBatchThatFallsDueBehindASlowSink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := sink{delay: 10 * time.Second}
		w := batch.NewWriter(&s, batch.Delay(time.Second))
		for _, r := range []string{"a", "b", "c"} {
			write(t, w, r)
			time.Sleep(2 * time.Second)
		}
		time.Sleep(15 * time.Second)
		s.want(t, "a", "bc")
	})
}

func TestWritersStallOnlyAtTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := sink{delay: 10 * time.Millisecond}
		w, began := batch.NewWriter(&s, batch.Size(1000), batch.Limit(8000)), time.Now()
		records := slices.Repeat([]string{strings.Repeat("x", 100)}, 80)
		write(t, w, records...)
		if stalled := time.Since(began); stalled != 0 {
			t.Errorf("stalled for %v within the limit", stalled)
		}
		write(t, w, "one more")
		if stalled := time.Since(began); stalled != s.delay {
			t.Errorf("stalled for %v at the limit", stalled)
		}
		must(t, w.Close())

		w, began = batch.NewWriter(&s, batch.Size(1000), batch.Limit(8000), batch.DropWhenFull()), time.Now()
		write(t, w, append(records, records[:7]...)...)
		if w.Dropped() != 7 || time.Since(began) != 0 {
			t.Errorf("dropped %d records in %v", w.Dropped(), time.Since(began))
		}
		must(t, w.Close())
	})
}

func TestCloseFailsBlockedAndLaterWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := sink{delay: time.Second}
		w := batch.NewWriter(&s, batch.Limit(2))
		write(t, w, "a", "b")
		blocked := make(chan error)
		go func() {
			_, err := w.Write([]byte("c"))
			blocked <- err
		}()
		synctest.Wait()
		must(t, w.Close())
		must(t, w.Close())
		_, late := w.Write(nil)
		if err := <-blocked; !errors.Is(err, batch.ErrClosed) || !errors.Is(late, batch.ErrClosed) {
			t.Errorf("blocked write: %v; later write: %v", err, late)
		}
		s.want(t, "a", "b")
	})
}

func TestShortWrites(t *testing.T) {
	for _, said := range []error{nil, io.ErrShortWrite} {
		var got bytes.Buffer
		w := batch.NewWriter(writerFunc(func(p []byte) (int, error) {
			got.WriteByte(p[0])
			return 1, said
		}))
		write(t, w, "one ", "byte at a time")
		if err := w.Close(); err != nil || got.String() != "one byte at a time" {
			t.Errorf("got %q, %v", &got, err)
		}
	}
	for _, n := range []int{-1, 0, 99} {
		w := batch.NewWriter(writerFunc(func([]byte) (int, error) { return n, nil }))
		write(t, w, "x")
		if err := w.Close(); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("a sink that returns %d: %v", n, err)
		}
	}
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	w, p := batch.NewWriter(io.Discard, batch.Size(1000), batch.Limit(2000)), make([]byte, 100)
	allocs := testing.AllocsPerRun(100, func() {
		for range 100 {
			_, _ = w.Write(p)
		}
	})
	if err := w.Close(); allocs != 0 || err != nil {
		t.Errorf("%v allocations in ten batches; %v", allocs, err)
	}
}

func TestJoiningABatchMakesNoSyscall(t *testing.T) {
	w, p := batch.NewWriter(io.Discard, batch.Delay(time.Hour)), make([]byte, 100)
	write(t, w, "the first record arms the timer")
	c, err := hot.Count(func() {
		for range 1000 {
			_, _ = w.Write(p)
		}
	})
	if err := errors.Join(err, w.Close()); err != nil || c.Syscalls != 0 {
		t.Errorf("%v; %v", c, err)
	}
}
