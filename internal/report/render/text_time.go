package render

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

// The lists of where the time went: peers, held-up lines, stalls and user code.

func (r *textReport) peers() {
	t := newTable(words("Peers"), figures("exchanges"), figures("waiting"), figures("p50"), figures("p99"))
	shown, _ := first(r.p.Peers, 0, r.most(usualWaits))
	for i := range shown {
		peer := &shown[i]
		if i > 0 && !r.matters(float64(peer.WaitNS)) {
			break
		}
		t.add(advise.PeerName(peer), units.Count(peer.Exchanges), r.time(float64(peer.WaitNS)),
			about(true, units.Duration(peer.P50NS)), about(true, units.Duration(peer.P99NS)))
		if peer.Function != "" {
			t.note("from " + advise.Where(peer.Place))
		}
		r.stackNote(t, peer.Place)
	}
	t.writeTo(r.page)
}

func (r *textReport) stackNote(t *table, at profile.Place) {
	if r.options.Stacks {
		t.note(stackLines(at)...)
	}
}

// stackLines writes out a stack, innermost frame first, and points at the user's frame.
func stackLines(at profile.Place) (out []string) {
	own := slices.IndexFunc(at.Stack, func(f profile.Frame) bool { return f.Function == at.Function && f.Line == at.Line })
	for i, frame := range at.Stack {
		mark, inlined := "  ", ""
		if i == own {
			mark = "> "
		}
		if frame.Inlined {
			inlined = "(inlined)"
		}
		where := position(frame.File, frame.Line)
		if where == "" && frame.Module != "" && isNamed(frame.Function) {
			where = path.Base(frame.Module)
		}
		out = append(out, mark+listed(gap, shortFunction(frame.Function), where, inlined))
	}
	return out
}

func (r *textReport) heldUp() {
	held := slices.DeleteFunc(slices.Concat(linesOf(r.p, profile.KindSyscall), linesOf(r.p, profile.KindFault)), func(l *line) bool {
		// On one screen, the list of peers says all that there is to say about replies.
		return l.heldNS <= 0 || l.commonest.Background || !r.matters(float64(l.heldNS)) ||
			r.fits() && len(r.p.Peers) > 0 && byCount(l.reasons)[0] == profile.ReasonReply || r.isJobsChild(byCount(l.reasons)[0])
	})
	slices.SortStableFunc(held, func(a, b *line) int { return cmp.Compare(b.heldNS, a.heldNS) })
	t := newTable(words("Held up"), words("call"), words("by"), figures("waiting"))
	shown, _ := first(held, 0, r.most(usualWaits))
	for _, l := range shown {
		reason := byCount(l.reasons)[0]
		t.add(l.placeWithin(placeWidth), crossing(l.commonest.Kind, l.name()), advise.ReasonName(reason), about(l.estimated, r.time(float64(l.heldNS))))
		t.note(listed("; ", l.actsOn(), l.wokenBy(reason)))
		if r.options.Stacks {
			t.note(l.stack()...)
		}
	}
	t.writeTo(r.page)
}

// isJobsChild reports whether a wait is not worth room on the screen: that of a job for its child,
// whose own time is in the report.
func (r *textReport) isJobsChild(reason string) bool {
	return r.fits() && reason == profile.ReasonChild && profile.Value(r.p.Totals.Replies) == 0 &&
		slices.ContainsFunc(r.p.Threads, func(t profile.Thread) bool { return t.PID != r.p.Threads[0].PID })
}

func (l *line) wokenBy(reason string) string {
	if sum(l.wakers) <= 0 {
		return ""
	}
	waker := byCount(l.wakers)[0]
	text := endedBy(reason, waker)
	if len(l.wakers) > 1 {
		text += " (" + about(l.estimated, units.Percent(float64(l.wakers[waker])/float64(sum(l.wakers)))) + ")"
	}
	return text
}

// endedBy takes an advise.WakerName. Only a thread can have held a lock.
func endedBy(reason, waker string) string {
	if reason == profile.ReasonLock && strings.Contains(waker, "thread") {
		return "released by " + waker
	}
	return "woken by " + waker
}

func (r *textReport) stalls() {
	// Stalls at one line have one explanation, so one screen shows the worst of each line.
	stalls, seen := slices.Clone(r.p.Stalls), map[string]bool{}
	if r.fits() {
		stalls = slices.DeleteFunc(stalls, func(s profile.Stall) bool {
			key := fmt.Sprint(s.Cause, s.Function, s.Line)
			repeats := seen[key]
			seen[key] = true
			const leastShare = 0.25 // of the worst
			return repeats || float64(s.NS) < leastShare*float64(r.p.Stalls[0].NS) || r.isJobsChild(s.Reason)
		})
	}
	shown, _ := first(stalls, 0, r.most(usualStalls))
	if len(shown) == 0 {
		return
	}
	var count int64
	for _, bucket := range r.p.StallCounts {
		count += bucket.Count
	}
	r.page.blank()
	r.page.line(bold, fmt.Sprintf("Stalls: %s of %s or more", units.Count(max(count, int64(len(r.p.Stalls)))), units.Duration(r.p.StallNS)))
	for i := range shown {
		r.stall(&shown[i])
	}
}

func (r *textReport) stall(s *profile.Stall) {
	const indent = gap + gap
	at := r.p.Started.Add(time.Duration(s.AtNS)).Format("15:04:05.000")
	r.page.paragraph(normal, gap+at+gap, fmt.Sprintf("%s in thread %s: %s", units.Duration(s.NS), s.Thread,
		listed(" at ", advise.StallCause(s), advise.Where(s.Place))))
	if s.WokenBy != nil && s.Cause == profile.CauseBlocked {
		text := endedBy(s.Reason, advise.WakerName(s.WokenBy))
		if did := advise.Meanwhile(s); did != nil {
			text += fmt.Sprintf(", which for ~%s %s", units.Duration(did.NS), advise.Activity(did))
		}
		r.page.paragraph(faint, indent, text)
	}
	if r.options.Stacks {
		for _, frame := range stackLines(s.Place) {
			r.page.line(faint, indent+shorten(frame, pageWidth-len(indent)))
		}
	}
}

func (r *textReport) userCode() {
	const functionWidth, fewSamplesNS = 80, 5e6
	t := newTable(words("User code"), figures("on a CPU"))
	shown, _ := first(advise.HotFunctions(r.p), 0, r.most(usualLines))
	for _, spot := range shown {
		// Where only one row fits, the verdict has said it.
		if r.matters(float64(spot.NS)) && (!r.fits() || r.rows > 1 && spot.NS > fewSamplesNS) {
			t.add(shorten(cmp.Or(advise.Where(spot.Place), "(no stack)"), functionWidth), r.toll(float64(spot.NS)))
			r.stackNote(t, spot.Place)
		}
	}
	t.writeTo(r.page)
}
