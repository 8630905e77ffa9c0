package sockets

import (
	"net/netip"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

// A Connection is an established TCP socket, or a unix one that was made through a listener.
type Connection struct {
	Socket
	// Accepted is set for the server's end.
	Accepted bool
}

// Connections finds them by inode. It lists each network namespace once, when it is first asked about.
type Connections map[string]map[uint64]Connection

// Find takes the text of one of a task's links in /proc/PID/fd.
func (all Connections) Find(tid int, linkText string) (Connection, bool) {
	inode, isSocket := Inode(linkText)
	if !isSocket {
		return Connection{}, false
	}
	namespace := proc.Live.Process(tid).Namespace("net")
	if all[namespace] == nil {
		all[namespace] = listConnections(tid)
	}
	found, ok := all[namespace][inode]
	return found, ok
}

func listConnections(tid int) map[uint64]Connection {
	found := map[uint64]Connection{}
	tcp, _ := List(tid, TCP) // none if the task has gone
	listening := map[netip.AddrPort]bool{}
	for _, s := range tcp {
		listening[s.Local] = listening[s.Local] || s.State == Listen
	}
	for _, s := range tcp {
		if s.State == Established {
			onAny := func(address netip.Addr) bool { return listening[netip.AddrPortFrom(address, s.Local.Port())] }
			found[s.Inode] = Connection{s, listening[s.Local] || onAny(netip.IPv4Unspecified()) || onAny(netip.IPv6Unspecified())}
		}
	}

	local, _ := List(tid, Unix) // as above
	nameless := map[uint64]bool{}
	for _, s := range local {
		nameless[s.Inode] = s.Path == ""
	}
	for _, s := range local {
		if isPair := s.Path == "" && s.Peer != 0 && nameless[s.Peer]; s.State == Established && s.Detailed && !isPair {
			found[s.Inode] = Connection{s, s.Path != ""}
		}
	}
	delete(found, 0)
	return found
}
