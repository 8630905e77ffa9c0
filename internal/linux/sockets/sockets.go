// Package sockets lists the sockets of a process's network namespace without
// touching the process.
//
// The kernel's sock_diag interface is asked first: it is the faster source and
// the only one that names a unix socket's peer. It answers for the namespace of
// whoever asks, and entering another one takes CAP_SYS_ADMIN, so without that
// the tables under /proc/PID/net serve instead.
//
// pidfd_getfd would be cheaper still, but receiving a socket re-tags it with the
// receiver's net_cls and net_prio cgroups and delays its close.
package sockets

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// The protocols that List knows.
const (
	TCP  = "tcp"
	UDP  = "udp"
	Unix = "unix"
)

// State is a TCP state. UDP and unix sockets borrow Established, Closed
// (meaning unconnected) and Listen.
type State uint8

// The kernel's numbers for the states that callers tell apart.
const (
	Established State = 1
	SynSent     State = 2
	Closed      State = 7
	CloseWait   State = 8
	Listen      State = 10
)

var stateNames = []string{
	1: "ESTABLISHED", "SYN-SENT", "SYN-RECV", "FIN-WAIT-1", "FIN-WAIT-2", "TIME-WAIT",
	"UNCONNECTED", "CLOSE-WAIT", "LAST-ACK", "LISTEN", "CLOSING",
}

func (s State) String() string {
	if s > 0 && int(s) < len(stateNames) {
		return stateNames[s]
	}
	return "STATE-" + strconv.Itoa(int(s))
}

// Socket is one row of a socket table.
type Socket struct {
	Protocol string
	// Inode is 0 for a connection that no process has accepted yet, or that its
	// process has closed.
	Inode uint64
	State State
	// Local and Remote are set for TCP and UDP. IPv4 is never in mapped form.
	Local, Remote netip.AddrPort
	// Unread and Unsent are queued bytes. For a listener they are the
	// connections not yet accepted and, where known, the backlog's limit.
	Unread, Unsent uint32

	// The rest is known only when Detailed is set, but for Path.
	Detailed bool
	// SinceSent and SinceReceived are the times since a TCP socket last carried data.
	SinceSent, SinceReceived time.Duration
	// SentLast is set when a TCP socket's latest data went out rather than came in.
	SentLast bool
	// Unanswered is SentLast without the cases where a reply came too quickly for the kernel's clock to tell.
	Unanswered bool
	// ReceivedLast is SentLast's opposite. Neither is set before any data has passed.
	ReceivedLast bool
	// Path is a unix socket's own address; an abstract one starts with "@".
	Path string
	// Peer is the inode of a unix socket's other end.
	Peer uint64
	// Waiting holds the inodes of the clients that a unix listener has not accepted.
	Waiting []uint64
}

// List returns the sockets of one protocol in the network namespace of the
// task pid, leaving out those in TIME-WAIT.
func List(pid int, protocol string) ([]Socket, error) {
	if list, err := listByDiag(pid, protocol); err == nil {
		return list, nil
	}
	list, err := listByProc(fmt.Sprintf("/proc/%d/net", pid), protocol)
	if err != nil {
		return nil, fmt.Errorf("list %s sockets of pid %d: %w", protocol, pid, err)
	}
	return list, nil
}

// Protocol names the protocol of the socket behind a /proc/PID/fd link: TCP,
// UDP, Unix, another in lower case such as "netlink", or "" if it is gone.
func Protocol(link string) string {
	var buf [32]byte
	n, err := unix.Getxattr(link, "system.sockprotoname", buf[:])
	if err != nil {
		return ""
	}
	name := strings.ToLower(strings.TrimRight(string(buf[:n]), "\x00"))
	switch {
	case strings.HasPrefix(name, Unix):
		return Unix
	case strings.HasPrefix(name, "mptcp"): // Go's listeners; the TCP table has their subflows
		return TCP
	}
	return strings.TrimSuffix(name, "v6")
}

// Inode extracts the number from a link text such as "socket:[123]".
func Inode(linkText string) (uint64, bool) {
	digits, ok := strings.CutPrefix(linkText, "socket:[")
	inode, err := strconv.ParseUint(strings.TrimSuffix(digits, "]"), 10, 64)
	return inode, ok && err == nil
}
