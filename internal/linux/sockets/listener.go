package sockets

import (
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

// Listener returns the name of the process that serves an address in the network namespace of pid,
// or "" if that is on another machine or cannot be seen.
func Listener(pid int, protocol, address string) string {
	list, err := List(pid, protocol)
	if err != nil { // it has gone, and most processes share ringtoll's namespace
		list, _ = List(os.Getpid(), protocol)
	}
	end, _ := netip.ParseAddrPort(address)
	isLocal := end.Addr().IsLoopback() || slices.ContainsFunc(list, func(s Socket) bool { return s.Local.Addr() == end.Addr() })
	at := slices.IndexFunc(list, func(s Socket) bool {
		if protocol == Unix {
			return s.Path == address && s.State != Established
		}
		return isLocal && s.Remote.Port() == 0 && s.Local.Port() == end.Port() && (s.Local.Addr() == end.Addr() || s.Local.Addr().IsUnspecified())
	})
	if at < 0 {
		return ""
	}
	link := fmt.Sprintf("socket:[%d]", list[at].Inode)
	pids, _ := proc.Live.PIDs()
	// The oldest holder may be an init system that only hands the socket on.
	for _, holder := range slices.Backward(pids) {
		links, _ := proc.Live.Process(holder).Descriptors() // none for another user's
		if slices.Contains(slices.Collect(maps.Values(links)), link) {
			stat, _ := proc.Live.Process(holder).Stat()
			return stat.Name
		}
	}
	return ""
}
