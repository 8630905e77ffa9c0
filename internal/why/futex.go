package why

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// Numbers from linux/futex.h.
const (
	futexWait     = 0
	futexLockPI   = 6
	futexLockPI2  = 13
	futexPrivate  = 128
	futexRealtime = 256
	futexWaiters  = 1 << 31
	futexTIDMask  = 1<<30 - 1

	// contended is what nearly every library stores in a lock for which someone waits.
	contended  = 2
	highestPID = 1 << 22
)

var parkedByGo = Wait{Kind: kindFutex, Text: "is parked by the Go runtime", state: Idle}

// futexCall holds the arguments: the word's address, and the value at which the caller sleeps.
type futexCall struct {
	address   uint64
	op, value uint32
}

func (c futexCall) command() uint32 { return c.op &^ (futexPrivate | futexRealtime) }
func (c futexCall) private() bool   { return c.op&futexPrivate != 0 }

// onFutex tells what a futex is part of. The kernel knows only a word, so the evidence is the
// memory around that word and the functions on the stack.
func (q *investigation) onFutex(t *Thread, call futexCall) Wait {
	p := t.process
	if p.image.isGo && !t.hasFrame("pthread_") {
		return parkedByGo
	}
	if owner := p.image.mutexOwner(call); owner != 0 {
		return q.onOwnedLock(t, call, kindMutex, "mutex "+p.image.variable(call.address), owner)
	}
	if wait, ok := q.onPythonLock(t, call); ok {
		return wait
	}
	if other := q.joinedThread(t, call); other != nil && other != t {
		return Wait{
			Kind: kindThread, Text: "waits for the end", link: " of", Holders: other.asHolder(),
			state: Blocked, urgency: idleWithHolder, enders: onlyHolders,
		}
	}
	if start, writer := p.image.readWriteLock(call); t.hasFrame("pthread_rwlock") || q.threadKnownAs(p, writer) != nil && !t.hasFrame("pthread_cond_") {
		return q.onReadWriteLock(t, call, start, writer)
	}
	if owner := q.streamOwner(p, call); owner != 0 {
		return q.onOwnedLock(t, call, kindLock, "the lock of a stdio stream", owner)
	}

	wait := Wait{Kind: kindFutex, Object: p.image.variable(call.address), state: Idle}
	if call.private() || p.image.isPrivate(call.address) {
		wait.enders = onlySiblings
	}
	switch {
	case t.hasFrame("pthread_cond_", "condition_variable", "Condvar", "condvar", "cnd_wait", "cnd_timedwait"):
		wait.Text = "waits on a condition variable"
	case t.hasFrame("PyThread_acquire_lock"):
		wait.Text = "waits on a Python lock, queue or event"
	case t.hasFrame("sem_wait", "sem_timedwait", "sem_clockwait"):
		wait.Text = "waits on a semaphore"
	case t.hasFrame("pthread_barrier"):
		wait.Text = "waits at a barrier"
	case t.hasFrame("pthread_join", "pthread_clockjoin"):
		wait.Text = "waits for another thread to end"
	case t.hasFrame("lll_lock_wait", "mutex_lock", "mutex_timedlock", "lock_contended", "pthread_once"),
		call.command() == futexWait && call.value == contended:
		return onOwnerlessLock(t, wait)
	default:
		wait.Text = "waits to be woken at futex " + wait.Object
	}
	return wait
}

// mutexOwner returns the thread id stored in the glibc mutex that the call waits for, or 0 if
// the memory does not look like one.
func (m *image) mutexOwner(call futexCall) int {
	const knownKinds, mostUsers = 0x3ff, 1 << 16
	words := m.integers(call.address, 5, 4)
	if words == nil {
		return 0
	}
	lock, owner, users, kind := words[0], words[2], words[3], words[4]
	if m.narrow {
		users, kind = kind, users
	}
	switch {
	case call.command() == futexLockPI || call.command() == futexLockPI2:
		return int(lock & futexTIDMask)
	case owner == 0 || owner > highestPID || users == 0 || users > mostUsers || kind&^knownKinds != 0:
		return 0
	case lock == contended && call.value == contended, lock == owner|futexWaiters: // the second is a robust one
		return int(owner)
	}
	return 0
}

// streamOwner reads the lock of a glibc FILE, which names its owner by a pointer to the thread's
// control block.
func (q *investigation) streamOwner(p *process, call futexCall) int {
	if call.value != contended {
		return 0
	}
	return q.idInBlock(p, p.image.word(call.address+8))
}

// idInBlock returns the id in a glibc thread's control block, which is what a pthread_t points to,
// or 0 if p has no such thread.
func (q *investigation) idInBlock(p *process, block uint64) int {
	tidOffset := map[string]uint64{"amd64": 0x2d0, "arm64": 0xd0}[runtime.GOARCH]
	if id := int(uint32(p.image.word(block + tidOffset))); block > highestPID && !p.image.narrow && q.threadKnownAs(p, id) != nil {
		return id
	}
	return 0
}

func (q *investigation) threadOfBlock(p *process, block uint64) *Thread {
	return q.threadKnownAs(p, q.idInBlock(p, block))
}

