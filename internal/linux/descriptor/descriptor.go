// Package descriptor names what a file descriptor refers to, in one spelling
// for every collector and command.
package descriptor

import (
	"net/netip"
	"strings"
)

// The kinds of Object.
const (
	File   = "file"
	Pipe   = "pipe"
	TCP    = "tcp"
	UDP    = "udp"
	Unix   = "unix"
	Socket = "socket" // of any other protocol
	Other  = "other"
)

// Object is what a descriptor refers to. Name is untrusted text, such as
//
//	file    /var/log/app.log
//	pipe    pipe:[123], or the path of a FIFO
//	tcp     127.0.0.1:6379->127.0.0.1:4000, local end first; 0.0.0.0:80 with no remote end
//	udp     the same
//	unix    /run/app.sock or @abstract, whichever end has an address
//	socket  netlink:[123]
//	other   eventfd, epoll, timerfd, inotify
//
// A TCP, UDP or unix socket whose address is unknown is named socket:[123].
type Object struct{ Kind, Name string }

// Endpoints names a socket of kind TCP or UDP. A remote end that is invalid or
// has port 0 is left out, and an IPv4-mapped address is spelled as IPv4.
func Endpoints(kind string, local, remote netip.AddrPort) Object {
	if !remote.IsValid() || remote.Port() == 0 {
		return Object{kind, spell(local)}
	}
	return Object{kind, spell(local) + "->" + spell(remote)}
}

func spell(end netip.AddrPort) string {
	if !end.IsValid() {
		return "*"
	}
	return netip.AddrPortFrom(end.Addr().Unmap(), end.Port()).String()
}

// FromLink names a descriptor by the text of its /proc/PID/fd link alone, so a
// FIFO passes for a file and every socket has kind Socket.
func FromLink(text string) Object {
	switch {
	case strings.HasPrefix(text, "/"):
		return Object{File, text}
	case strings.HasPrefix(text, "pipe:["):
		return Object{Pipe, text}
	case strings.HasPrefix(text, "socket:["):
		return Object{Socket, text}
	case text == "anon_inode:[eventpoll]":
		return Object{Other, "epoll"}
	}
	if name, ok := strings.CutPrefix(text, "anon_inode:"); ok {
		text = strings.Trim(name, "[]")
	}
	return Object{Other, text}
}
