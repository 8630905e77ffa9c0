package uring

import (
	"errors"
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pipeBuf is the most that a writable pipe is sure to take without blocking.
const pipeBuf = 4096

// calls is the engine that makes ordinary syscalls. An operation on a socket or
// a pipe that would block is parked, so that it holds up no other.
type calls struct {
	ring   *Ring
	queued []int32
	parked []int32
	polls  []unix.PollFd
}

func newCalls(r *Ring) *calls {
	depth := len(r.ops)
	return &calls{
		ring:   r,
		queued: make([]int32, 0, depth),
		parked: make([]int32, 0, depth),
		polls:  make([]unix.PollFd, 0, depth),
	}
}

func (c *calls) start(id int32) { c.queued = append(c.queued, id) }

func (c *calls) cancel(id int32) {
	same := func(other int32) bool { return other == id }
	c.queued = slices.DeleteFunc(c.queued, same)
	c.parked = slices.DeleteFunc(c.parked, same)
	c.ring.finish(id, -int32(unix.ECANCELED))
}

func (c *calls) submit() error {
	// A write that ends can append a sync to the queue.
	for i := 0; i < len(c.queued); i++ {
		if id := c.queued[i]; !c.try(id) {
			c.parked = append(c.parked, id)
		}
	}
	c.queued = c.queued[:0]
	return nil
}

func (c *calls) collect() {
	_ = c.poll(0) // Wait meets the same error, and can report it
}

func (c *calls) wait(_ int, timeout time.Duration) error {
	if len(c.queued) > 0 {
		return c.submit()
	}
	return c.poll(timeout)
}

// poll retries the parked operations whose descriptors become ready in time.
func (c *calls) poll(timeout time.Duration) error {
	if len(c.parked) == 0 {
		return nil
	}
	// One entry a descriptor, since ppoll takes no more than RLIMIT_NOFILE.
	c.polls = c.polls[:0]
	for _, id := range c.parked {
		c.polls = append(c.polls, c.ring.ops[id].readiness())
	}
	slices.SortFunc(c.polls, comparePolls)
	c.polls = slices.Compact(c.polls)
	var limit *unix.Timespec
	if timeout >= 0 {
		limit = new(unix.NsecToTimespec(int64(timeout)))
	}
	if _, err := unix.Ppoll(c.polls, limit, nil); err != nil && !errors.Is(err, unix.EINTR) {
		return os.NewSyscallError("ppoll", err)
	}
	c.parked = slices.DeleteFunc(c.parked, func(id int32) bool {
		i, _ := slices.BinarySearchFunc(c.polls, c.ring.ops[id].readiness(), comparePolls)
		return c.polls[i].Revents != 0 && c.try(id)
	})
	return nil
}

func comparePolls(a, b unix.PollFd) int {
	if a.Fd != b.Fd {
		return int(a.Fd) - int(b.Fd)
	}
	return int(a.Events - b.Events)
}

func (o *op) readiness() unix.PollFd {
	if o.code == opRead || o.code == opRecv {
		return unix.PollFd{Fd: o.fd, Events: unix.POLLIN}
	}
	return unix.PollFd{Fd: o.fd, Events: unix.POLLOUT}
}

// try runs an operation, and reports false if it would block.
func (c *calls) try(id int32) bool {
	for {
		switch n, errno := c.ring.ops[id].call(); errno {
		case unix.EINTR:
		case unix.EAGAIN:
			return false
		case 0:
			c.ring.finish(id, n)
			return true
		default:
			c.ring.finish(id, -int32(errno))
			return true
		}
	}
}

func (o *op) call() (int32, unix.Errno) {
	switch o.code {
	case opRead:
		if n, errno := transfer(unix.SYS_PREAD64, o.fd, o.buf, uintptr(o.offset)); errno != unix.ESPIPE {
			return n, errno
		}
		return o.stream(unix.SYS_READ, o.buf)
	case opWrite:
		if n, errno := transfer(unix.SYS_PWRITE64, o.fd, o.buf, uintptr(o.offset)); errno != unix.ESPIPE {
			return n, errno
		}
		return o.stream(unix.SYS_WRITE, o.buf[:min(len(o.buf), pipeBuf)])
	case opFsync:
		return transfer(unix.SYS_FSYNC, o.fd, nil, 0)
	case opSend:
		return transfer(unix.SYS_SENDTO, o.fd, o.buf, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	case opRecv:
		return transfer(unix.SYS_RECVFROM, o.fd, o.buf, unix.MSG_DONTWAIT)
	}
	return 0, 0
}

// stream reads or writes a descriptor that has no offset, if it is ready.
func (o *op) stream(trap uintptr, buf []byte) (int32, unix.Errno) {
	polls := [1]unix.PollFd{o.readiness()}
	if n, _ := unix.Ppoll(polls[:], &unix.Timespec{}, nil); n <= 0 {
		return 0, unix.EAGAIN
	}
	return transfer(trap, o.fd, buf, 0)
}

// transfer makes a call of the shape (fd, buf, len, arg).
func transfer(trap uintptr, fd int32, buf []byte, arg uintptr) (int32, unix.Errno) {
	n, _, errno := unix.Syscall6(trap, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(buf))), uintptr(len(buf)), arg, 0, 0)
	return int32(n), errno
}

func (c *calls) close() error { return nil }
