package datagram

import (
	"slices"

	"golang.org/x/sys/unix"
)

// RefuseSegments makes each entry with segments fail as the kernel would have it.
func (c *Conn) RefuseSegments(errno unix.Errno) {
	c.sender.transfer = func(one, many, fd uintptr, entries []mmsghdr) (int, unix.Errno) {
		switch i := slices.IndexFunc(entries, func(e mmsghdr) bool { return e.Control != nil }); {
		case i == 0:
			return 0, errno
		case i > 0:
			entries = entries[:i]
		}
		return transfer(one, many, fd, entries)
	}
}
