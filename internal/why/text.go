package why

import (
	"bufio"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// TextOptions adjust WriteText.
type TextOptions struct {
	// All lifts the limits on groups, threads, frames and descriptors.
	All    bool
	Colour bool
}

// How many of each the text shows by default.
const (
	shownGroups  = 12
	shownThreads = 4
	shownWaits   = 3
	shownFrames  = 12
	shownMembers = 8
	shownSockets = 20
)

type printer struct {
	TextOptions
	out *bufio.Writer
}

// WriteText writes the verdict, and then the threads grouped by what they wait on.
func (r *Report) WriteText(w io.Writer, options TextOptions) error {
	p := printer{options, bufio.NewWriter(w)}
	p.heading(r.Summary)
	if len(r.Threads) > 1 {
		p.line(0, "%s: %s.", units.Plural(len(r.Threads), "thread"), tally(r.Threads))
	}
	for _, cycle := range r.Deadlocks {
		p.line(0, "Deadlock: thread %s -> %d", strings.ReplaceAll(strings.Trim(fmt.Sprint(cycle), "[]"), " ", " -> "), cycle[0])
	}

	explained := map[*Thread]bool{}
	list(p, 0, r.Goroutines, shownGroups, "group", func(group *GoroutineGroup) {
		p.line(0, "")
		p.goroutines(group, explained)
	})
	groups := groupThreads(r.Threads)
	// A runtime's idle threads would push the answer off the screen.
	hasRuntime := slices.ContainsFunc(r.Threads, func(t *Thread) bool { return slices.ContainsFunc(t.Stack, profile.Frame.IsScript) })
	hidden := 0
	if (len(r.Goroutines) > 0 || hasRuntime && r.Threads[0].State == Blocked) && !p.All {
		groups = slices.DeleteFunc(groups, func(group []*Thread) bool {
			atRest := group[0].State == Idle || hasRuntime && group[0].State == Sleeping
			if atRest {
				hidden += len(group)
			}
			return atRest
		})
	}
	list(p, 0, groups, shownGroups, "group", func(group []*Thread) {
		p.line(0, "")
		p.group(group, explained)
	})
	if hasRuntime {
		p.rest(0, hidden, "resting thread")
	}
	if len(r.Sockets) > 0 {
		p.line(0, "")
		p.heading(units.Plural(len(r.Sockets), "socket"))
		list(p, 1, r.Sockets, shownSockets, "socket", func(m Member) { p.line(1, "%s", m) })
	}
	if len(r.Notes) > 0 {
		p.line(0, "")
	}
	for _, note := range r.Notes {
		p.line(0, "%s", note)
	}
	return p.out.Flush()
}

// line is the only way out, so that nothing a process named reaches the terminal unescaped.
func (p printer) line(depth int, format string, args ...any) {
	fmt.Fprintln(p.out, strings.Repeat("  ", depth)+termtext.Text(fmt.Sprintf(format, args...)))
}

func (p printer) heading(text string) {
	if p.Colour {
		fmt.Fprintf(p.out, "\x1b[1m%s\x1b[0m\n", termtext.Text(text))
	} else {
		p.line(0, "%s", text)
	}
}

func (p printer) limit(have, most int) int {
	if p.All {
		return have
	}
	return min(have, most)
}

func list[T any](p printer, depth int, items []T, most int, noun string, show func(T)) {
	shown := p.limit(len(items), most)
	for _, item := range items[:shown] {
		show(item)
	}
	p.rest(depth, len(items)-shown, noun)
}

func (p printer) rest(depth, count int, noun string) {
	if count > 0 {
		p.line(depth, "... and %s (--all shows them)", units.Plural(count, "more "+noun))
	}
}

func (t *Thread) condition() string {
	switch {
	case t.deadlocked:
		return "deadlocked"
	case t.Stuck && t.State == Blocked:
		return "stuck"
	}
	return string(t.State)
}

func tally(threads []*Thread) string {
	var order []string
	counts := map[string]int{}
	for _, t := range threads {
		if counts[t.condition()]++; counts[t.condition()] == 1 {
			order = append(order, t.condition())
		}
	}
	for i, condition := range order {
		order[i] = units.Count(counts[condition]) + " " + condition
	}
	return strings.Join(order, ", ")
}

// groupThreads puts together those that wait in the same way, at the same place, for the same
// holder. Workers that each have a connection of their own to one server thus make one group.
func groupThreads(threads []*Thread) [][]*Thread {
	type key struct {
		condition, syscall, kind, lock string
		stack                          stacks.ID
		next                           *Thread
	}
	var groups [][]*Thread
	index := map[key]int{}
	for _, t := range threads {
		k := key{condition: t.condition(), syscall: t.Syscall, kind: t.Wait.Kind, stack: t.stackID, next: t.next}
		if slices.Contains([]string{kindMutex, kindLock, kindFileLock, kindUnknown, kindKernel}, t.Wait.Kind) {
			k.lock = t.Wait.Text
		}
		at, ok := index[k]
		if !ok {
			at, index[k], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], t)
	}
	return groups
}

