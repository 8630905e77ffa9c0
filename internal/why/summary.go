package why

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

func (q *investigation) report(deadlocks [][]int) *Report {
	p := q.target
	settled := map[*Thread]bool{}
	for t := range q.everyThread {
		t.settle(settled)
	}
	if p.hopeless() {
		for _, t := range p.threads {
			t.State, t.Stuck = Blocked, true
		}
	}
	r := &Report{PID: p.pid, Name: p.name, Threads: mostTellingFirst(p.threads), Others: []*Thread{}, Deadlocks: deadlocks}
	r.Summary = q.summary(r.Threads)

	listed := map[*Thread]bool{}
	for _, t := range r.Threads {
		for other := t.next; other != nil && !listed[other]; other = other.next {
			listed[other] = true
			if other.process != p {
				r.Others = append(r.Others, other)
			}
		}
	}
	for _, t := range slices.Concat(r.Threads, r.Others) {
		t.Chain = []int{}
		for _, other := range t.chain() {
			t.Chain = append(t.Chain, other.TID)
		}
		if t.Stack == nil {
			t.Stack = []profile.Frame{}
		}
	}
	if p.image.isGo {
		r.Sockets = q.allSockets(p)
	}
	q.advise(r.Threads[0])
	r.Notes = append([]string{}, q.notes...)
	return r
}

// advise says how to learn more about the threads along the chain of the verdict.
func (q *investigation) advise(lead *Thread) {
	for _, t := range append([]*Thread{lead}, lead.chain()...) {
		if t.State == Spinning && !t.first.stat.Kernel {
			q.note("A running thread's stack cannot be read from outside. To see where thread %d is: ringtoll profile -p %d -d 5s", t.TID, t.PID)
		}
		if t.State == Sleeping {
			q.notePolledLock(t.process)
		}
		if t.process.image.isGo {
			q.note("Pid %d is a Go program, whose goroutines wait in the runtime and not in threads. For a goroutine dump, fetch "+
				"/debug/pprof/goroutine?debug=2 if it serves net/http/pprof; kill -QUIT %[1]d prints one to its stderr, and ends it.", t.PID)
		}
	}
}

// summary builds the verdict around the most telling thread.
func (q *investigation) summary(threads []*Thread) string {
	p, lead := q.target, threads[0]
	subject := fmt.Sprintf("%s (pid %d)", p.name, p.pid)
	if p.stat.Kernel {
		return fmt.Sprintf("%s is a kernel thread, with no syscalls or user stack: it %s.", subject, lead.story())
	}
	if lead.Wait.Kind == kindHalt && !slices.ContainsFunc(threads, func(t *Thread) bool { return t.State != lead.State && !t.exited() }) {
		return subject + " " + lead.story() + "."
	}

	verdict := string(lead.State)
	switch {
	case lead.deadlocked:
		verdict = "deadlocked"
	case lead.Stuck && slices.ContainsFunc(lead.chain(), func(t *Thread) bool { return t.deadlocked }):
		verdict = "stuck behind a deadlock"
	case p.hopeless():
		return subject + " looks stuck: each of its threads waits for another to wake it, so only a signal can."
	case lead.Stuck:
		verdict = "stuck"
	case lead.State == Blocked:
		verdict = "waiting"
	case lead.State == Runnable:
		verdict = "starved of CPU"
	}

	who := "it"
	if len(threads) > 1 {
		who = lead.title(p)
		alike := 0
		for _, t := range threads[1:] {
			if t.State == lead.State && t.Wait.Text == lead.Wait.Text && !t.deadlocked {
				alike++
			}
		}
		if alike > 0 {
			who += fmt.Sprintf(", like %s,", units.Plural(alike, "other"))
		}
	}
	return fmt.Sprintf("%s is %s: %s %s.", subject, verdict, who, lead.story())
}

// hopeless reports whether every thread waits for a sibling, as after a lost wake-up or in a
// deadlock on locks that do not record their owners.
func (p *process) hopeless() bool {
	return !slices.ContainsFunc(p.threads, func(t *Thread) bool {
		return !t.forever || t.moved() || t.Wait.Kind != kindThread && t.Wait.Kind != kindFutex
	})
}

// story tells what t waits for, what that waits for, and so on to the end.
func (t *Thread) story() string {
	var text strings.Builder
	last := t
	text.WriteString(t.step())
	for _, next := range t.chain() {
		if next.State == Idle && next.next == t {
			return text.String() + ", which is idle"
		}
		if next.State == Idle {
			return text.String() + ", which is idle (it " + next.Wait.Text + ")"
		}
		text.WriteString(", which " + next.step())
		last = next
	}
	switch {
	case last.next == nil:
	case len(t.chain()) == maxChain:
		text.WriteString(", and so on")
	case !last.deadlocked && last.State == Blocked && last.next.State == Blocked:
		text.WriteString(", a circle that a timeout or another thread may yet break")
	}
	return text.String()
}

// step tells what t waits for and who holds it.
func (t *Thread) step() string {
	holders := t.Wait.Holders
	if len(holders) == 0 {
		return t.Wait.Text
	}
	name := holders[0].String()
	switch {
	case t.next == t:
		name = "this same thread"
	case t.next != nil:
		name = t.next.title(t.process)
	}
	if len(holders) > 1 {
		name += fmt.Sprintf(" (one of %d)", len(holders))
	}
	return t.Wait.Text + t.Wait.link + " " + name
}

// title names a thread for a reader whose mind is on the process from.
func (t *Thread) title(from *process) string {
	process := Holder{PID: t.PID, Name: t.process.name}.String()
	thread := fmt.Sprintf("thread %d (%s)", t.TID, t.Name)
	switch {
	case t.process == from:
		return thread
	case t.TID == t.PID || t.Wait.Kind == kindHalt || t.State == Idle:
		return process
	}
	return thread + " of " + process
}

func (h Holder) String() string {
	if h.TID != 0 && h.TID != h.PID {
		return fmt.Sprintf("thread %d (%s)", h.TID, h.Name)
	}
	return fmt.Sprintf("pid %d (%s)", h.PID, h.Name)
}
