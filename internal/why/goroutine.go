package why

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

const kindChannel = "channel"

// A goroutine is one that has been read, with its frames.
type goroutine struct {
	stacks.LiveGoroutine
	frames, creator []profile.Frame
}

// addGoroutines makes a Thread of each, so that they are judged and followed as threads are.
func (q *investigation) addGoroutines(p *process, list []goroutine) {
	// net/http reads each connection in a goroutine beside the one that has the request.
	clientFD, serverFD := map[uint64]int{}, map[uint64]int{}
	for i, g := range list {
		t := &Thread{PID: p.pid, TID: p.pid, Goroutine: g.ID, Name: p.name, Stack: g.frames, process: p, files: p,
			stackID: g.Stack, creator: g.creator, live: &list[i].LiveGoroutine}
		if isGoUpkeep(g) {
			continue
		}
		if g.FD >= 0 && g.Connection != 0 {
			clientFD[g.Connection] = g.FD
		} else if g.FD >= 0 && t.stackHas("net/http.(*connReader).backgroundRead") {
			serverFD[g.Parent] = g.FD
		}
		t.first.at, p.goroutines = p.seen, append(p.goroutines, t)
	}
	for _, t := range p.goroutines {
		t.Wait = q.describeGoroutine(t, clientFD)
		if t.stackHas("net/http.serverHandler.ServeHTTP") && (t.Wait.state == Idle || t.Wait.state == Sleeping) && t.Wait.Socket == nil {
			t.Wait.state, t.Wait.urgency = Blocked, patient
			t.Wait.Text += ", in the middle of a request"
			if fd, ok := serverFD[t.Goroutine]; ok {
				if e := q.resolve(p, fd, reading); e.connection.owesReply() {
					t.Wait.Text += " that came " + units.Duration(e.connection.SinceReceived) + " ago on " + e.label()
					t.Wait.Socket, t.Wait.urgency, t.Wait.owes = e.Socket, pressing, true
				}
			}
		}
		if t.State = t.Wait.state; t.State == Blocked {
			q.lateLook = time.Now()
		}
	}
}

func isGoUpkeep(g goroutine) bool {
	inRuntime := func(f profile.Frame) bool { return strings.HasPrefix(f.Function, "runtime.") }
	return len(g.creator) > 0 && inRuntime(g.creator[0]) &&
		!slices.ContainsFunc(g.frames, func(f profile.Frame) bool { return f.Origin != profile.OriginRuntime })
}

// goWaits are the waits that need no more than a function's name. The innermost one counts.
var goWaits = map[string]Wait{
	"time.Sleep":             {Kind: kindSleep, Text: "is asleep", Timed: true, state: Sleeping},
	"runtime.chanrecv":       {Kind: kindChannel, Text: "waits to receive from a channel", state: Idle},
	"runtime.chansend":       {Kind: kindChannel, Text: "waits to send on a channel", state: Blocked, urgency: patient},
	"runtime.selectgo":       {Kind: kindChannel, Text: "waits in a select", state: Idle},
	"runtime.block":          {Kind: kindChannel, Text: "waits in an empty select", state: Idle},
	"sync.(*WaitGroup).Wait": {Kind: kindFutex, Text: "waits for a WaitGroup", state: Idle},
	"sync.(*Cond).Wait":      {Kind: kindFutex, Text: "waits on a condition variable", state: Idle},
	"sync.(*Mutex).Lock":     {Kind: kindMutex, Text: "waits for a mutex", state: Blocked, urgency: pressing},
	"sync.(*RWMutex).Lock":   {Kind: kindLock, Text: "waits for the readers of an RWMutex", state: Blocked, urgency: pressing},
	"sync.(*RWMutex).RLock":  {Kind: kindLock, Text: "waits to read-lock an RWMutex", state: Blocked, urgency: pressing},
}

// goRequests are the functions of the standard library in which a select waits for something that is owed.
var goRequests = map[string]string{
	"net/http.(*persistConn).roundTrip":     "waits for an HTTP response",
	"net/http.(*http2ClientConn).roundTrip": "waits for an HTTP/2 response",
	"net/http.(*http2ClientConn).RoundTrip": "waits for an HTTP/2 response",
	"net/http.(*Transport).getConn":         "waits for an HTTP connection",
	"database/sql.(*DB).conn":               "waits for a connection from database/sql's pool",
}

