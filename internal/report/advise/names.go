package advise

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// ShortFunction drops the directories from a Go function's import path.
func ShortFunction(function string) string {
	end := strings.IndexAny(function, "([< :")
	if end < 0 {
		end = len(function)
	}
	return function[strings.LastIndexByte(function[:end], '/')+1:]
}

// Where names a place with its nearest callers among the user's own functions, since the line that
// runs is often a small helper's: "now app.c:17 < rebuild < janitor". It is "" for no place.
func Where(p profile.Place) string {
	const mostCallers = 2
	chain := []string{lineName(p)}
	at := slices.IndexFunc(p.Stack, func(f profile.Frame) bool { return f.Function == p.Function })
	last := p.Function
	for _, f := range p.Stack[at+1:] {
		isEntry := f.Function == "main" || f.Function == "main.main" || f.Function == "<module>" || f.Function == "_start"
		if at >= 0 && len(chain) <= mostCallers && f.Origin == profile.OriginOwn && f.Function != last && !isEntry && !isOffset(f.Function) {
			chain, last = append(chain, ShortFunction(f.Function)), f.Function
		}
	}
	if p.Through != "" {
		return strings.Join(chain, " < ") + ", through " + p.Through
	}
	return strings.Join(chain, " < ")
}

func lineName(p profile.Place) string {
	if p.File == "" {
		return ShortFunction(p.Function)
	}
	return fmt.Sprintf("%s %s:%d", ShortFunction(p.Function), path.Base(p.File), p.Line)
}

func isOffset(function string) bool { return strings.Contains(function, "+0x") }

// after puts a word before a name, unless there is no name.
func after(word, name string) string {
	if name == "" {
		return ""
	}
	return word + name
}

// PeerName adds the process that listens at a peer's address, if that is known.
func PeerName(peer *profile.Peer) string {
	if peer.Process == "" {
		return peer.Address
	}
	return peer.Address + " (" + peer.Process + ")"
}

// ObjectName says what an object is in words that a person knows. All the connections to one peer
// get one name, and so do those of one listener. It is "" where nothing useful can be said.
func ObjectName(p *profile.Profile, o profile.Object) string {
	rest, isMany := strings.CutSuffix(o.Name, profile.Other)
	switch o.Kind {
	case profile.ObjectFutex:
		return ""
	case descriptor.TCP, descriptor.UDP:
		return socketName(p, o)
	case profile.ObjectPeer:
		if isMany {
			return "many peers"
		}
		return addressName(p, o.Name)
	case descriptor.Unix:
		if isMany {
			return "many unix sockets"
		}
		if strings.HasPrefix(o.Name, "socket:[") {
			return "an unnamed unix socket"
		}
		return "unix socket " + addressName(p, o.Name)
	case descriptor.Pipe:
		if isMany {
			return "many pipes"
		}
		if strings.HasPrefix(o.Name, "pipe:[") {
			return "a pipe"
		}
	case descriptor.File, profile.ObjectPath:
		if isMany {
			return "many " + o.Kind + "s" + after(" under ", rest)
		}
	}
	if isMany {
		return "many descriptors"
	}
	return o.Name
}

func addressName(p *profile.Profile, address string) string {
	if peer := peerAt(p, address); peer != nil {
		return PeerName(peer)
	}
	return address
}

func peerAt(p *profile.Profile, address string) *profile.Peer {
	if at := slices.IndexFunc(p.Peers, func(peer profile.Peer) bool { return peer.Address == address }); at >= 0 {
		return &p.Peers[at]
	}
	return nil
}

func socketName(p *profile.Profile, o profile.Object) string {
	protocol := strings.ToUpper(o.Kind)
	local, remote, connected := strings.Cut(o.Name, "->")
	switch {
	case o.Name == profile.Other:
		return "many " + protocol + " sockets"
	case strings.HasPrefix(o.Name, "socket:["):
		return "a " + protocol + " socket"
	case !connected:
		return "the " + protocol + " socket at " + local
	case o.Kind == descriptor.UDP && remote != profile.Other:
		return "UDP to " + addressName(p, remote)
	case peerAt(p, remote) != nil, local == profile.Other, isEphemeral(local) && !isEphemeral(remote) && remote != profile.Other:
		return "connections to " + addressName(p, remote)
	case p.Peers != nil, remote == profile.Other, isEphemeral(remote) && !isEphemeral(local):
		return "clients of " + local
	}
	return "the connection from " + local + " to " + remote
}

// isEphemeral reports whether an address has a port of the kind that Linux picks for a client by default.
func isEphemeral(address string) bool {
	const firstEphemeralPort = 32768
	parsed, err := netip.ParseAddrPort(address)
	return err == nil && parsed.Port() >= firstEphemeralPort
}

var reasonNames = map[string]string{
	profile.ReasonGarbage: "garbage collection", profile.ReasonQuota: "the CPU quota", profile.ReasonFork: "a fork",
	profile.ReasonLock: "a lock", profile.ReasonReply: "a reply", profile.ReasonChild: "a child process",
	profile.ReasonDisk: "the disk", profile.ReasonSleep: "a sleep", profile.ReasonGIL: "the GIL", profile.ReasonBuffer: "a full buffer",
}

// ReasonName turns the reason of a site or a stall into what follows "held up by".
func ReasonName(reason string) string { return cmp.Or(reasonNames[reason], reason) }

// WakerName says what ended a wait: "thread janitor at janitor app.c:29", or "a timer".
func WakerName(w *profile.Waker) string {
	switch {
	case w.By == profile.ByTimer:
		return "a timer"
	case w.By != profile.ByThread:
		return "an interrupt"
	case w.Thread == profile.Other || w.Thread == "":
		return "other threads"
	}
	return "thread " + w.Thread + after(" at ", lineName(w.Place))
}
