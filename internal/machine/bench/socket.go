package bench

import (
	"time"

	"golang.org/x/sys/unix"
)

const (
	socketTimeout = 10 * time.Second
	// socketBuffer holds a whole batch, as nothing reads until it is sent.
	socketBuffer = 200 << 10
)

// socket returns an IPv4 socket whose calls give up rather than hang.
func (r *rig) socket(kind int) int {
	fd, err := unix.Socket(unix.AF_INET, kind|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		r.closeAtEnd(fd)
	}
	r.ok("socket", err)
	for _, option := range []int{unix.SO_SNDTIMEO, unix.SO_RCVTIMEO} {
		r.ok("set a timeout", unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, option, new(unix.NsecToTimeval(int64(socketTimeout)))))
	}
	return fd
}

// loopback returns two connected sockets of the given kind.
func (r *rig) loopback(kind int) (sender, receiver int) {
	sender, receiver = r.socket(kind), r.socket(kind)
	r.ok("size the send buffer", unix.SetsockoptInt(sender, unix.SOL_SOCKET, unix.SO_SNDBUF, socketBuffer))
	r.ok("size the receive buffer", unix.SetsockoptInt(receiver, unix.SOL_SOCKET, unix.SO_RCVBUF, socketBuffer))
	r.ok("bind to loopback", unix.Bind(receiver, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := unix.Getsockname(receiver)
	if !r.ok("getsockname", err) {
		return -1, -1
	}
	if kind == unix.SOCK_DGRAM {
		r.ok("connect over loopback", unix.Connect(sender, address))
		return sender, receiver
	}
	r.ok("listen", unix.Listen(receiver, 1))
	r.ok("set TCP_NODELAY", unix.SetsockoptInt(sender, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1))
	if !r.ok("connect over loopback", unix.Connect(sender, address)) {
		return -1, -1
	}
	receiver, _, err = unix.Accept4(receiver, unix.SOCK_CLOEXEC)
	if r.ok("accept", err) {
		r.closeAtEnd(receiver)
	}
	return sender, receiver
}

// drain discards n bytes from a socket without copying them.
func (r *rig) drain(fd, n int) {
	for n > 0 && r.err == nil {
		got, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), 0, uintptr(n), unix.MSG_TRUNC, 0, 0)
		switch {
		case errno == unix.EINTR:
		case errno != 0:
			r.errno("receive", errno)
		case got == 0:
			r.skip("the connection closed early")
		default:
			n -= int(got)
		}
	}
}
