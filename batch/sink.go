package batch

import (
	"cmp"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// The most that one write may hold without being mixed with another process's.
const (
	pipeLimit       = 4096     // PIPE_BUF
	unixStreamLimit = 32 << 10 // what Linux puts in one socket buffer
	oneRecord       = 0        // each write is a message
	noLimit         = math.MaxInt
)

// maxFailures is how many writes in a row may fail before the rest of a batch is given up.
// A sink that fails slowly must not be tried once for every record.
const maxFailures = 3

// A sink is the destination, and what it takes to keep records whole there.
type sink struct {
	mu    sync.Mutex
	w     io.Writer
	limit int
	torn  []byte // the rest of a record that a failed write left half done
}

func isRegularFile(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

// writeLimit asks the kernel what w is. A wrapped net.Conn is known by its address.
func writeLimit(w io.Writer) int {
	limit := noLimit
	if conn, ok := w.(syscall.Conn); ok {
		if raw, err := conn.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { limit = descriptorLimit(int(fd)) }) // if it is closed, writing will say so
		}
	} else if conn, ok := w.(net.Conn); ok && conn.LocalAddr() != nil {
		switch network := conn.LocalAddr().Network(); {
		case strings.HasPrefix(network, "udp"), network == "unixgram", network == "unixpacket":
			return oneRecord
		case network == "unix":
			return unixStreamLimit
		}
	}
	return limit
}

func descriptorLimit(fd int) int {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFIFO {
		return pipeLimit
	}
	if kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); err == nil && kind != unix.SOCK_STREAM {
		return oneRecord
	}
	if family, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN); err == nil && family == unix.AF_UNIX {
		return unixStreamLimit
	}
	return noLimit
}

// writeBatch returns the number of records that it lost, and the first error. As without
// batching, a failed write costs the record that it failed at, and the next one is tried.
func (s *sink) writeBatch(b *records) (lost uint64, first error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for at, failures := 0, 0; at < len(b.data); {
		if failures == maxFailures && s.limit != oneRecord {
			return lost + b.countFrom(at), first
		}
		n, err := s.write(b.data[at:b.cut(at, s.limit)])
		if at += n; n > 0 {
			failures = 0
		}
		first = cmp.Or(first, err)
		if err == nil || at == len(b.data) {
			continue
		}
		failures++
		end := b.endOf(at)
		if b.startsAt(at) {
			lost++
		} else {
			s.torn = append(s.torn, b.data[at:end]...)
		}
		at = end
	}
	return lost, first
}

// writeRecord writes a record that is too large to keep any of.
func (s *sink) writeRecord(p []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.write(p)
	return err
}

// write completes a torn record first, so that p is not glued to half of one.
func (s *sink) write(p []byte) (int, error) {
	n, err := s.writeAll(s.torn)
	if s.torn = s.torn[n:]; err != nil {
		return 0, err
	}
	return s.writeAll(p)
}

// writeAll carries on after a short write for as long as the sink makes progress.
func (s *sink) writeAll(p []byte) (done int, err error) {
	for done < len(p) {
		n, err := s.w.Write(p[done:])
		if n < 0 || n > len(p)-done {
			n = 0
		}
		done += n
		if err != nil && !errors.Is(err, io.ErrShortWrite) {
			return done, err
		}
		if n == 0 {
			return done, io.ErrShortWrite
		}
	}
	return done, nil
}

// finish makes a last attempt at a torn record, and returns an error if it stays torn.
func (s *sink) finish() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.write(nil)
	s.torn = nil
	return err
}

func (s *sink) sync() error {
	syncer, ok := s.w.(interface{ Sync() error })
	if !ok {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return syncer.Sync()
}
