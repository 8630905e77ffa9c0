package uring

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// maxTransfer is the most that Linux moves in one call.
	maxTransfer = 0x7ffff000
	// maxVectors is the most buffers that Linux takes in one call.
	maxVectors = 1024
)

// Read queues a read into buf from the file fd at offset. For a pipe, give 0.
func (r *Ring) Read(fd int, buf []byte, offset int64, tag uint64) error {
	return r.transfer(opRead, fd, buf, offset, tag)
}

// Write queues a write of buf to the file fd at offset. For a pipe, give 0.
func (r *Ring) Write(fd int, buf []byte, offset int64, tag uint64) error {
	return r.transfer(opWrite, fd, buf, offset, tag)
}

// Readv is Read into up to 1,024 buffers, which are filled in order.
func (r *Ring) Readv(fd int, bufs [][]byte, offset int64, tag uint64) error {
	return r.vectored(opReadv, fd, bufs, offset, tag)
}

// Writev is Write from up to 1,024 buffers. For a socket, give the offset 0.
func (r *Ring) Writev(fd int, bufs [][]byte, offset int64, tag uint64) error {
	return r.vectored(opWritev, fd, bufs, offset, tag)
}

// Fsync queues a sync of the file fd. It starts once every Write and Writev to fd
// that was queued before it has ended, whether or not they succeeded.
func (r *Ring) Fsync(fd int, tag uint64) error {
	return r.transfer(opFsync, fd, nil, 0, tag)
}

// Send queues a send of buf on the socket fd. It raises no SIGPIPE. To keep a
// stream in order, have one Send pending on it at a time. Within a [Ring.Chain],
// it ends only when all of buf has gone, or with an error.
func (r *Ring) Send(fd int, buf []byte, tag uint64) error {
	return r.transfer(opSend, fd, buf, 0, tag)
}

// Recv queues a receive into buf from the socket fd. It stays pending until
// there is data, also on a non-blocking socket.
func (r *Ring) Recv(fd int, buf []byte, tag uint64) error {
	return r.transfer(opRecv, fd, buf, 0, tag)
}

// Nop queues an operation that does nothing, to measure the Ring itself.
func (r *Ring) Nop(tag uint64) error {
	return r.transfer(opNop, -1, nil, 0, tag)
}

// Accept queues the wait for a connection to the listening socket fd. The
// Result's N is the new descriptor, which is closed on exec. If others accept
// from the same socket, make it non-blocking, or the mode Calls can block on it.
func (r *Ring) Accept(fd int, tag uint64) error {
	return r.transfer(opAccept, fd, nil, 0, tag)
}

// Connect queues the connecting of the socket fd to an IPv4, IPv6 or unix
// address. It stays pending until that is done, also on a non-blocking socket.
func (r *Ring) Connect(fd int, to unix.Sockaddr, tag uint64) error {
	id, err := r.reserve(opConnect, fd, 0, tag)
	if err != nil {
		return err
	}
	o := &r.ops[id]
	if o.text, err = appendAddress(o.text[:0], to); err != nil {
		r.unreserve(id)
		return err
	}
	o.buf = o.text
	r.admit(id)
	return nil
}

// Open queues the opening of path, as openat(2) does with O_CLOEXEC added. dir is
// a directory's descriptor, or unix.AT_FDCWD. The Result's N is the new descriptor.
// For a FIFO give O_NONBLOCK, as the modes differ on waiting for its other end.
func (r *Ring) Open(dir int, path string, flags int, perm uint32, tag uint64) error {
	if strings.IndexByte(path, 0) >= 0 {
		return fmt.Errorf("uring: path %q holds a NUL", path)
	}
	id, err := r.reserve(opOpen, dir, 0, tag)
	if err != nil {
		return err
	}
	o := &r.ops[id]
	if dir == unix.AT_FDCWD {
		o.fd = unix.AT_FDCWD
	}
	o.text = append(append(o.text[:0], path...), 0)
	o.buf, o.flags, o.perm = o.text, uint32(flags|unix.O_CLOEXEC), perm
	r.admit(id)
	return nil
}

// CloseFD queues the closing of fd. It does not wait for other operations on fd,
// except in a [Ring.Chain]. If its Result is ECANCELED, fd is still open.
func (r *Ring) CloseFD(fd int, tag uint64) error {
	return r.transfer(opClose, fd, nil, 0, tag)
}

func (r *Ring) transfer(code opcode, fd int, buf []byte, offset int64, tag uint64) error {
	id, err := r.reserve(code, fd, offset, tag)
	if err != nil {
		return err
	}
	o := &r.ops[id]
	o.buf = buf[:min(len(buf), maxTransfer)]
	o.size = int32(len(o.buf))
	r.admit(id)
	return nil
}

func (r *Ring) vectored(code opcode, fd int, bufs [][]byte, offset int64, tag uint64) error {
	if len(bufs) > maxVectors {
		return fmt.Errorf("uring: %d buffers are more than the %d that Linux takes at once", len(bufs), maxVectors)
	}
	id, err := r.reserve(code, fd, offset, tag)
	if err != nil {
		return err
	}
	o := &r.ops[id]
	for _, buf := range bufs {
		if n := min(len(buf), maxTransfer-int(o.size)); n > 0 {
			o.vectors = append(o.vectors, unix.Iovec{Base: &buf[0], Len: uint64(n)})
			o.size += int32(n)
		}
	}
	r.admit(id)
	return nil
}

// descriptor makes a number that is no descriptor fail with EBADF, and not wrap round to an open one.
func descriptor(fd int) int32 {
	if fd < 0 || fd > math.MaxInt32 {
		return -1
	}
	return int32(fd)
}

// appendAddress lays an address out as the kernel's struct sockaddr.
func appendAddress(b []byte, address unix.Sockaddr) ([]byte, error) {
	native := binary.NativeEndian
	inet := func(family uint16, port int) ([]byte, error) {
		if port < 0 || port > math.MaxUint16 {
			return b, fmt.Errorf("uring: port %d is not between 0 and 65535", port)
		}
		return binary.BigEndian.AppendUint16(native.AppendUint16(b, family), uint16(port)), nil
	}
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		const padding = 0
		b, err := inet(unix.AF_INET, a.Port)
		return native.AppendUint64(append(b, a.Addr[:]...), padding), err
	case *unix.SockaddrInet6:
		const flowLabel = 0
		b, err := inet(unix.AF_INET6, a.Port)
		return native.AppendUint32(append(native.AppendUint32(b, flowLabel), a.Addr[:]...), a.ZoneId), err
	case *unix.SockaddrUnix:
		if most := int(unsafe.Sizeof(unix.RawSockaddrUnix{}.Path)); a.Name == "" || len(a.Name) > most {
			return b, fmt.Errorf("uring: a unix socket's name must have 1 to %d bytes", most)
		}
		b = native.AppendUint16(b, unix.AF_UNIX)
		if name, abstract := strings.CutPrefix(a.Name, "@"); abstract {
			return append(append(b, 0), name...), nil
		}
		return append(b, a.Name...), nil
	}
	return b, errors.New("uring: Connect takes an IPv4, IPv6 or unix address")
}
