package datagram

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An mmsghdr is one entry of sendmmsg or recvmmsg.
type mmsghdr struct {
	unix.Msghdr
	size uint32
}

// A segmentControl is the control message that has the kernel cut one entry into datagrams.
type segmentControl struct {
	unix.Cmsghdr
	size uint16
}

// transfer makes one call that does not wait, and returns the number of entries done.
// With many set it is sendmmsg or recvmmsg, and otherwise takes the first entry alone.
func transfer(one, many, fd uintptr, entries []mmsghdr) (int, unix.Errno) {
	for {
		var n uintptr
		var errno unix.Errno
		if many != 0 && len(entries) > 1 {
			n, _, errno = unix.Syscall6(many, fd, uintptr(unsafe.Pointer(&entries[0])), uintptr(len(entries)), unix.MSG_DONTWAIT, 0, 0)
		} else {
			n, _, errno = unix.Syscall(one, fd, uintptr(unsafe.Pointer(&entries[0])), unix.MSG_DONTWAIT)
			entries[0].size, n = uint32(n), 1
		}
		if errno == 0 {
			return int(n), 0
		}
		if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// coalescedSize returns the size of the datagrams that the kernel has joined, or 0.
func coalescedSize(control []byte) int {
	for len(control) >= unix.SizeofCmsghdr {
		header := (*unix.Cmsghdr)(unsafe.Pointer(&control[0]))
		size := int(header.Len) - unix.SizeofCmsghdr
		if size < 0 || size > len(control)-unix.SizeofCmsghdr {
			break
		}
		if header.Level == unix.SOL_UDP && header.Type == unix.UDP_GRO && size >= 4 {
			return int(binary.NativeEndian.Uint32(control[unix.SizeofCmsghdr:]))
		}
		control = control[min(unix.CmsgSpace(size), len(control)):]
	}
	return 0
}
