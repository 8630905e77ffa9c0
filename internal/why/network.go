package why

import (
	"iter"
	"net/netip"
	"strconv"
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/linux/sockets"
)

type networkKey struct{ namespace, protocol string }

// network indexes the sockets of one protocol in one namespace.
type network struct {
	byInode map[uint64]*sockets.Socket
	byEnds  map[[2]netip.AddrPort]*sockets.Socket
	// servers are the TCP listeners and the unconnected UDP sockets.
	servers map[netip.AddrPort]*sockets.Socket
	// listeners are those of unix sockets, by path, and queuedAt gives one by a waiting client's inode.
	listeners map[string]*sockets.Socket
	queuedAt  map[uint64]*sockets.Socket
}

func indexSockets(list []sockets.Socket) *network {
	n := &network{
		byInode: make(map[uint64]*sockets.Socket, len(list)), byEnds: map[[2]netip.AddrPort]*sockets.Socket{},
		servers: map[netip.AddrPort]*sockets.Socket{}, listeners: map[string]*sockets.Socket{},
		queuedAt: map[uint64]*sockets.Socket{},
	}
	for i := range list {
		s := &list[i]
		n.byInode[s.Inode] = s
		switch {
		case s.Protocol == sockets.Unix && s.State == sockets.Listen:
			n.listeners[s.Path] = s
			for _, client := range s.Waiting {
				n.queuedAt[client] = s
			}
		case s.Protocol == sockets.Unix:
		case s.Remote.Port() == 0:
			n.servers[s.Local] = s
		default:
			n.byEnds[endsOf(s)] = s
		}
	}
	delete(n.byInode, 0)
	return n
}

func endsOf(s *sockets.Socket) [2]netip.AddrPort { return [2]netip.AddrPort{s.Local, s.Remote} }

// serverAt returns the socket that serves an address of this namespace.
func (n *network) serverAt(address netip.AddrPort) *sockets.Socket {
	for _, addr := range []netip.Addr{address.Addr(), netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		if s := n.servers[netip.AddrPortFrom(addr, address.Port())]; s != nil {
			return s
		}
	}
	return nil
}

func (q *investigation) namespaceOf(pid int) string {
	namespace, ok := q.host.namespaceOf[pid]
	if !ok {
		namespace = q.fs.Process(pid).Namespace("net")
		q.host.namespaceOf[pid] = namespace
	}
	return namespace
}

func (q *investigation) networkOf(pid int, protocol string) *network {
	key := networkKey{q.namespaceOf(pid), protocol}
	if q.host.networks[key] == nil {
		list, err := sockets.List(pid, protocol)
		if err != nil {
			q.note("Sockets are shown by number: %v.", err)
		}
		q.host.networks[key] = indexSockets(list)
	}
	return q.host.networks[key]
}

// networks yields the namespace of p, and then the others for as long as the caller asks.
func (q *investigation) networks(p *process, protocol string) iter.Seq[*network] {
	return func(yield func(*network) bool) {
		if !yield(q.networkOf(p.live, protocol)) {
			return
		}
		for _, pid := range q.residents() {
			if q.namespaceOf(pid) == q.namespaceOf(p.live) {
				continue
			}
			_, listed := q.host.networks[networkKey{q.namespaceOf(pid), protocol}]
			if !listed && q.outOfTime("not every network namespace was searched for peers") || !yield(q.networkOf(pid, protocol)) {
				return
			}
		}
	}
}

func (q *investigation) residents() []int {
	if q.host.residents == nil {
		q.host.residents = []int{}
		seen := map[string]bool{"": true}
		for _, pid := range q.everyPID() {
			if namespace := q.namespaceOf(pid); !seen[namespace] {
				seen[namespace] = true
				q.host.residents = append(q.host.residents, pid)
			}
		}
	}
	return q.host.residents
}

// connection is a socket with what is known of its other end.
type connection struct {
	*sockets.Socket
	// peer is the other end, if that is on this host.
	peer *sockets.Socket
	// server stands in for a peer that nobody has accepted, or that is not connected to us.
	server *sockets.Socket
	// accepted is set for the server's side of a connection.
	accepted bool
}