func (p printer) group(group []*Thread, explained map[*Thread]bool) {
	first := group[0]
	var names []string
	for _, t := range group[:p.limit(len(group), shownThreads)] {
		names = append(names, fmt.Sprintf("%d (%s)", t.TID, t.Name))
	}
	if len(names) < len(group) {
		names = append(names, "...")
	}
	p.heading(fmt.Sprintf("%s %s: %s", units.Plural(len(group), "thread"), status(group), strings.Join(names, ", ")))

	seen := map[string]bool{}
	distinct := slices.DeleteFunc(slices.Clone(group), func(t *Thread) bool {
		step := t.step()
		defer func() { seen[step] = true }()
		return seen[step]
	})
	list(p, 1, distinct, shownWaits, "such wait", func(t *Thread) { p.wait(1, t) })
	p.stacks(2, first)
	p.chain(first, explained)
}

func (p printer) goroutines(group *GoroutineGroup, explained map[*Thread]bool) {
	first := *group.first
	ids := strings.ReplaceAll(strings.Trim(fmt.Sprint(group.IDs[:p.limit(len(group.IDs), shownMembers)]), "[]"), " ", ", ")
	if p.limit(len(group.IDs), shownMembers) < len(group.IDs) {
		ids += ", ..."
	}
	p.heading(fmt.Sprintf("%s %s: %s", units.Plural(len(group.IDs), "goroutine"), first.condition(), ids))
	p.wait(1, group.first)
	if !p.All {
		first.Stack = slices.DeleteFunc(slices.Clone(first.Stack), func(f profile.Frame) bool {
			return strings.HasPrefix(f.Function, "runtime.") || strings.HasPrefix(f.Function, "internal/")
		})
	}
	p.stacks(2, &first)
	if by := group.CreatedBy; by != nil {
		p.line(2, "started by %s  %s:%d", by.Function, path.Base(by.File), by.Line)
	}
	if first.State != Idle {
		p.chain(group.first, explained)
	}
}

// chain leaves out the target's own threads, which have groups of their own.
func (p printer) chain(first *Thread, explained map[*Thread]bool) {
	for _, t := range first.chain() {
		if t.process == first.process || explained[t] {
			continue
		}
		explained[t] = true
		p.line(1, "-> %s, %s", t.title(nil), status([]*Thread{t}))
		p.wait(2, t)
		p.stacks(3, t)
	}
}

// status says what some like threads are doing, and for how long.
func status(group []*Thread) string {
	text := group[0].condition()
	if group[0].Wait.Kind == kindCPU {
		return text
	}
	text += prefixed(" in ", group[0].Syscall)
	var waits []int64
	for _, t := range group {
		if t.moved() {
			return text + ", waking now and then"
		}
		if t.WaitingNS != nil {
			waits = append(waits, *t.WaitingNS)
		}
	}
	watched := group[0].second.at.Sub(group[0].first.at)
	if group[0].deadlocked && watched < shortestWindow {
		return text // it woke, in vain, and was looked at afresh
	}
	if len(waits) == 0 {
		return text + " for at least " + units.Duration(watched)
	}
	shortest, longest := units.Duration(slices.Min(waits)), units.Duration(slices.Max(waits))
	if shortest == longest {
		return text + " for ~" + longest
	}
	return text + " for ~" + shortest + " to ~" + longest
}

