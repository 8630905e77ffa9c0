package datagram

import (
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// A Conn starts with few slots, and doubles them when a call fills all, so that a quiet one stays small.
const (
	firstSlots = 2
	maxSlots   = 64
)

// controlSize leaves room for timestamps and the like, which come before UDP_GRO's message.
const controlSize = 256

// A slot takes one datagram, or one run of them that the kernel has joined.
type slot struct {
	control [controlSize]byte
	vector  unix.Iovec
	data    []byte
	peer    sockaddr
}

type receiver struct {
	conn  *Conn
	many  uintptr            // recvmmsg, or 0
	read  func(uintptr) bool // r.readSome, bound once so that it allocates nothing
	zones zones

	entries  []mmsghdr
	slots    []slot // by entry
	filled   int    // by the last call
	errno    unix.Errno
	messages []Message
}

func (r *receiver) init(c *Conn) {
	r.conn, r.read = c, r.readSome
	if c.mode >= Batched {
		r.many = unix.SYS_RECVMMSG
	}
}

// Receive waits for a datagram, and returns it with others that have arrived, in
// order. The messages and their Data are valid until the next Receive, and may be
// changed and passed to Send. It allocates only while its buffers grow with the
// traffic, to at most 4 MiB.
func (c *Conn) Receive() ([]Message, error) {
	r := &c.receiver
	err := c.raw.Read(r.read)
	if err == nil && r.errno != 0 {
		err = os.NewSyscallError("recvmsg", r.errno)
	}
	if err != nil {
		return nil, c.opError("read", netip.AddrPort{}, err)
	}
	r.messages = r.messages[:0]
	for i := range r.filled {
		r.unpack(&r.entries[i], &r.slots[i])
	}
	return r.messages, nil
}

// readSome reports false if it must wait for a datagram.
func (r *receiver) readSome(fd uintptr) bool {
	switch {
	case r.slots == nil && r.many == 0:
		r.grow(1)
	case r.slots == nil:
		if r.conn.mode == Segmented {
			_ = unix.SetsockoptInt(int(fd), unix.SOL_UDP, unix.UDP_GRO, 1) // without it, datagrams come apart
		}
		r.grow(firstSlots)
	case r.filled == len(r.slots) && r.filled < maxSlots && r.many != 0:
		r.grow(2 * r.filled)
	}
	for i := range r.filled {
		r.entries[i].Namelen, r.entries[i].Controllen = unix.SizeofSockaddrInet6, controlSize
	}
	r.filled, r.errno = transfer(unix.SYS_RECVMSG, r.many, fd, r.entries)
	return r.errno != unix.EAGAIN
}

func (r *receiver) grow(n int) {
	// The extra keeps the starts of the slots from competing for the same lines of the cache.
	const stride = maxDatagram + 5*64
	memory := make([]byte, (n-len(r.slots))*stride)
	r.entries, r.slots = make([]mmsghdr, n), append(r.slots, make([]slot, n-len(r.slots))...)
	for i := range r.slots {
		s := &r.slots[i]
		if s.data == nil {
			s.data, memory = memory[:maxDatagram], memory[stride:]
		}
		s.vector = unix.Iovec{Base: &s.data[0], Len: maxDatagram}
		r.entries[i].Msghdr = unix.Msghdr{
			Name: &s.peer[0], Namelen: unix.SizeofSockaddrInet6,
			Iov: &s.vector, Iovlen: 1,
			Control: &s.control[0], Controllen: controlSize,
		}
	}
}

// unpack appends the messages of one slot.
func (r *receiver) unpack(entry *mmsghdr, s *slot) {
	data, peer := s.data[:entry.size], s.peer.get(&r.zones)
	each := coalescedSize(s.control[:entry.Controllen])
	if each == 0 {
		each = len(data)
	}
	for {
		size := min(each, len(data))
		kept := min(size, r.conn.maxSize)
		r.messages = append(r.messages, Message{Data: data[:kept:kept], Addr: peer, Truncated: kept < size})
		if data = data[size:]; len(data) == 0 {
			return
		}
	}
}
