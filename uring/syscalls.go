package uring

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pipeBuf is the most that a writable pipe is sure to take without blocking.
const pipeBuf = 4096

// call makes an operation's syscall in a way that does not wait for a peer.
func (c *calls) call(o *op) (int32, unix.Errno) {
	switch o.code {
	case opRead, opWrite, opReadv, opWritev:
		if n, errno := o.atOffset(); errno != unix.ESPIPE {
			return n, errno
		}
		return c.stream(o)
	case opFsync:
		return invoke[byte](unix.SYS_FSYNC, o.fd, nil, 0)
	case opClose:
		return invoke[byte](unix.SYS_CLOSE, o.fd, nil, 0)
	case opSend:
		return invoke(unix.SYS_SENDTO, o.fd, o.buf, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	case opRecv:
		return invoke(unix.SYS_RECVFROM, o.fd, o.buf, unix.MSG_DONTWAIT)
	case opAccept:
		return o.accept()
	case opConnect:
		return 0, o.connect()
	case opOpen:
		n, _, errno := unix.Syscall6(unix.SYS_OPENAT, uintptr(o.fd), uintptr(unsafe.Pointer(&o.buf[0])), uintptr(o.flags), uintptr(o.perm), 0, 0)
		return int32(n), errno
	}
	return 0, 0
}

func (o *op) atOffset() (int32, unix.Errno) {
	switch o.code {
	case opRead:
		return invoke(unix.SYS_PREAD64, o.fd, o.buf, uintptr(o.offset))
	case opWrite:
		return invoke(unix.SYS_PWRITE64, o.fd, o.buf, uintptr(o.offset))
	case opReadv:
		return invoke(unix.SYS_PREADV, o.fd, o.vectors, uintptr(o.offset))
	}
	return invoke(unix.SYS_PWRITEV, o.fd, o.vectors, uintptr(o.offset))
}

// invoke makes a call of the shape (fd, items, len, arg).
func invoke[T any](trap uintptr, fd int32, items []T, arg uintptr) (int32, unix.Errno) {
	n, _, errno := unix.Syscall6(trap, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(items))), uintptr(len(items)), arg, 0, 0)
	return int32(n), errno
}

func (o *op) ready() bool {
	polls := [1]unix.PollFd{o.readiness()}
	n, _ := unix.Ppoll(polls[:], &unix.Timespec{}, nil)
	return n > 0
}

// stream reads or writes a descriptor that has no offset.
func (c *calls) stream(o *op) (int32, unix.Errno) {
	if o.isRead() {
		if !o.ready() {
			return 0, unix.EAGAIN
		}
		return invoke(unix.SYS_READV, o.fd, c.part(o, 0, o.size), 0)
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(o.fd), &stat); err != nil {
		return 0, errnoOf(err)
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFIFO:
		return c.fillPipe(o)
	case unix.S_IFSOCK:
		all := c.part(o, 0, o.size)
		c.header = unix.Msghdr{Iov: unsafe.SliceData(all), Iovlen: uint64(len(all))}
		n, _, errno := unix.Syscall(unix.SYS_SENDMSG, uintptr(o.fd), uintptr(unsafe.Pointer(&c.header)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
		return int32(n), errno
	}
	// A device may take each write as one message, so it is never cut.
	if !o.ready() {
		return 0, unix.EAGAIN
	}
	return invoke(unix.SYS_WRITEV, o.fd, c.part(o, 0, o.size), 0)
}

// fillPipe writes for as long as the pipe has room, as io_uring does.
func (c *calls) fillPipe(o *op) (done int32, errno unix.Errno) {
	for errno == 0 && done < o.size {
		if errno = unix.EAGAIN; o.ready() {
			var n int32
			if n, errno = invoke(unix.SYS_WRITEV, o.fd, c.part(o, done, pipeBuf), 0); errno == 0 {
				done += n
			}
		}
	}
	if done > 0 {
		return done, 0
	}
	return 0, errno
}

// part returns up to size bytes of an operation's buffers, after the first skip.
func (c *calls) part(o *op, skip, size int32) []unix.Iovec {
	whole := o.vectors
	if len(o.buf) > 0 {
		whole = []unix.Iovec{{Base: &o.buf[0], Len: uint64(len(o.buf))}}
	}
	c.window = c.window[:0]
	for _, v := range whole {
		if n := min(int32(v.Len)-skip, size); n > 0 {
			c.window = append(c.window, unix.Iovec{Base: (*byte)(unsafe.Add(unsafe.Pointer(v.Base), skip)), Len: uint64(n)})
			size -= n
		}
		skip = max(skip-int32(v.Len), 0)
	}
	return c.window
}

func (o *op) accept() (int32, unix.Errno) {
	// What does not listen may never be ready, and accept4 has the right error for it.
	if !o.ready() {
		if listens, _ := unix.GetsockoptInt(int(o.fd), unix.SOL_SOCKET, unix.SO_ACCEPTCONN); listens == 1 {
			return 0, unix.EAGAIN
		}
	}
	return invoke[byte](unix.SYS_ACCEPT4, o.fd, nil, unix.SOCK_CLOEXEC)
}

// connect has no flag for not waiting, so the socket is non-blocking for its duration.
func (o *op) connect() unix.Errno {
	flags, err := unix.FcntlInt(uintptr(o.fd), unix.F_GETFL, 0)
	if err == nil && flags&unix.O_NONBLOCK == 0 {
		_, err = unix.FcntlInt(uintptr(o.fd), unix.F_SETFL, flags|unix.O_NONBLOCK)
		defer func() { _, _ = unix.FcntlInt(uintptr(o.fd), unix.F_SETFL, flags) }() // it worked a moment ago
	}
	if err != nil {
		return errnoOf(err)
	}
	// A second call gives the outcome of the first.
	_, errno := invoke(unix.SYS_CONNECT, o.fd, o.buf, 0)
	if errno == unix.EALREADY {
		return unix.EINPROGRESS
	}
	return errno
}

func errnoOf(err error) unix.Errno {
	errno, _ := errors.AsType[unix.Errno](err)
	return errno
}
