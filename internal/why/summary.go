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
	for t := range q.everyWaiter {
		t.settle(settled)
	}
	if p.hopeless() {
		for _, t := range p.threads {
			t.State, t.Stuck = Blocked, true
		}
	}
	r := &Report{PID: p.pid, Name: p.name, Title: p.title, Threads: mostTellingFirst(p.threads), Others: []*Thread{}, Deadlocks: deadlocks}
	ranked := p.ranked()
	r.Summary, r.Goroutines = q.summary(ranked), groupGoroutines(p.goroutines)

	listed := map[*Thread]bool{}
	for _, t := range ranked {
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
	q.advise(ranked[0])
	r.Notes = append([]string{}, q.notes...)
	return r
}

// advise says how to learn more about the threads along the chain of the verdict.
func (q *investigation) advise(lead *Thread) {
	var wakeups uint64
	for _, t := range q.target.threads {
		if t.State == Idle && t.Wait.Kind != kindFutex {
			wakeups += t.Wakeups
		}
	}
	const mostTimerWakeups = 2
	if lead.State == Idle && (wakeups > mostTimerWakeups || q.target.turnover > 0) {
		q.note("It woke %s between the looks. If it is slow rather than hung, `ringtoll profile -p %d -d 5s` says where the time goes.",
			units.Plural(wakeups, "time"), q.target.pid)
	}
	for _, t := range append([]*Thread{lead}, lead.chain()...) {
		if t.State == Spinning && !t.first.stat.Kernel && len(t.Stack) == 0 {
			q.note("To see where thread %d runs: ringtoll profile -p %d -d 5s", t.TID, t.PID)
		}
		if t.Wait.unowned != 0 && t.Stuck {
			q.note("The locks of pid %d do not record who holds them. The stacks show which code is past taking one.", t.PID)
		}
		if t.State == Idle && slices.ContainsFunc(t.process.goroutines, func(g *Thread) bool { return g.Wait.Kind == kindChannel && g.line() != "" }) {
			q.note("A goroutine that receives from a channel counts as idle, though what it awaits may never come. Check those of pid %d.", t.PID)
		}
		if t.State == Sleeping {
			q.notePolledLock(t.process)
		}
		q.noteBlindSpots(t.process)
	}
}

// summary builds the verdict around the most telling thread.
func (q *investigation) summary(threads []*Thread) string {
	p, lead := q.target, threads[0]
	subject := fmt.Sprintf("%s (pid %d%s)", p.name, p.pid, p.quotedTitle())
	if p.stat.Kernel {
		return fmt.Sprintf("%s is a kernel thread, with no syscalls or user stack: it %s.", subject, lead.story())
	}
	if at := slices.IndexFunc(threads, func(t *Thread) bool { return t.Goroutine == 0 }); threads[at].Wait.Kind == kindHalt &&
		!slices.ContainsFunc(p.threads, func(t *Thread) bool { return t.State != threads[at].State && !t.exited() }) {
		return subject + " " + threads[at].story() + "."
	}
	faults := slices.DeleteFunc([]string{q.outOfDescriptors(p), q.unaccepted(p)}, func(text string) bool { return text == "" })
	fault := strings.Join(faults, ", and ")
	if fault != "" && !lead.Stuck && lead.State != Running && lead.weight() < (&Thread{State: Runnable}).weight() {
		// Of threads that are all at rest, one in the user's code is the likeliest to be neglecting them.
		if at := slices.IndexFunc(threads, func(t *Thread) bool { return t.line() != "" }); at >= 0 && lead.State != Blocked {
			lead = threads[at]
		}
		return fmt.Sprintf("%s is stuck: it %s, while %s %s.", subject, fault, lead.subject(), lead.placedStory())
	}
	text := subject + " " + q.verdict(threads) + "."
	if waited := lead.Wait.unanswered; waited >= overdueAfter {
		text += " What it sent has gone unanswered for " + units.Duration(waited) + "."
	}
	if fault != "" {
		text += " The process " + fault + "."
	}
	return text
}

func (p *process) quotedTitle() string {
	if p.title == "" {
		return ""
	}
	return `, "` + p.title + `"`
}

// subject names t within a sentence about its process.
func (t *Thread) subject() string {
	if len(t.process.threads) == 1 && t.Goroutine == 0 {
		return "it"
	}
	return t.title(t.process)
}

// placedStory is story with the user's line, if it lacks that.
func (t *Thread) placedStory() string {
	if story := t.story(); !strings.Contains(story, t.line()) {
		return story + "," + t.line()
	}
	return t.story()
}

func (q *investigation) verdict(threads []*Thread) string {
	const mostNamed = 3
	p, lead := q.target, threads[0]
	if waiters := p.unownedDeadlock(); waiters != nil && !lead.deadlocked {
		var steps []string
		for _, t := range waiters[:min(len(waiters), mostNamed)] {
			steps = append(steps, t.subject()+" "+t.step())
		}
		return fmt.Sprintf("looks deadlocked on %d locks that nobody releases: %s", len(waiters), strings.Join(steps, ", and "))
	}
	verdict := string(lead.State)
	switch {
	case lead.deadlocked:
		verdict = "deadlocked"
	case lead.Stuck && slices.ContainsFunc(lead.chain(), func(t *Thread) bool { return t.deadlocked }):
		verdict = "stuck behind a deadlock"
	case p.hopeless():
		return "looks stuck: each of its threads waits for another to wake it, so only a signal can"
	case lead.Stuck:
		verdict = "stuck"
	case (lead.State == Idle || lead.State == Sleeping) && p.turnover > 0:
		return p.verdictOnTurnover()
	case (lead.State == Idle || lead.State == Sleeping) && p.opaque() != "":
		verdict = "waiting, for work or for something that cannot be seen"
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
	// An interpreter's stack is long, and the one line of it that the user wrote is easy to miss.
	story := lead.story()
	if line := lead.line(); lead.State == Blocked && slices.ContainsFunc(lead.Stack, profile.Frame.IsScript) && !strings.Contains(story, line) {
		who = strings.TrimSuffix(who, ",") + "," + line + ","
	}
	return fmt.Sprintf("is %s: %s %s", verdict, who, story)
}

// verdictOnTurnover is for a server that has a thread for each request, of which none lasts.
func (p *process) verdictOnTurnover() string {
	text := fmt.Sprintf("is working: %s began or ended between the looks", units.Plural(p.turnover, "thread"))
	if ended := mostTellingFirst(p.finished); len(ended) > 0 && ended[0].State == Blocked {
		text += fmt.Sprintf(", and %s was caught%s as it %s", ended[0].title(p), ended[0].line(), ended[0].step())
	}
	return text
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
	if len(holders) == 0 && t.next != nil {
		return t.Wait.Text + ", with no thread left to wake it but those like " + t.next.title(t.process)
	}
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
	if t.Goroutine != 0 {
		thread = fmt.Sprintf("goroutine %d", t.Goroutine)
	}
	if t.process.title != "" && t.process != from && strings.HasPrefix(t.process.title, t.process.name+": ") {
		process = fmt.Sprintf("pid %d (%s)", t.PID, t.process.title)
	}
	switch {
	case t.process == from:
		return thread
	case t.TID == t.PID && t.Goroutine == 0 || t.Wait.Kind == kindHalt || t.State == Idle:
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
