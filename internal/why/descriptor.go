package why

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/linux/sockets"
)

type direction bool

const (
	reading direction = false
	writing direction = true
)

// end is a descriptor with its other end resolved.
type end struct {
	Member
	direction  direction
	connection connection // zero unless it is a listed socket
	// amongPipes is set for a member of a set that holds nothing but pipes.
	amongPipes bool
}

func (q *investigation) resolve(p *process, fd int, way direction) end {
	link, ok := q.descriptors(p.table)[fd]
	if !ok {
		link = fmt.Sprintf("descriptor %d (closed since)", fd)
	}
	object := descriptor.FromLink(link)
	e := end{Member: Member{FD: fd, Kind: object.Kind, Name: object.Name}, direction: way}
	if inode, ok := sockets.Inode(link); ok {
		q.resolveSocket(p, &e, inode)
	} else if object.Kind != descriptor.Other {
		if id, fileType, err := proc.Identify(p.dir.Link(fd)); err == nil && fileType == unix.S_IFIFO {
			e.Kind = descriptor.Pipe
			e.Holders = q.holders(link, func(o opening) bool { return q.isFarEnd(o, id, way) })
		}
	}
	return e
}

func (q *investigation) isFarEnd(o opening, pipe proc.FileID, way direction) bool {
	dir := q.dirOf(o.pid)
	if info, _ := dir.FDInfo(o.fd); way == reading && !info.Writable || way == writing && !info.Readable {
		return false
	}
	id, _, _ := proc.Identify(dir.Link(o.fd))
	return id == pipe
}

func (q *investigation) resolveSocket(p *process, e *end, inode uint64) {
	protocol := q.protocolOf(p, e.FD, inode)
	if protocol != sockets.TCP && protocol != sockets.UDP && protocol != sockets.Unix {
		e.Name = strings.TrimSpace(protocol + " " + e.Name)
		return
	}
	e.Kind = protocol
	if c, ok := q.connectionOf(p, protocol, inode); ok {
		e.connection, e.Name, e.Socket, e.Holders = c, c.name(), c.summary(), q.farHolders(c)
	}
}

// protocolOf saves a syscall for each socket whose table has been read already.
func (q *investigation) protocolOf(p *process, fd int, inode uint64) string {
	for _, protocol := range []string{sockets.TCP, sockets.Unix, sockets.UDP} {
		if n := q.host.networks[networkKey{q.namespaceOf(p.live), protocol}]; n != nil && n.byInode[inode] != nil {
			return protocol
		}
	}
	return sockets.Protocol(p.dir.Link(fd))
}

// label names a descriptor within a sentence.
func (m Member) label() string {
	switch {
	case m.Kind == descriptor.TCP || m.Kind == descriptor.UDP:
		return strings.ToUpper(m.Kind) + " " + m.Name
	case m.Kind == descriptor.Unix && strings.HasPrefix(m.Name, "socket:"):
		return "unix " + m.Name
	case m.Kind == descriptor.Unix:
		return "unix socket " + m.Name
	case m.Kind == descriptor.Pipe && strings.HasPrefix(m.Name, "/"):
		return "FIFO " + m.Name
	}
	return m.Name
}

func (q *investigation) onDescriptor(p *process, fd int, way direction) Wait {
	return q.onEnd(p, q.resolve(p, fd, way))
}

func (q *investigation) onEnd(p *process, e end) Wait {
	wait := Wait{Kind: e.Kind, Object: e.Name, Holders: e.Holders, Socket: e.Socket, state: Blocked, urgency: pressing}
	// Datagrams get lost, and a search that was cut short may have missed a holder.
	if len(e.Holders) > 0 && e.Kind != descriptor.UDP && !q.host.cutShort {
		wait.enders = onlyHolders
	}
	c, label := e.connection, e.label()
	switch {
	case c.Socket != nil && c.State == sockets.Listen:
		wait.Text, wait.state = "waits for a connection on "+label, Idle
	case c.Socket != nil && c.State == sockets.SynSent:
		wait.Text, wait.link = "waits for an answer to its attempt to connect "+label, ", to the full queue of"
		wait.Timed, wait.enders = true, anyone
	case e.direction == writing:
		wait.Text, wait.link = "waits for room to write to "+label, ", to be read by"
	case e.Kind == descriptor.Pipe:
		wait.Text, wait.link, wait.urgency = "waits to read from "+label, ", to be written by", patient
	case e.Kind == descriptor.Other || e.Kind == descriptor.Socket:
		wait.Text, wait.state = "waits for an event on "+label, Idle
	case e.Kind == descriptor.File && strings.HasPrefix(e.Name, "/dev/"):
		wait.Text, wait.state = "waits for input on "+label, Idle
	case e.Kind == descriptor.File || c.Socket == nil:
		wait.Text = "waits to read from " + label
	case c.State == sockets.Closed:
		wait.Text, wait.state = "waits for a datagram on "+label, Idle
	case c.accepted && !c.neglected():
		wait.Text, wait.link, wait.state = "waits for a request on "+label, " from", Idle
	default:
		wait.Text, wait.link = "waits for data on "+label, " from"
		if !c.neglected() && !c.SentLast {
			wait.urgency = patient
		}
	}
	if c.unaccepted() && c.State != sockets.SynSent {
		wait.link = ", not yet accepted by"
	}
	if e.direction == reading && c.overdue() {
		wait.unanswered = c.SinceSent
	} else if heldOnlyBy(e.Holders, p.pid) && e.direction == reading && len(p.threads) > 1 {
		wait.state = Idle // how threads hand each other work
	}
	return wait
}

func heldOnlyBy(holders []Holder, pid int) bool { return len(holders) == 1 && holders[0].PID == pid }

// onSplice decides which of its two descriptors holds a transfer up.
func (q *investigation) onSplice(t *Thread, from, to int) Wait {
	out := q.resolve(t.files, to, writing)
	if containsAny(t.dir(q.fs).WaitPoint(), "writ", "space") || out.Socket != nil && out.Socket.Unsent > 0 {
		return q.onEnd(t.files, out)
	}
	return q.onDescriptor(t.files, from, reading)
}

// onConnect needs the call's address for a unix socket, which is in no table until it connects.
func (q *investigation) onConnect(p *process, fd int, address, size uint64) Wait {
	const familySize = 2
	e := q.resolve(p, fd, writing)
	if e.Kind != descriptor.Unix {
		return q.onEnd(p, e)
	}
	if size > familySize && size <= unix.SizeofSockaddrUnix {
		if raw := p.image.bytes(address+familySize, int(size)-familySize); raw != nil {
			e.Name = sockets.UnixPath(raw)
		}
	}
	wait := Wait{
		Kind: e.Kind, Object: e.Name, Text: "waits to connect to " + e.label(),
		link: ", in the full queue of", state: Blocked, urgency: pressing,
	}
	for n := range q.networks(p, sockets.Unix) {
		if listener := n.listeners[e.Name]; listener != nil {
			wait.Socket, wait.Holders = connection{Socket: listener}.summary(), q.holders(socketLink(listener.Inode), nil)
			break
		}
	}
	return wait
}
