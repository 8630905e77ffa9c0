package why

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

// noteDenied says what more privileges would show of p.
func (q *investigation) noteDenied(p *process) {
	if p.denied {
		return
	}
	p.denied = true
	switch {
	case os.Geteuid() == 0:
		q.note("The calls, locks and stacks of pid %d are hidden; CAP_SYS_PTRACE would show them.", p.pid)
	case q.descriptors(p.table) != nil:
		q.note("The calls, locks and stacks of pid %d are hidden even from its owner (kernel.yama.ptrace_scope), "+
			"so its waits are judged from the kernel's wait points; sudo would show them.", p.pid)
	default:
		q.note("The calls, descriptors and stacks of pid %d are hidden from this user; sudo would show them.", p.pid)
	}
}

// guess does what it can for a thread whose syscall is hidden. Its owner still sees where in the
// kernel it sleeps and what it has open, and anyone sees who waits for a file lock.
func (q *investigation) guess(t *Thread) Wait {
	p := t.process
	t.WaitPoint = t.dir(q.fs).WaitPoint()
	point := t.WaitPoint
	if containsAny(point, "lock_inode_wait", "setlk", "flock", "lock_file_wait") || point == "" && len(p.threads) == 1 {
		if wait, ok := q.guessFileLock(p); ok {
			return wait
		}
	}
	switch {
	case strings.Contains(point, "pipe_read"):
		return q.guessDescriptor(p, "pipe:", reading, "waits to read from a pipe")
	case strings.Contains(point, "pipe_write"):
		return q.guessDescriptor(p, "pipe:", writing, "waits for room to write to a pipe")
	case containsAny(point, "sk_stream_wait_memory", "sock_alloc_send"):
		return q.guessDescriptor(p, "socket:", writing, "waits for room to write to a socket")
	case containsAny(point, "sk_wait_data", "unix_stream", "wait_for_more_packets", "accept"):
		return q.guessDescriptor(p, "socket:", reading, "waits on a socket")
	case containsAny(point, "ep_poll", "epoll"):
		if fds := q.candidates(p, "anon_inode:[eventpoll]", reading); len(fds) == 1 {
			wait := q.onEpoll(p, fds[0])
			wait.enders = anyone // it may have a timeout
			return wait
		}
		return q.onSet(p, kindEpoll, nil)
	case containsAny(point, "poll", "select"):
		return q.onSet(p, kindPoll, nil)
	case point == "do_wait":
		return q.onChild(p, -1)
	case strings.Contains(point, "nanosleep"):
		return asleep(t, 0)
	case containsAny(point, "sigsuspend", "sigtimedwait", "pause"):
		return Wait{Kind: kindSignal, Text: "waits for a signal", state: Idle}
	case strings.Contains(point, "futex"):
		return Wait{Kind: kindFutex, Text: "waits on a lock or condition variable", state: Waiting}
	case point != "":
		return Wait{Kind: kindUnknown, Text: "waits in the kernel at " + point, state: Waiting}
	}
	return Wait{Kind: kindUnknown, Text: "waits for something that only its owner or root may see", state: Waiting}
}

// guessDescriptor names the descriptor only if a single one fits.
func (q *investigation) guessDescriptor(p *process, prefix string, way direction, otherwise string) Wait {
	if fds := q.candidates(p, prefix, way); len(fds) == 1 {
		wait := q.onDescriptor(p, fds[0], way)
		wait.enders = anyone // a guess proves no deadlock
		return wait
	}
	return Wait{Kind: kindUnknown, Text: otherwise, state: Waiting}
}

// candidates returns one descriptor for each distinct link that starts with prefix and goes that way.
func (q *investigation) candidates(p *process, prefix string, way direction) []int {
	const enough = 2
	byLink := map[string]int{}
	for fd, link := range q.descriptors(p.table) {
		if !strings.HasPrefix(link, prefix) {
			continue
		}
		if strings.HasPrefix(link, "anon_inode:") { // these all read alike
			link = fmt.Sprint(fd)
		}
		if info, _ := p.dir.FDInfo(fd); way == reading && info.Readable || way == writing && info.Writable {
			byLink[link] = fd
		}
		if len(byLink) == enough {
			break
		}
	}
	return slices.Collect(maps.Values(byLink))
}

func (q *investigation) guessFileLock(p *process) (Wait, bool) {
	locks := q.fileLocks()
	at := slices.IndexFunc(locks, func(lock proc.Lock) bool { return lock.Waiting && lock.PID == p.pid })
	if at < 0 {
		return Wait{}, false
	}
	wanted := locks[at]
	for fd, link := range q.descriptors(p.table) {
		if id, _, _ := proc.Identify(p.dir.Link(fd)); id.Inode == wanted.Inode && strings.HasPrefix(link, "/") {
			return q.onLockRequest(opening{p.table, fd}, link, id, wanted), true
		}
	}
	return q.onLockRequest(opening{}, fmt.Sprintf("inode %d of device %s", wanted.Inode, wanted.Device), proc.FileID{}, wanted), true
}
