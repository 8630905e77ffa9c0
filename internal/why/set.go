package why

import (
	"cmp"
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/linux/sockets"
)

// largestSet bounds what a poll or select call can make us read.
const largestSet = 1 << 16

// pollSet reads an array of struct pollfd. It returns nil if that cannot be read.
func (m *image) pollSet(address, count uint64) []proc.Watch {
	data := m.bytes(address, 8*int(min(count, largestSet)))
	if data == nil && count > 0 {
		return nil
	}
	set := []proc.Watch{}
	for entry := range slices.Chunk(data, 8) {
		if fd := int32(binary.LittleEndian.Uint32(entry)); fd >= 0 {
			set = append(set, proc.Watch{FD: int(fd), Events: uint32(binary.LittleEndian.Uint16(entry[4:]))})
		}
	}
	return set
}

// selectSet reads select's bitmaps. It returns nil if they cannot be read.
func (m *image) selectSet(count, readable, writable uint64) []proc.Watch {
	size := int(min(uint32(count), largestSet))
	set := []proc.Watch{}
	for _, bitmap := range []struct {
		address uint64
		events  uint32
	}{{readable, unix.POLLIN}, {writable, unix.POLLOUT}} {
		if bitmap.address == 0 || size == 0 {
			continue
		}
		bits := m.bytes(bitmap.address, (size+7)/8)
		if bits == nil {
			return nil
		}
		for fd := range size {
			if bits[fd/8]>>(fd%8)&1 != 0 {
				set = append(set, proc.Watch{FD: fd, Events: bitmap.events})
			}
		}
	}
	return set
}

func (q *investigation) onEpoll(p *process, fd int) Wait {
	wait, ok := p.epollSets[fd]
	if !ok {
		info, err := p.dir.FDInfo(fd)
		if err == nil && info.Watched == nil {
			info.Watched = []proc.Watch{}
		}
		wait = q.onSet(p, kindEpoll, info.Watched)
		p.epollSets[fd] = wait
	}
	return wait
}

// onSet describes a wait for any of several descriptors; set is nil if it is unknown. Such a
// thread is idle, unless one member shows that it is owed something.
func (q *investigation) onSet(p *process, kind string, set []proc.Watch) Wait {
	if set == nil {
		return Wait{Kind: kind, Text: "waits for events", state: Idle}
	}
	if len(set) == 0 && kind == kindPoll {
		return Wait{Kind: kindSleep, Text: "is asleep", state: Sleeping}
	}
	ends := q.resolveSet(p, set)
	wait := Wait{Text: "waits for events on " + units.Plural(len(set), "descriptor"), state: Idle}
	// Goroutines tell which of Go's sockets are awaited.
	if !p.goroutinesWhole && (len(ends) == 1 || len(ends) > 1 && ends[0].concern(p) > unconcerned) {
		wait = q.onEnd(p, ends[0])
		if len(ends) > 1 {
			wait.enders = anyone
			if concern := ends[0].concern(p); wait.state == Blocked && concern == overdue {
				wait.urgency = patient // it may be a long poll, or a stream that gets no replies
			} else if wait.state == Blocked && concern < owed {
				wait.urgency = idleWithHolder
			}
		}
		if c := ends[0].connection; ends[0].concern(p) == owing {
			wait = Wait{Object: wait.Object, Socket: wait.Socket, state: Blocked, urgency: patient, owes: true}
			wait.Text = "waits for events, and has not answered what came " + units.Duration(c.SinceReceived) + " ago on " + ends[0].label()
		} else if heldOnlyBy(wait.Holders, p.pid) && ends[0].direction == reading && !c.overdue() {
			wait.state, wait.enders = Idle, anyone // an event loop's own wake-up pipe
		}
	}
	wait.Kind, wait.MemberCount = kind, len(ends)
	if !q.All {
		ends = ends[:min(len(ends), maxMembers)]
	}
	for _, e := range ends {
		wait.Members = append(wait.Members, e.Member)
	}
	return wait
}

// resolveSet puts the members of most concern first.
func (q *investigation) resolveSet(p *process, set []proc.Watch) []end {
	ends := make([]end, len(set))
	onlyPipes := true
	for i, watch := range set {
		e := q.resolve(p, watch.FD, direction(watch.Events&(unix.POLLIN|unix.POLLOUT) == unix.POLLOUT))
		// An edge-triggered loop asks for both directions at all times, so the queues must tell.
		if watch.Events&unix.POLLOUT != 0 && e.backedUp() {
			e.direction = writing
		}
		ends[i], onlyPipes = e, onlyPipes && e.Kind == descriptor.Pipe
	}
	for i := range ends {
		ends[i].amongPipes = onlyPipes
	}
	slices.SortFunc(ends, func(a, b end) int {
		return cmp.Or(cmp.Compare(b.concern(p), a.concern(p)), cmp.Compare(a.FD, b.FD))
	})
	return ends
}

// backedUp reports whether a TCP socket holds data that it has been unable to send for a while.
func (e end) backedUp() bool {
	c := e.connection
	return c.Socket != nil && c.Protocol == sockets.TCP && c.State != sockets.Listen && c.Unsent > 0 && c.SinceSent > window
}

// How strongly a member of a set suggests that the thread is waiting for it in particular.
const (
	unconcerned = iota
	expecting
	owing
	overdue
	owed
)

func (e end) concern(p *process) int {
	c := e.connection
	switch {
	case e.direction == reading && c.overdue() && !c.neglected():
		return overdue
	case e.direction == reading && c.owesReply():
		return owing
	case heldOnlyBy(e.Holders, p.pid):
		return unconcerned
	case e.direction == writing:
		return owed
	case c.Socket == nil:
		if e.amongPipes && len(e.Holders) > 0 {
			return expecting // as when it collects a child's output
		}
	case c.accepted || c.Protocol == sockets.UDP:
	case c.neglected():
		return owed
	case c.SentLast && c.State == sockets.Established:
		return expecting
	}
	return unconcerned
}

// allSockets lists a process's sockets, those of most concern first.
func (q *investigation) allSockets(p *process) []Member {
	var set []proc.Watch
	for fd, link := range q.descriptors(p.table) {
		if _, ok := sockets.Inode(link); ok {
			set = append(set, proc.Watch{FD: fd, Events: unix.POLLIN})
		}
	}
	var members []Member
	for _, e := range q.resolveSet(p, set) {
		members = append(members, e.Member)
	}
	return members
}
