package datagram

import (
	"fmt"
	"net/netip"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// maxSegments is the most datagrams that every kernel cuts one entry into.
	maxSegments = 64
	// maxJoined is the most bytes in one entry: what fits an IP packet, with room for IP options.
	maxJoined = 65_000
	// maxPlanned is the most datagrams in one syscall.
	maxPlanned = 1024
	// retryAfter is how many datagrams are sent before a route that refused segments is asked again.
	retryAfter = 1 << 16
)

// A sender turns messages into entries for the kernel. An entry is one datagram, or a
// run of them that have one peer and one size, except that the last may be shorter.
type sender struct {
	mu     sync.Mutex
	conn   *Conn
	family int
	many   uintptr            // sendmmsg, or 0
	write  func(uintptr) bool // s.writeAll, bound once so that it allocates nothing
	zones  zones
	// transfer is a field so that a test can stand in for a device.
	transfer func(one, many, fd uintptr, entries []mmsghdr) (int, unix.Errno)

	// Only datagrams below segmentBelow are joined. A refusal lowers it, until retryIn runs out.
	segmentBelow, retryIn int

	// The Send under way.
	left []Message
	err  error

	entries []mmsghdr
	runs    []run // by entry
	vectors []unix.Iovec
}

type run struct {
	count   int
	peer    sockaddr
	control segmentControl
}

func (s *sender) init(c *Conn, family int) {
	s.conn, s.family, s.write, s.transfer = c, family, s.writeAll, transfer
	if c.mode >= Batched {
		s.many = unix.SYS_SENDMMSG
	}
	if c.mode == Segmented {
		s.segmentBelow = maxDatagram
	}
}

// Send sends messages in order, waiting while the socket's buffer is full. It
// returns how many were sent. With an error, that is the index of the message that
// failed, and no later one was tried. It allocates nothing once it has seen a batch
// of that length. Equal sizes in a row for one peer are the cheapest.
//
// The network's word on an earlier datagram, such as ECONNREFUSED, comes from some
// later call, and a batch can hide one that is repeated.
func (c *Conn) Send(messages []Message) (int, error) {
	s := &c.sender
	s.mu.Lock()
	defer s.mu.Unlock()
	s.left, s.err = messages, nil
	err := c.raw.Write(s.write)
	sent := len(messages) - len(s.left)
	s.left = nil
	clear(s.vectors[:min(len(messages), len(s.vectors))]) // keep none of the caller's memory alive
	if s.err != nil {
		err = s.err
	}
	if err == nil {
		return sent, nil
	}
	var peer netip.AddrPort
	if sent < len(messages) {
		peer = messages[sent].Addr
	}
	return sent, c.opError("write", peer, err)
}

// writeAll reports false if it must wait for room.
func (s *sender) writeAll(fd uintptr) bool {
	var refusal unix.Errno // of the run that the next message began
	for len(s.left) > 0 {
		messages := s.left[:min(len(s.left), maxPlanned)]
		if refusal != 0 || s.many == 0 {
			messages = messages[:1]
		}
		entries, err := s.plan(messages)
		if len(entries) == 0 {
			s.err = err
			return true
		}
		// sendmmsg drops an error unless it is the first entry's, so the next round meets it again.
		done, errno := s.transfer(unix.SYS_SENDMSG, s.many, fd, entries)
		switch {
		case errno == unix.EAGAIN:
			return false
		case s.runs[0].count > 1 && (errno == unix.EIO || errno == unix.EINVAL || errno == unix.EMSGSIZE):
			// Sending one alone tells whether the segments or the message are at fault.
			refusal = errno
			continue
		case errno != 0:
			s.err = os.NewSyscallError("sendmsg", errno)
			return true
		case refusal != 0:
			s.stopSegmenting(len(messages[0].Data), refusal)
			refusal = 0
		}
		for i := range done {
			s.advance(s.runs[i].count)
		}
	}
	return true
}

func (s *sender) advance(sent int) {
	s.left = s.left[sent:]
	if s.retryIn == 0 {
		return
	}
	if s.retryIn = max(s.retryIn-sent, 0); s.retryIn == 0 {
		s.segmentBelow = maxDatagram
		s.conn.refusal.Store(nil)
	}
}

func (s *sender) stopSegmenting(size int, errno unix.Errno) {
	why := fmt.Errorf("datagram: segments of %d bytes were refused, being over the route's MTU or without checksums: %w", size, errno)
	if errno == unix.EIO {
		size, why = 0, fmt.Errorf("datagram: the route's device refuses segments: %w", errno)
	}
	s.segmentBelow, s.retryIn = size, retryAfter
	s.conn.refusal.Store(&why)
}

// plan returns the entries for messages, up to the first bad address and its error.
func (s *sender) plan(messages []Message) ([]mmsghdr, error) {
	if len(messages) > len(s.entries) {
		n := min(max(len(messages), 2*len(s.entries)), maxPlanned)
		s.entries, s.runs, s.vectors = make([]mmsghdr, n), make([]run, n), make([]unix.Iovec, n)
	}
	n := 0
	for at := 0; at < len(messages); n++ {
		first, entry, r := &messages[at], &s.entries[n], &s.runs[n]
		r.count = s.runLength(messages[at:])
		entry.Msghdr = unix.Msghdr{Iov: &s.vectors[at], Iovlen: gather(s.vectors[at:], messages[at:at+r.count])}
		if first.Addr.IsValid() {
			size, err := r.peer.set(first.Addr, s.family, &s.zones)
			if err != nil {
				return s.entries[:n], err
			}
			entry.Name, entry.Namelen = &r.peer[0], size
		}
		if r.count > 1 {
			r.control = segmentControl{unix.Cmsghdr{Len: unix.SizeofCmsghdr + 2, Level: unix.SOL_UDP, Type: unix.UDP_SEGMENT}, uint16(len(first.Data))}
			entry.Control, entry.Controllen = (*byte)(unsafe.Pointer(&r.control)), uint64(unsafe.Sizeof(r.control))
		}
		at += r.count
	}
	return s.entries[:n], nil
}

// runLength returns how many of messages can go as one entry.
func (s *sender) runLength(messages []Message) int {
	size := len(messages[0].Data)
	if size == 0 || size >= s.segmentBelow {
		return 1
	}
	most := min(len(messages), maxSegments, maxJoined/size)
	n := 1
	for n < most && len(messages[n-1].Data) == size {
		if next := &messages[n]; len(next.Data) == 0 || len(next.Data) > size || next.Addr != messages[0].Addr {
			break
		}
		n++
	}
	return n
}

// gather points vectors at the messages, and returns how many it used. Messages that
// lie end to end in memory share one, which the kernel copies faster.
func gather(vectors []unix.Iovec, messages []Message) (used uint64) {
	var end uintptr
	for i := range messages {
		data := messages[i].Data
		start := unsafe.SliceData(data)
		if used == 0 || uintptr(unsafe.Pointer(start)) != end {
			vectors[used] = unix.Iovec{Base: start}
			used++
		}
		vectors[used-1].Len += uint64(len(data))
		end = uintptr(unsafe.Pointer(start)) + uintptr(len(data))
	}
	return used
}