func (p printer) wait(depth int, t *Thread) {
	p.line(depth, "%s", t.step())
	if len(t.Wait.Holders) > 1 {
		p.line(depth+1, "holders: %s", p.holders(t.Wait.Holders))
	}
	if t.Wait.Socket != nil && t.Wait.Members == nil {
		p.line(depth+1, "%s", t.Wait.Socket)
	}
	shown := p.limit(len(t.Wait.Members), shownMembers)
	for _, member := range t.Wait.Members[:shown] {
		p.line(depth+1, "%s", member)
	}
	p.rest(depth+1, t.Wait.MemberCount-shown, "descriptor")
	if len(t.PendingSignals) > 0 {
		p.line(depth+1, "pending signals: %s", strings.Join(t.PendingSignals, ", "))
	}
}

func (p printer) holders(holders []Holder) string {
	var names []string
	for _, holder := range holders[:p.limit(len(holders), shownMembers)] {
		names = append(names, holder.String())
	}
	if len(names) < len(holders) {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}

func (p printer) stacks(depth int, t *Thread) {
	list(p, depth, t.KernelStack, shownFrames, "frame", func(function string) { p.line(depth, "at %s  [kernel]", function) })
	at, frames := 0, t.Stack
	if !p.All && t.interrupted == 0 && slices.ContainsFunc(frames, profile.Frame.IsScript) {
		frames = slices.DeleteFunc(slices.Clone(frames), func(f profile.Frame) bool { return !f.IsScript() && f.Origin == profile.OriginRuntime })
	}
	own := slices.IndexFunc(frames, func(f profile.Frame) bool { return f.Origin == profile.OriginOwn && f.File != "" })
	list(p, depth, frames, max(shownFrames, t.interrupted+shownFrames/2, own+2), "frame", func(frame profile.Frame) {
		if at > 0 && at == t.interrupted {
			p.line(depth, "-- a signal arrived here --")
		}
		at++
		switch {
		case frame.File != "" && frame.Line == 0:
			p.line(depth, "at %s  %s", frame.Function, path.Base(frame.File))
		case frame.File != "":
			p.line(depth, "at %s  %s:%d", frame.Function, path.Base(frame.File), frame.Line)
		case frame.Module == "" || strings.HasPrefix(frame.Function, path.Base(frame.Module)+"+"):
			p.line(depth, "at %s", frame.Function)
		default:
			p.line(depth, "at %s  %s", frame.Function, path.Base(frame.Module))
		}
	})
}

func (m Member) String() string {
	text := fmt.Sprintf("fd %d: %s", m.FD, m.label())
	if m.Socket != nil {
		text += ", " + m.Socket.String()
	}
	if len(m.Holders) > 0 {
		text += "; other end: " + m.Holders[0].String()
	}
	if len(m.Holders) > 1 {
		text += fmt.Sprintf(" and %d more", len(m.Holders)-1)
	}
	return text
}

func (s *Socket) String() string {
	if s.State == "LISTEN" {
		return fmt.Sprintf("LISTEN, %s to accept", units.Plural(int(s.Unread), "connection"))
	}
	text := fmt.Sprintf("%s, %s unread, %s unsent", s.State, units.Bytes(float64(s.Unread)), units.Bytes(float64(s.Unsent)))
	if s.PeerUnread != nil && *s.PeerUnread > 0 {
		text += fmt.Sprintf(", %s unread by the peer", units.Bytes(float64(*s.PeerUnread)))
	}
	if s.Unaccepted {
		text += ", not yet accepted"
	} else if s.SilentNS >= int64(time.Second) {
		text += ", silent for " + units.Duration(s.SilentNS)
	}
	return text
}
