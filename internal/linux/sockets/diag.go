package sockets

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Numbers from linux/inet_diag.h and linux/unix_diag.h.
const (
	inetRequestSize = 56
	inetReplySize   = 72
	inetAttrInfo    = 2

	unixRequestSize = 24
	unixReplySize   = 16
	unixAttrName    = 0
	unixAttrPeer    = 2
	unixAttrIcons   = 3
	unixAttrQueues  = 4
	unixShow        = 0x01 | 0x04 | 0x08 | 0x10 // name, peer, waiting clients, queues

	timeWait  = 6
	allStates = (1<<12 - 1) &^ (1 << timeWait)
)

var native = binary.NativeEndian

func listByDiag(pid int, protocol string) ([]Socket, error) {
	fd, err := openDiag(pid)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)

	var list []Socket
	for _, request := range requests(protocol) {
		err := dump(fd, request, func(reply []byte) {
			if s, ok := parseReply(protocol, reply); ok {
				list = append(list, s)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}

// openDiag opens a sock_diag socket inside the network namespace of pid.
func openDiag(pid int) (int, error) {
	open := func() (int, error) {
		return unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	}
	if InOurNamespace(pid) {
		return open()
	}
	var fd int
	done := make(chan error)
	go func() {
		done <- inNamespaceOf(pid, func() (err error) {
			fd, err = open()
			return err
		})
	}()
	err := <-done
	return fd, err
}

// InOurNamespace reports whether the task pid is known to share the caller's
// network namespace.
func InOurNamespace(pid int) bool {
	ours, err := os.Readlink("/proc/thread-self/ns/net")
	theirs, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
	return err == nil && ours == theirs
}

// inNamespaceOf runs do in the network namespace of pid. It needs a goroutine
// of its own: a thread that cannot return stays locked, and so dies with it.
func inNamespaceOf(pid int, do func() error) error {
	theirs, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return err
	}
	defer theirs.Close()
	ours, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	defer ours.Close()

	runtime.LockOSThread()
	if err := unix.Setns(int(theirs.Fd()), unix.CLONE_NEWNET); err != nil {
		runtime.UnlockOSThread()
		return err
	}
	err = do()
	if unix.Setns(int(ours.Fd()), unix.CLONE_NEWNET) == nil {
		runtime.UnlockOSThread()
	}
	return err
}

func requests(protocol string) [][]byte {
	if protocol == Unix {
		request := make([]byte, unixRequestSize)
		request[0] = unix.AF_UNIX
		native.PutUint32(request[4:], allStates)
		native.PutUint32(request[12:], unixShow)
		return [][]byte{request}
	}
	var all [][]byte
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		request := make([]byte, inetRequestSize)
		request[0], request[1] = family, unix.IPPROTO_UDP
		if protocol == TCP {
			request[1], request[2] = unix.IPPROTO_TCP, 1<<(inetAttrInfo-1)
		}
		native.PutUint32(request[4:], allStates)
		all = append(all, request)
	}
	return all
}

// dump sends one request and passes each reply to each, which must not keep it.
func dump(fd int, request []byte, each func([]byte)) error {
	header := make([]byte, unix.NLMSG_HDRLEN)
	native.PutUint32(header, uint32(len(header)+len(request)))
	native.PutUint16(header[4:], unix.SOCK_DIAG_BY_FAMILY)
	native.PutUint16(header[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	if _, err := unix.Write(fd, append(header, request...)); err != nil {
		return err
	}
	buf := make([]byte, 32<<10)
	for {
		n, err := unix.Read(fd, buf)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(buf[:n])
		if err != nil {
			return err
		}
		for _, m := range messages {
			if m.Header.Type != unix.NLMSG_DONE && m.Header.Type != unix.NLMSG_ERROR {
				each(m.Data)
				continue
			}
			if len(m.Data) >= 4 && native.Uint32(m.Data) != 0 {
				return unix.Errno(-int32(native.Uint32(m.Data)))
			}
			return nil
		}
	}
}

func parseReply(protocol string, reply []byte) (Socket, bool) {
	switch {
	case protocol == Unix && len(reply) >= unixReplySize:
		return parseUnixReply(reply), true
	case protocol != Unix && len(reply) >= inetReplySize:
		return parseInetReply(protocol, reply), true
	}
	return Socket{}, false
}

func parseInetReply(protocol string, reply []byte) Socket {
	endpoint := func(address, port []byte) netip.AddrPort {
		if reply[0] == unix.AF_INET {
			address = address[:4]
		}
		addr, _ := netip.AddrFromSlice(address)
		return netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(port))
	}
	s := Socket{
		Protocol: protocol,
		State:    State(reply[1]),
		Local:    endpoint(reply[8:24], reply[4:]),
		Remote:   endpoint(reply[24:40], reply[6:]),
		Unread:   native.Uint32(reply[56:]),
		Unsent:   native.Uint32(reply[60:]),
		Inode:    uint64(native.Uint32(reply[68:])),
		Detailed: true,
	}
	for kind, info := range attributes(reply[inetReplySize:]) {
		if kind == inetAttrInfo {
			s.readTraffic(info)
		}
	}
	return s
}

// readTraffic takes a struct tcp_info.
func (s *Socket) readTraffic(info []byte) {
	const lastSent, lastReceived, lastAcknowledged, dataSegmentsIn, dataSegmentsOut = 44, 52, 56, 152, 156
	if len(info) < dataSegmentsOut+4 {
		return
	}
	since := func(offset int) time.Duration { return time.Duration(native.Uint32(info[offset:])) * time.Millisecond }
	in, out := native.Uint32(info[dataSegmentsIn:]), native.Uint32(info[dataSegmentsOut:])
	s.SinceSent, s.SinceReceived = since(lastSent), since(lastReceived)
	s.SentLast = out > 0 && s.SinceSent <= s.SinceReceived
	s.ReceivedLast = in > 0 && !s.SentLast

	// When both fall in one tick, a reply would have carried the acknowledgement. Without a reply it
	// comes a moment later, and one that is later still answers a keepalive and says nothing.
	const longestDelayedACK = 500 * time.Millisecond
	switch lag := s.SinceReceived - since(lastAcknowledged); {
	case s.SinceSent != s.SinceReceived || in == 0:
		s.Unanswered = s.SentLast
	case lag > longestDelayedACK:
		s.Unanswered = out > in
	default:
		s.Unanswered = s.SentLast && lag > 0
	}
}

func parseUnixReply(reply []byte) Socket {
	s := Socket{Protocol: Unix, State: State(reply[2]), Inode: uint64(native.Uint32(reply[4:])), Detailed: true}
	for kind, value := range attributes(reply[unixReplySize:]) {
		switch {
		case kind == unixAttrName:
			s.Path = UnixPath(value)
		case kind == unixAttrPeer && len(value) >= 4:
			s.Peer = uint64(native.Uint32(value))
		case kind == unixAttrQueues && len(value) >= 8:
			s.Unread, s.Unsent = native.Uint32(value), native.Uint32(value[4:])
		case kind == unixAttrIcons:
			for ; len(value) >= 4; value = value[4:] {
				s.Waiting = append(s.Waiting, uint64(native.Uint32(value)))
			}
		}
	}
	return s
}

// UnixPath spells the sun_path of a unix address as /proc/net/unix does.
func UnixPath(raw []byte) string {
	if len(raw) > 0 && raw[0] == 0 {
		return string(bytes.ReplaceAll(raw, []byte{0}, []byte("@")))
	}
	return unix.ByteSliceToString(raw)
}

// attributes walks netlink's type-length-value records.
func attributes(b []byte) iter.Seq2[uint16, []byte] {
	return func(yield func(uint16, []byte) bool) {
		for len(b) >= unix.SizeofRtAttr {
			size := int(native.Uint16(b))
			if size < unix.SizeofRtAttr || size > len(b) || !yield(native.Uint16(b[2:]), b[unix.SizeofRtAttr:size]) {
				return
			}
			b = b[min((size+3)&^3, len(b)):]
		}
	}
}