// joinedThread returns the thread whose end the call waits for, or nil. Before 2.43, glibc sleeps
// on that thread's id. Since then it sleeps on a state beside the id, just above the thread's stack.
func (q *investigation) joinedThread(t *Thread, call futexCall) *Thread {
	const joinable, blockSize, usualStack = 2, 2048, 8 << 20
	p := t.process
	if call.private() || !t.mayBeJoining() {
		return nil
	}
	if call.value == joinable {
		nearby := decodeIntegers(slices.Concat(p.image.bytes(call.address-blockSize, blockSize), p.image.upTo(call.address, blockSize)), 4)
		var nearest *Thread
		for _, id := range nearby {
			other := q.threadKnownAs(p, int(id))
			if other != nil && call.address-other.first.call.SP < usualStack && (nearest == nil || other.first.call.SP > nearest.first.call.SP) {
				nearest = other
			}
		}
		if nearest != nil || !t.hasFrame("join") {
			return nearest
		}
	}
	return q.threadKnownAs(p, int(call.value))
}

// readWriteLock returns where a glibc rwlock would start if the call waited for one, and the
// writer that holds it, or 0. Readers are only counted.
func (m *image) readWriteLock(call futexCall) (start uint64, writer int) {
	const writeLocked, slept = 3, 3
	// Waiters sleep on the word at offset 8 or at offset 12 of a lock that is aligned to 8.
	start = call.address&^7 - 8
	words := m.integers(start, 7, 4)
	if words == nil || m.narrow || words[0]&writeLocked != writeLocked || call.value != slept || words[4]|words[5] != 0 {
		return start, 0
	}
	return start, int(words[6])
}

func (q *investigation) onReadWriteLock(t *Thread, call futexCall, start uint64, writer int) Wait {
	name := "read-write lock " + t.process.image.variable(start)
	if writer != 0 {
		return q.onOwnedLock(t, call, kindLock, name, writer)
	}
	return Wait{
		Kind: kindLock, Object: name, Text: "waits for " + name + ", whose readers are not recorded",
		state: Blocked, urgency: pressing,
	}
}

func (q *investigation) onOwnedLock(t *Thread, call futexCall, kind, name string, owner int) Wait {
	wait := Wait{
		Kind: kind, Object: strings.TrimPrefix(name, "mutex "), Text: "waits for " + name, link: ", held by",
		state: Blocked, urgency: pressing, enders: onlyHolders,
	}
	holder := q.threadKnownAs(t.process, owner)
	switch {
	case holder == t && t.interrupted > 0:
		wait.Text += " inside a signal handler"
		wait.Holders, wait.link = t.asHolder(), " that interrupted its holder,"
	case holder != nil && !holder.exited():
		wait.Holders = holder.asHolder()
	default:
		wait.enders = anyone
		if other, ok := q.threadElsewhere(t.process, owner); ok && !call.private() {
			wait.Holders, wait.enders = []Holder{other}, onlyHolders
		} else if ok && other.PID == t.process.stat.Parent {
			wait.Text += fmt.Sprintf(", which thread %d of its parent held at the fork and nobody will unlock", owner)
		} else if !ok {
			wait.Text += fmt.Sprintf(", whose owner (thread %d) has exited without unlocking it", owner)
		}
	}
	return wait
}

// threadElsewhere finds a thread of any process by the id that p knows it by.
func (q *investigation) threadElsewhere(p *process, id int) (Holder, bool) {
	candidates := []int{id}
	if p.depth > 0 {
		candidates = q.threadsInNamespaceOf(p)
	}
	for _, tid := range candidates {
		dir := q.fs.Process(tid)
		if status, err := dir.Status(); err == nil && status.IDAtDepth(p.depth) == id {
			stat, err := dir.Stat()
			return Holder{PID: status.Process, TID: tid, Name: stat.Name}, err == nil && stat.State != 'Z'
		}
	}
	return Holder{}, false
}

func (q *investigation) threadsInNamespaceOf(p *process) (tids []int) {
	namespace := p.dir.Namespace("pid")
	for _, pid := range q.everyPID() {
		if dir := q.fs.Process(pid); dir.Namespace("pid") == namespace {
			some, _ := dir.TIDs()
			tids = append(tids, some...)
		}
	}
	return tids
}

// mayBeJoining is false when the stack shows that a futex value only happens to be a thread id.
func (t *Thread) mayBeJoining() bool {
	return !t.hasFrame("pthread_cond_", "sem_", "pthread_barrier", "pthread_rwlock", "pthread_mutex")
}

// innermost is the part of the stack that belongs to the wait itself: the library's frames, up
// to the first of the program's own.
func (t *Thread) innermost() []profile.Frame {
	const depth = 8
	frames := t.Stack[:min(len(t.Stack), depth)]
	if t.interrupted > 0 {
		frames = frames[:min(len(frames), t.interrupted)]
	}
	if own := slices.IndexFunc(frames, func(f profile.Frame) bool { return f.Origin == profile.OriginOwn }); own > 0 {
		frames = frames[:own]
	}
	return frames
}

func (t *Thread) hasFrame(parts ...string) bool {
	return slices.ContainsFunc(t.innermost(), func(f profile.Frame) bool { return containsAny(f.Function, parts...) })
}
