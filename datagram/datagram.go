// Package datagram sends and receives UDP datagrams in batches.
//
// A [Conn] wraps a *net.UDPConn of IPv4 or IPv6, connected or not. It waits in
// Go's poller, obeys the UDPConn's deadlines, and ends when that is closed.
//
// It takes the cheapest [Mode] that the kernel and the route allow, and
// [Conn.Degraded] says why that is not the best. Every mode puts the same
// datagrams on the wire, so the other end needs nothing special.
package datagram

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Message is one datagram.
type Message struct {
	Data []byte
	// Addr is the peer. To send on a connected socket, it may be left zero.
	// A received IPv4 address is never in its IPv6 form.
	Addr netip.AddrPort
	// Truncated means that a received datagram was longer than [MaxSize], and Data is its start.
	Truncated bool
}

// A Mode is the way in which a Conn reaches the kernel.
type Mode int

const (
	// Single makes a syscall for each datagram.
	Single Mode = iota
	// Batched makes one sendmmsg or recvmmsg for many.
	Batched
	// Segmented also has equal datagrams for one peer cross the network stack
	// as one, with UDP_SEGMENT (GSO) and UDP_GRO.
	Segmented
)

// String returns "single", "batched" or "segmented".
func (m Mode) String() string {
	switch m {
	case Single:
		return "single"
	case Batched:
		return "batched"
	case Segmented:
		return "segmented"
	}
	return fmt.Sprintf("Mode(%d)", int(m))
}

// An Option changes how New sets up a Conn.
type Option func(*config)

type config struct {
	mode    Mode
	maxSize int
}

// AtMost keeps a Conn from trying the modes above m.
func AtMost(m Mode) Option {
	return func(c *config) { c.mode = min(max(m, Single), Segmented) }
}

// MaxSize cuts each received datagram to so many bytes, and marks it Truncated.
// By default, or if bytes is not positive, none is cut.
func MaxSize(bytes int) Option {
	return func(c *config) {
		if bytes > 0 {
			c.maxSize = min(bytes, maxDatagram)
		}
	}
}

// maxDatagram is more than UDP's 16-bit length allows.
const maxDatagram = 1 << 16

// A Conn sends and receives batches. Any number of goroutines may Send, and one
// at a time may Receive.
type Conn struct {
	config
	udp      *net.UDPConn
	raw      syscall.RawConn
	degraded error                 // why mode is lower than was asked for
	refusal  atomic.Pointer[error] // why the route takes no segments, while it does not

	sender   sender
	receiver receiver
}

// New wraps conn, which stays the caller's to set deadlines on and to close. Once
// Receive has been called, read only through the Conn: a plain read could return
// several datagrams as one.
func New(conn *net.UDPConn, opts ...Option) (*Conn, error) {
	if conn == nil {
		return nil, errors.New("datagram: the connection is nil")
	}
	c := &Conn{config: config{mode: Segmented, maxSize: maxDatagram}, udp: conn}
	for _, opt := range opts {
		opt(&c.config)
	}
	var family int
	var err, familyErr error
	if c.raw, err = conn.SyscallConn(); err == nil {
		err = c.raw.Control(func(fd uintptr) {
			family, familyErr = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_DOMAIN)
			c.chooseMode(int(fd))
		})
	}
	if err = errors.Join(err, os.NewSyscallError("getsockopt", familyErr)); err != nil {
		return nil, fmt.Errorf("datagram: %w", err)
	}
	c.sender.init(c, family)
	c.receiver.init(c)
	return c, nil
}

func (c *Conn) chooseMode(fd int) {
	degrade := func(to Mode, what string, err error) {
		if c.mode > to {
			c.mode, c.degraded = to, fmt.Errorf("datagram: mode %v is not available: %s: %w", c.mode, what, err)
		}
	}
	// A call that is there and allowed gets as far as finding the descriptor bad.
	const badDescriptor = ^uintptr(0)
	probe := func(name string, trap uintptr) {
		if c.mode == Single {
			return // a seccomp filter may kill the process for trying
		}
		if _, _, errno := unix.Syscall6(trap, badDescriptor, 0, 0, 0, 0, 0); errno != unix.EBADF {
			degrade(Single, name, errno)
		}
	}
	probe("sendmmsg", unix.SYS_SENDMMSG)
	probe("recvmmsg", unix.SYS_RECVMMSG)
	if _, err := unix.GetsockoptInt(fd, unix.SOL_UDP, unix.UDP_SEGMENT); err != nil {
		degrade(Batched, "UDP_SEGMENT", err)
	}
	if _, err := unix.GetsockoptInt(fd, unix.SOL_UDP, unix.UDP_GRO); err != nil {
		degrade(Batched, "UDP_GRO", err)
	}
}

// Mode returns the mode that the Conn sends in. It falls from Segmented to
// Batched while the route refuses segments, which is tried again now and then.
func (c *Conn) Mode() Mode {
	if c.refusal.Load() != nil {
		return Batched
	}
	return c.mode
}

// Degraded returns why the Conn is not in the best mode that it may use, or nil.
func (c *Conn) Degraded() error {
	if refusal := c.refusal.Load(); refusal != nil {
		return *refusal
	}
	return c.degraded
}

// opError gives a failure the form that package net does.
func (c *Conn) opError(op string, peer netip.AddrPort, err error) error {
	if polling, ok := errors.AsType[*net.OpError](err); ok {
		err = polling.Err
	}
	e := &net.OpError{Op: op, Net: "udp", Source: c.udp.LocalAddr(), Addr: c.udp.RemoteAddr(), Err: err}
	if peer.IsValid() {
		e.Addr = net.UDPAddrFromAddrPort(peer)
	}
	return e
}
