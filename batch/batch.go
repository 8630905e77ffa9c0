// Package batch turns many small writes into few large ones. Put a [Writer]
// between a logger, such as slog, zap or zerolog, and its file or socket.
//
// Each call of Write is one record. Records reach the sink whole and in order,
// from another goroutine, so a slow sink does not stall the callers until the
// limit on memory is reached.
//
// A pipe or a unix socket gets writes small enough that other processes' are not
// mixed into them, and a datagram socket gets one record in each datagram. For
// that, pass the *os.File or net.Conn itself, and not a wrapper that hides it.
//
// # When the sink fails
//
// The records that it refuses are lost and counted by [Writer.Dropped], and later
// ones are tried as usual. The error is returned by the next Write, by the next
// Flush or Sync, and by Close. slog ignores errors: use [OnError] to hear at once.
//
// # What a crash loses
//
// A record is only in memory until its batch is written. A process that is
// killed, or that ends through os.Exit, log.Fatal or a panic without Close, loses
// the records of the last [Delay] if the sink was keeping up, and at most [Limit]
// bytes if it was not. A power cut also loses what the kernel had not yet put on
// disk, unless Sync was called.
package batch

import (
	"errors"
	"io"
	"time"
)

// ErrClosed is returned by a Write after Close.
var ErrClosed = errors.New("batch: writer is closed")

// An Option changes how a Writer batches. A value that is not positive leaves
// the default.
type Option func(*config)

type config struct {
	size, limit int
	delay       time.Duration
	drop        bool
	onError     func(error)
}

func configure(sink io.Writer, opts []Option) config {
	c := config{size: 256 << 10, limit: 8 << 20, delay: 100 * time.Millisecond}
	if isRegularFile(sink) {
		c.size = 1 << 20 // the page cache takes a larger write in larger and cheaper pieces
	}
	for _, opt := range opts {
		opt(&c)
	}
	c.size = max(min(c.size, c.limit/2), 1)
	return c
}

// Size sets the bytes in a full batch: by default 1 MiB for a regular file and
// 256 KiB for any other sink, and at most half the Limit. No write to the sink is
// larger, unless it is a single record.
func Size(bytes int) Option {
	return func(c *config) {
		if bytes > 0 {
			c.size = bytes
		}
	}
}

// Delay sets how long after its first byte a batch is written even though it is
// not full: 100 ms by default. An idle Writer has no timer running.
func Delay(d time.Duration) Option {
	return func(c *config) {
		if d > 0 {
			c.delay = d
		}
	}
}

// Limit bounds the memory that a Writer holds in batches: 8 MiB by default.
// It is allocated as needed, and then kept until Close.
func Limit(bytes int) Option {
	return func(c *config) {
		if bytes > 0 {
			c.limit = bytes
		}
	}
}

// DropWhenFull makes Write discard a record that does not fit within the Limit,
// where it would otherwise block. Write still reports success, so that a logger
// does not complain of each one; [Writer.Dropped] counts them.
func DropWhenFull() Option {
	return func(c *config) { c.drop = true }
}

// OnError has report called with the sink's error for each batch that meets one.
// It runs on the goroutine that writes the batches, and must not use the Writer
// except to call Dropped.
func OnError(report func(error)) Option {
	return func(c *config) { c.onError = report }
}
