package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/ringtoll/ringtoll/batch"
)

// A buffering wraps a sink, and returns what flushes and ends it.
type buffering func(io.Writer) (w io.Writer, stop func() error)

func withBatch(sink io.Writer) (io.Writer, func() error) {
	w := batch.NewWriter(sink)
	return w, w.Close
}

func withZap(sink io.Writer) (io.Writer, func() error) {
	// The wrapper hides the file's Sync, or Stop would wait for the disk.
	w := &zapcore.BufferedWriteSyncer{WS: zapcore.AddSync(struct{ io.Writer }{sink})}
	return w, w.Stop
}

func unbuffered(sink io.Writer) (io.Writer, func() error) {
	return sink, func() error { return nil }
}

func batchContests(dir string) []contest {
	const ours, zap = "`batch.Writer`", "zap `BufferedWriteSyncer`"
	return []contest{
		{"batch", "Write a 100-byte record to a file", []runner{
			{ours, toFile(dir, withBatch, 1, 1_000_000)},
			{zap, toFile(dir, withZap, 1, 1_000_000)},
			{"`os.File`", toFile(dir, unbuffered, 1, 50_000)},
		}},
		{"batch", "The same from 4 goroutines", []runner{
			{ours, toFile(dir, withBatch, 4, 250_000)},
			{zap, toFile(dir, withZap, 4, 250_000)},
		}},
		{"batch", "Longest write in a 4 MB burst; the sink takes 10 ms", []runner{
			{ours, longestWrite(withBatch)},
			{zap, longestWrite(withZap)},
		}},
	}
}

func toFile(dir string, buffer buffering, writers, each int) func() (float64, error) {
	return func() (float64, error) {
		file, err := os.CreateTemp(dir, "log")
		if err != nil {
			return 0, err
		}
		defer os.Remove(file.Name())
		defer file.Close()
		record, errs := make([]byte, 100), make([]error, writers)
		began := time.Now()
		w, stop := buffer(file)
		var running sync.WaitGroup
		for i := range writers {
			running.Go(func() {
				for range each {
					if _, err := w.Write(record); err != nil {
						errs[i] = err
					}
				}
			})
		}
		running.Wait()
		errs = append(errs, stop())
		took := time.Since(began)
		if size, _ := file.Seek(0, io.SeekEnd); size != int64(writers*each*len(record)) {
			errs = append(errs, fmt.Errorf("the file has %d bytes", size))
		}
		return float64(took) / float64(writers*each), errors.Join(errs...)
	}
}

type slowSink struct{}

func (slowSink) Write(p []byte) (int, error) {
	time.Sleep(10 * time.Millisecond)
	return len(p), nil
}

func longestWrite(buffer buffering) func() (float64, error) {
	return func() (float64, error) {
		w, stop := buffer(slowSink{})
		record := make([]byte, 100)
		var longest time.Duration
		for range 40_000 {
			began := time.Now()
			if _, err := w.Write(record); err != nil {
				return 0, err
			}
			longest = max(longest, time.Since(began))
		}
		return float64(longest), stop()
	}
}
