package uring

import (
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// calls is the engine that makes ordinary syscalls. An operation on a socket or
// a pipe that would block is parked, so that it holds up no other.
type calls struct {
	ring   *Ring
	queued []int32
	parked []int32
	polls  []unix.PollFd
	window []unix.Iovec // the part of an operation's buffers that one call is given
	header unix.Msghdr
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
	c.ring.returned(id, cancelled)
}

func (c *calls) submit() error {
	// An operation that ends can append another to the queue.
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
	if len(c.parked) == 0 && timeout == 0 {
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
	if o.isRead() || o.code == opRecv || o.code == opAccept {
		return unix.PollFd{Fd: o.fd, Events: unix.POLLIN}
	}
	return unix.PollFd{Fd: o.fd, Events: unix.POLLOUT}
}

// try runs an operation, and reports false if it would block.
func (c *calls) try(id int32) bool {
	for o := &c.ring.ops[id]; ; {
		switch n, errno := c.call(o); {
		case errno == 0:
			c.ring.returned(id, n)
			return true
		case errno == unix.EINTR && o.code != opClose:
		case errno == unix.EINPROGRESS, errno == unix.EAGAIN && o.code != opOpen && o.code != opConnect:
			return false
		default:
			c.ring.returned(id, -int32(errno))
			return true
		}
	}
}

func (c *calls) close() error { return nil }