// connectionOf looks in other namespaces too, since a socket stays in the one that made it.
func (q *investigation) connectionOf(p *process, protocol string, inode uint64) (connection, bool) {
	for n := range q.networks(p, protocol) {
		if s := n.byInode[inode]; s != nil {
			if protocol == sockets.Unix {
				return q.unixConnection(p, s), true
			}
			return q.inetConnection(p, n, s), true
		}
	}
	return connection{}, false
}

func (q *investigation) inetConnection(p *process, home *network, s *sockets.Socket) connection {
	c := connection{Socket: s}
	if s.Remote.Port() == 0 {
		return c
	}
	c.accepted = home.serverAt(s.Local) != nil
	reversed := [2]netip.AddrPort{s.Remote, s.Local}
	there := home
	if s.Remote.Addr().IsLoopback() || s.Remote.Addr() == s.Local.Addr() {
		c.peer = home.byEnds[reversed]
	} else {
		for there = range q.networks(p, s.Protocol) {
			if c.peer = there.byEnds[reversed]; c.peer != nil {
				break
			}
		}
		if c.peer == nil {
			return c
		}
	}
	if isQueued(c.peer) || c.peer == nil && (s.State == sockets.SynSent || s.Protocol == sockets.UDP) {
		c.server = there.serverAt(s.Remote)
	}
	return c
}

func (q *investigation) unixConnection(p *process, s *sockets.Socket) connection {
	c := connection{Socket: s, accepted: s.Path != "" && s.State == sockets.Established}
	if !s.Detailed {
		q.note("The peers of unix sockets in another network namespace are hidden; sudo would show them.")
	}
	if s.State != sockets.Established || !s.Detailed {
		return c
	}
	for n := range q.networks(p, sockets.Unix) {
		if c.peer, c.server = n.byInode[s.Peer], n.queuedAt[s.Inode]; c.peer != nil || c.server != nil {
			break
		}
	}
	return c
}

func socketLink(inode uint64) string { return "socket:[" + strconv.FormatUint(inode, 10) + "]" }

// farHolders returns the processes at the other end.
func (q *investigation) farHolders(c connection) []Holder {
	for _, far := range []*sockets.Socket{c.server, c.peer} {
		if far != nil && far.Inode != 0 {
			return q.holders(socketLink(far.Inode), nil)
		}
	}
	return nil
}

func (c connection) name() string {
	if c.Protocol != sockets.Unix {
		return descriptor.Endpoints(c.Protocol, c.Local, c.Remote).Name
	}
	for _, s := range []*sockets.Socket{c.Socket, c.peer, c.server} {
		if s != nil && s.Path != "" {
			return s.Path
		}
	}
	return socketLink(c.Inode)
}

func (c connection) unaccepted() bool { return c.server != nil && c.server.State == sockets.Listen }

// neglected reports whether the other end has yet to take what this one sent.
func (c connection) neglected() bool {
	return c.unaccepted() || c.State == sockets.SynSent || c.peer != nil && c.peer.Unread > 0
}

// overdueAfter is how long a request goes without a reply before that is worth a verdict.
const overdueAfter = 2 * time.Second

// overdue reports whether a client has heard nothing since it last sent, long ago.
func (c connection) overdue() bool {
	return c.Socket != nil && !c.accepted && c.State == sockets.Established && c.Unanswered && c.SinceSent >= overdueAfter
}

// owesReply reports whether a server has sent nothing since it last read, long ago.
func (c connection) owesReply() bool {
	return c.Socket != nil && c.accepted && c.State == sockets.Established && c.ReceivedLast && c.SinceReceived >= overdueAfter
}

func (c connection) summary() *Socket {
	s := &Socket{State: c.State.String(), Unread: c.Unread, Unsent: c.Unsent, Unaccepted: c.unaccepted()}
	if c.State == sockets.Listen {
		s.Unsent = 0 // the kernel puts the backlog's limit there
	}
	if c.State == sockets.Established {
		s.SilentNS = int64(c.SinceReceived)
	}
	if c.Local.IsValid() {
		s.Local = c.Local.String()
	}
	if c.Remote.Port() != 0 {
		s.Remote = c.Remote.String()
	}
	if c.peer != nil {
		s.PeerUnread = &c.peer.Unread
	}
	return s
}
