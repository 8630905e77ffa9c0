package why

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/sockets"
)

// A backlog is a listener of the target's that had connections in its queue at the first look.
type backlog struct {
	end
	queued []*sockets.Socket // the server's ends, for TCP
}

// findBacklogs takes the first look at the queues of the target's listeners.
func (q *investigation) findBacklogs(p *process) {
	links := q.descriptors(p.table)
	for _, fd := range slices.Sorted(maps.Keys(links)) {
		inode, ok := sockets.Inode(links[fd])
		if !ok {
			continue
		}
		protocol := q.protocolOf(p, fd, inode)
		if protocol != sockets.TCP && protocol != sockets.Unix {
			continue
		}
		n := q.networkOf(p.live, protocol)
		s := n.byInode[inode]
		if s == nil || s.State != sockets.Listen || s.Unread == 0 {
			continue
		}
		b := backlog{end: q.resolve(p, fd, reading)}
		for _, other := range n.byEnds {
			if isQueued(other) && other.Local.Port() == s.Local.Port() && (s.Local.Addr().IsUnspecified() || s.Local == other.Local) {
				b.queued = append(b.queued, other)
			}
		}
		q.backlogs = append(q.backlogs, b)
	}
}

func isQueued(s *sockets.Socket) bool {
	return s != nil && s.Inode == 0 && (s.State == sockets.Established || s.State == sockets.CloseWait)
}

// unaccepted describes the first listener in whose queue one connection has stayed through both looks.
func (q *investigation) unaccepted(p *process) string {
	again := map[string]*network{}
	for _, b := range q.backlogs {
		if again[b.Kind] == nil {
			list, _ := sockets.List(p.live, b.Kind) // a failure has been noted at the first look
			again[b.Kind] = indexSockets(list)
		}
		n := again[b.Kind]
		now := n.byInode[b.connection.Inode]
		if now == nil || now.Unread == 0 {
			continue
		}
		// A unix client that has given up stays in the queue without an inode.
		if slices.ContainsFunc(b.queued, func(s *sockets.Socket) bool { return isQueued(n.byEnds[endsOf(s)]) }) ||
			len(now.Waiting) > 0 && len(b.connection.Waiting) > 0 && now.Waiting[0] == b.connection.Waiting[0] {
			return fmt.Sprintf("has not accepted %s on %s", units.Plural(int(now.Unread), "connection"), b.label())
		}
	}
	return ""
}

// outOfDescriptors describes a process that cannot open another.
func (q *investigation) outOfDescriptors(p *process) string {
	limit, used, kinds := p.dir.DescriptorLimit(), 0, map[string]int{}
	for fd, link := range q.descriptors(p.table) {
		if fd >= limit {
			continue
		}
		if kind, _, _ := strings.Cut(link, ":["); kind == "socket" || kind == "pipe" {
			link = kind + "s"
		}
		used, kinds[link] = used+1, kinds[link]+1
	}
	if used == 0 || used < limit {
		return ""
	}
	q.note("To let pid %d open more descriptors: prlimit --pid %[1]d --nofile=%d. `ls -l /proc/%[1]d/fd` lists those that it has.", p.pid, 4*limit)
	text := fmt.Sprintf("is at its limit of %s", units.Plural(limit, "open descriptor"))
	for kind, count := range kinds {
		if 2*count > used {
			text += fmt.Sprintf(" (%s of them %s)", units.Count(count), kind)
		}
	}
	return text
}

// readTitle returns what the process has written over its arguments, or "".
func (p *process) readTitle() string {
	const longest = 200
	if p.sealed {
		return ""
	}
	// Real arguments are separate, so one with a space is a title, unless it is the program's path.
	words := p.dir.Arguments()
	title := strings.TrimSpace(words[0])
	program, _ := os.Readlink(p.dir.Path("exe"))
	if len(slices.DeleteFunc(words[1:], func(word string) bool { return word == "" })) > 0 && !strings.HasPrefix(title, p.name+": ") ||
		!strings.Contains(title, " ") || path.Base(title) == path.Base(program) || path.Base(title) == p.name {
		return ""
	}
	return strings.ToValidUTF8(title[:min(len(title), longest)], "?")
}

// onDatabaseLock describes a PostgreSQL backend that waits for a lock. To the kernel it waits on
// its latch, just as an idle one does.
func (q *investigation) onDatabaseLock(t *Thread) (Wait, bool) {
	p := t.process
	titled := strings.HasPrefix(p.title, "postgres: ") && strings.HasSuffix(p.title, " waiting")
	if !titled && (!t.stackHas("ProcSleep") || !t.stackHas("LockAcquire")) {
		return Wait{}, false
	}
	what := "a lock"
	if t.stackHas("XactLockTableWait", "MultiXactIdWait", "heap_lock_tuple", "heap_update", "heap_delete") {
		what = "a row lock"
	}
	status, _ := p.dir.Status()
	q.note("Only PostgreSQL knows who holds the lock that pid %d waits for: SELECT pid, state, query FROM pg_stat_activity "+
		"WHERE pid = ANY (pg_blocking_pids(%d));", p.pid, status.IDAtDepth(p.depth))
	return Wait{Kind: kindLock, Text: "waits for " + what + " that another PostgreSQL session holds", state: Blocked, urgency: pressing}, true
}
