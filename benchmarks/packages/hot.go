package main

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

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
	}}}
}

// pass times a producer and a consumer that lose nothing. The consumer returns
// the sum of the first byte of each record, which is 1.
func pass(produce func(*record), consume func() int) (float64, error) {
	if runtime.GOMAXPROCS(0) < 2 {
		return 0, errors.New("this needs two CPUs")
	}
	sum := make(chan int)
	began := time.Now()
	go func() { sum <- consume() }()
	produce(&record{1})
	if got := <-sum; got != records {
		return 0, fmt.Errorf("%d records of %d arrived", got, records)
	}
	return float64(time.Since(began)) / records, nil
}

// backOff is how either side waits. Without it, the one that is ahead keeps
// taking the other's cache lines, which slows every queue down.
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
			if n, _ := w.Drain(&s); n == 0 {
				backOff()
			}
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
