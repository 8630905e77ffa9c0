package why

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

// line returns " at FILE:LINE" for the user's innermost frame, or else a script's, or "".
func (t *Thread) line() string {
	frames := slices.Concat(t.Stack, t.creator)
	at := slices.IndexFunc(frames, func(f profile.Frame) bool { return f.Origin == profile.OriginOwn && f.File != "" })
	if at < 0 {
		at = slices.IndexFunc(frames, profile.Frame.IsScript)
	}
	if at < 0 {
		return ""
	}
	return fmt.Sprintf(" at %s:%d", path.Base(frames[at].File), frames[at].Line)
}

// stackHas looks at every frame, and hasFrame only at those of the wait itself.
func (t *Thread) stackHas(parts ...string) bool {
	return slices.ContainsFunc(t.Stack, func(f profile.Frame) bool { return containsAny(f.Function, parts...) })
}

// inJVM describes a futex wait by what the JVM says of the thread.
func (q *investigation) inJVM(t *Thread, hasTimeout bool) (Wait, bool) {
	said := t.runtimeWait
	class := said.Object[strings.LastIndexByte(said.Object, '.')+1:]
	wait := Wait{Kind: kindLock, Object: said.Object, link: ", held by", state: Blocked, urgency: pressing}
	switch said.Kind {
	case managed.WaitNone:
		return wait, false
	case managed.WaitSleep:
		return Wait{Kind: kindSleep, Text: "is asleep" + t.line(), Timed: true, state: Sleeping}, true
	case managed.WaitNotify:
		return timed(Wait{Kind: kindFutex, Object: said.Object, Text: "waits to be notified" + t.line(), state: Idle}, hasTimeout), true
	case managed.WaitPark:
		return timed(Wait{Kind: kindFutex, Object: said.Object, Text: "is parked" + prefixed(" on ", withArticle(class)) + t.line(), state: Idle}, hasTimeout), true
	case managed.WaitMonitor:
		// The JVM's own timeout only makes the thread look at the monitor again.
		wait.Text, hasTimeout = "waits for the monitor"+prefixed(" of ", withArticle(class))+t.line(), false
	case managed.WaitLock:
		class, _, _ = strings.Cut(class, "$")
		wait.Text = "waits for " + withArticle(class) + t.line()
	}
	if owner := q.threadKnownAs(t.process, said.OwnerTID); owner != nil {
		wait.Holders, wait.enders = owner.asHolder(), onlyHolders
	} else if said.OwnerName != "" {
		wait.Text += ", held by " + said.OwnerName + ", which has ended or is a virtual thread"
	}
	return timed(wait, hasTimeout), true
}

func withArticle(class string) string {
	if class != "" && strings.ContainsRune("AEIO", rune(class[0])) {
		return "an " + class
	}
	return prefixed("a ", class)
}

// unownedDeadlock returns a waiter for each lock of what looks like a deadlock on locks that record
// no holder: several have waiters and do not move, while nothing that could hold one is at work.
func (p *process) unownedDeadlock() (waiters []*Thread) {
	locks := map[uint64]bool{}
	for _, t := range mostTellingFirst(slices.Concat(p.threads, p.goroutines)) {
		switch lock := t.Wait.unowned; {
		case lock != 0 && t.Stuck && !t.Wait.Timed:
			if !locks[lock] {
				locks[lock], waiters = true, append(waiters, t)
			}
		case lock != 0:
		case t.State == Spinning, t.State == Running && t.Goroutine == 0 && t.CPUShare >= busyShare,
			t.State == Blocked && t.Wait.Socket != nil && t.Wait.Socket.State != "LISTEN" && !t.Wait.owes, t.State == Uninterruptible:
			return nil
		}
	}
	if len(waiters) < 2 {
		return nil
	}
	return waiters
}

// blindSpots are the ways of waiting that no thread shows, by a function that gives each away.
var blindSpots = []struct{ function, note string }{
	{"node::", "Pid %d is Node, whose pending promises and callbacks no thread shows. `ringtoll profile -p %[1]d` names the line that " +
		"sends to each peer, and Node's inspector shows the rest (kill -USR1 %[1]d opens its port)."},
	{"_run_once", "Pid %d runs asyncio, whose waiting tasks no thread shows. From Python 3.14, `python -m asyncio ps %[1]d` lists them."},
	{"VirtualThread", "Pid %d has virtual threads, which are not shown while they wait. `jcmd %[1]d Thread.dump_to_file FILE` lists them."},
}

// noteBlindSpots says what cannot be seen inside p, and which tool can.
func (q *investigation) noteBlindSpots(p *process) {
	for _, spot := range blindSpots {
		if p.hasFrame(spot.function) {
			q.note(spot.note, p.pid)
		}
	}
	if note := p.opaque(); note != "" {
		q.note(note, p.pid)
	}
}

func (p *process) hasFrame(function string) bool {
	return slices.ContainsFunc(p.threads, func(t *Thread) bool { return t.stackHas(function) })
}

// opaque returns the format of a note if p has a runtime that could not be read, and so may be hung unseen.
func (p *process) opaque() string {
	named := func(name string) bool {
		return slices.ContainsFunc(p.threads, func(t *Thread) bool { return t.first.stat.Name == name })
	}
	scripted := slices.ContainsFunc(p.threads, func(t *Thread) bool { return slices.ContainsFunc(t.Stack, profile.Frame.IsScript) })
	asleep := slices.ContainsFunc(p.threads, func(t *Thread) bool { return t.Wait.Kind != kindCPU })
	switch {
	case p.image.isGo && !p.goroutinesWhole:
		return "Pid %d is a Go program, and not all of its goroutines could be read; with very many, allow more with --time-limit 10s. " +
			"For a goroutine dump, fetch /debug/pprof/goroutine?debug=2 if it serves net/http/pprof; kill -QUIT %[1]d prints one to its stderr, and ends it."
	case named("VM Thread") && !p.locksRead:
		return "Pid %d is a JVM whose locks could not be read, so a thread that looks idle may wait for one. `jcmd %[1]d Thread.print` shows them."
	case asleep && !scripted && (p.hasFrame("_PyEval_EvalFrame") || strings.HasPrefix(p.name, "python")):
		return "The Python frames of pid %d could not be read, so a thread that looks idle may wait for a lock. `py-spy dump -p %[1]d` may show them."
	}
	return ""
}