func (q *investigation) describeGoroutine(t *Thread, clientFD map[uint64]int) Wait {
	g, line := t.live, t.line()
	if len(t.Stack) == 0 {
		line = "" // where it was started is not where it is
	}
	switch g.State {
	case stacks.GoroutineRunning, stacks.GoroutineRunnable:
		return Wait{Kind: kindCPU, Text: "is running, or about to" + line, state: Running}
	case stacks.GoroutineInCall:
		return Wait{Kind: kindKernel, Text: "is in a syscall or in C" + line, state: Waiting} // its thread tells more
	case stacks.GoroutineParked:
	}
	if g.FD >= 0 {
		return q.onGoDescriptor(t, g.FD)
	}
	if fd, ok := clientFD[g.Connection]; ok && t.stackHas("net/http.(*persistConn).roundTrip") {
		e := q.resolve(t.process, fd, reading)
		wait := Wait{Kind: e.Kind, Object: e.Name, Holders: e.Holders, Socket: e.Socket, link: " from", state: Blocked, urgency: patient}
		wait.Text = "waits" + line + " for an HTTP response on " + e.label()
		if c := e.connection; c.Socket != nil && (c.overdue() || c.neglected()) {
			wait.urgency, wait.unanswered = pressing, c.SinceSent
		}
		return wait
	}
	for i, f := range t.Stack {
		wait, ok := goWaits[f.Function]
		if !ok {
			continue
		}
		if i+1 < len(t.Stack) && goRequests[t.Stack[i+1].Function] != "" && wait.Kind == kindChannel {
			wait.Text, wait.state, wait.urgency = goRequests[t.Stack[i+1].Function], Blocked, patient
		}
		if wait.urgency == pressing {
			wait.unowned = g.Object
		}
		if wait.Text += line; g.Object != 0 {
			wait.Object = t.process.image.variable(g.Object)
		}
		return wait
	}
	return Wait{Kind: kindUnknown, Text: "is parked by the Go runtime" + line, state: Waiting}
}

func (q *investigation) onGoDescriptor(t *Thread, fd int) Wait {
	way := direction(t.stackHas("internal/poll.(*FD).Write", "net.(*netFD).connect"))
	e := q.resolve(t.process, fd, way)
	wait := q.onEnd(t.process, e)
	wait.enders = anyone // it may have a deadline
	if rest, ok := strings.CutPrefix(wait.Text, "waits"); ok {
		wait.Text = "waits" + t.line() + rest
	}
	if c := e.connection; way == reading && c.Socket != nil && wait.state == Blocked && !c.neglected() {
		// Clients keep a goroutine reading each connection, whether or not a reply is due.
		switch wait.urgency = patient; {
		case t.live.Connection != 0 || !c.SentLast || t.stackHas("readLoop", "ReadLoop", "http2Client"):
			wait.state = Idle
		case c.overdue():
			wait.urgency, wait.unanswered = pressing, c.SinceSent
		}
	}
	if t.live.Connection != 0 && way == reading {
		wait.state = Idle // the goroutine in the round trip tells of it
	}
	return wait
}

// lookAgainAtGoroutines counts one that waits for a lock as moving if any in its queue has.
func (p *process) lookAgainAtGoroutines() {
	proc.InParallel(p.goroutines, func(_ int, t *Thread) {
		if t.second = p.threads[0].second; t.State == Blocked && t.live.Moved() {
			t.Wakeups = 1
		}
	})
	served := map[uint64]bool{}
	for _, t := range p.goroutines {
		served[t.Wait.unowned] = served[t.Wait.unowned] || t.Wakeups > 0
	}
	for _, t := range p.goroutines {
		t.second.progress = proc.Progress{Sleeps: t.Wakeups}
		if t.Wait.unowned != 0 && served[t.Wait.unowned] {
			t.second.progress.Sleeps = 1
		}
	}
}

// groupGoroutines puts together those that have the same stack and fare alike, the most telling first.
func groupGoroutines(goroutines []*Thread) (groups []*GoroutineGroup) {
	type key struct {
		condition string
		stack     stacks.ID
		creator   profile.Frame
	}
	index := map[key]*GoroutineGroup{}
	for _, t := range mostTellingFirst(goroutines) {
		k := key{condition: t.condition(), stack: t.stackID}
		if len(t.creator) > 0 {
			k.creator = t.creator[0]
		}
		group := index[k]
		if group == nil {
			group = &GoroutineGroup{State: t.State, Stuck: t.Stuck, Wait: t.Wait, Stack: append([]profile.Frame{}, t.Stack...), first: t}
			if len(t.creator) > 0 {
				group.CreatedBy = &t.creator[0]
			}
			index[k], groups = group, append(groups, group)
		}
		group.IDs = append(group.IDs, t.Goroutine)
	}
	// Among those that tell as much, the user's own go before a library's.
	slices.SortStableFunc(groups, func(a, b *GoroutineGroup) int {
		return cmp.Or(cmp.Compare(b.first.weight(), a.first.weight()), cmp.Compare(min(len(b.first.line()), 1), min(len(a.first.line()), 1)))
	})
	return groups
}
