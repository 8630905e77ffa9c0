package main

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/puzpuzpuz/xsync/v4"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/hot"
)

const (
	records  = 2_000_000
	capacity = 16384 // records
)

type record [64]byte

func hotContests() []contest {
	return []contest{{"hot", "Pass a 64-byte record to another thread", []runner{
		{"`hot.Writer`", viaWriter},
		{"xsync `SPSCQueue`", viaXsync},
		{"channel", viaChannel},
	}}, {"hot", "The same into the hot thread, from any number of senders", []runner{
		{"`hot.Queue`", func() (float64, error) { q := hot.NewQueue[record](capacity); return viaQueue(q.Push, q.Pop) }},
		{"xsync `MPMCQueue`", func() (float64, error) {
			q := xsync.NewMPMCQueue[record](capacity)
			return viaQueue(q.TryEnqueue, q.TryDequeue)
		}},
		{"channel", viaChannel},
	}}, {"hot", "Read the time", []runner{
		{"`hot.Clock`", func() (float64, error) {
			clock := hot.NewClock()
			defer clock.Stop()
			return repeat(func(int) { stamp = max(stamp, clock.UnixNano()) })()
		}},
		{"`time.Now`", repeat(func(int) { stamp = max(stamp, time.Now().UnixNano()) })},
	}}, {"hot", "Format an integer", []runner{
		{"`hot.AppendInt`", repeat(func(i int) { text = hot.AppendInt(text[:0], int64(i)*977) })},
		{"`strconv`", repeat(func(i int) { text = strconv.AppendInt(text[:0], int64(i)*977, 10) })},
	}}, {"hot", "Format a price", []runner{
		{"`hot.AppendFloat`", repeat(func(i int) { text = hot.AppendFloat(text[:0], float64(i)/97, 4) })},
		{"`strconv`", repeat(func(i int) { text = strconv.AppendFloat(text[:0], float64(i)/97, 'f', 4, 64) })},
	}}}
}

// Results go here, so that the compiler cannot drop the work.
var (
	text  []byte
	stamp int64
)

func repeat(f func(i int)) func() (float64, error) {
	return func() (float64, error) {
		began := time.Now()
		for i := range records {
			f(i)
		}
		return float64(time.Since(began)) / records, nil
	}
}

// pass times a producer and a consumer that lose nothing, on a CPU each. The
// consumer returns the sum of the first byte of each record, which is 1.
func pass(produce func(*record), consume func() int) (float64, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return 0, err
	}
	var cpus []int
	for cpu := range 1024 {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	if len(cpus) < 2 {
		return 0, errors.New("this needs two CPUs")
	}
	var sum int
	var errs [2]error
	var running sync.WaitGroup
	began := time.Now()
	for i, side := range []func(){func() { produce(&record{1}) }, func() { sum = consume() }} {
		running.Go(func() {
			thread, err := hot.Pin(cpus[i], "")
			if side(); err == nil {
				err = thread.Unpin()
			}
			errs[i] = err
		})
	}
	if running.Wait(); sum != records {
		return 0, fmt.Errorf("%d records of %d arrived", sum, records)
	}
	return float64(time.Since(began)) / records, errors.Join(errs[:]...)
}

// backOff is how either side waits once it has caught up with the other. Without
// it, it keeps taking the other's cache lines, which slows every queue down.
func backOff() {
	for range 100 {
		hot.Pause()
	}
}

type summer struct{ sum int }

func (s *summer) Write(p []byte) (int, error) {
	for i := 0; i < len(p); i += len(record{}) {
		s.sum += int(p[i])
	}
	return len(p), nil
}

func viaWriter() (float64, error) {
	w := hot.NewWriter(capacity * len(record{}))
	return pass(func(r *record) {
		for sent := 0; sent < records; {
			if _, err := w.Write(r[:]); err == nil {
				sent++
			} else {
				backOff()
			}
		}
	}, func() int {
		var s summer
		for s.sum < records {
			_, _ = w.Drain(&s)
			backOff()
		}
		return s.sum
	})
}

func viaXsync() (float64, error) {
	q := xsync.NewSPSCQueue[record](capacity)
	return pass(func(r *record) {
		for sent := 0; sent < records; {
			if q.TryEnqueue(*r) {
				sent++
			} else {
				backOff()
			}
		}
	}, func() (sum int) {
		for sum < records {
			if r, ok := q.TryDequeue(); ok {
				sum += int(r[0])
			} else {
				backOff()
			}
		}
		return sum
	})
}

// viaQueue is for queues that are compared with each other, as its calls are not inlined.
func viaQueue(push func(record) bool, pop func() (record, bool)) (float64, error) {
	return pass(func(r *record) {
		for range records {
			for !push(*r) {
				backOff()
			}
		}
	}, func() (sum int) {
		for sum < records {
			if r, ok := pop(); ok {
				sum += int(r[0])
			} else {
				backOff()
			}
		}
		return sum
	})
}

func viaChannel() (float64, error) {
	c := make(chan record, capacity)
	return pass(func(r *record) {
		for range records {
			c <- *r
		}
	}, func() (sum int) {
		for sum < records {
			sum += int((<-c)[0])
		}
		return sum
	})
}
