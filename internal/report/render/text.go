package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

// screenLines is the length that the default report aims at.
const screenLines = 32

// Text writes the report. It starts with the verdict and what to change, and by default goes on
// only with the lists that hold much of the time, cut to fit a screen.
func Text(w io.Writer, p *profile.Profile, options Options) error {
	r := textReport{scale: scale{p, options.Per}, options: options}
	verdict, findings := advise.VerdictOf(p), advise.Findings(p)
	const mostRows = 3
	for r.rows = mostRows; ; r.rows-- {
		r.page = &page{colour: options.Colour}
		r.write(verdict, findings)
		if r.rows == 0 || !r.fits() || r.page.height() <= screenLines {
			return r.page.writeTo(w)
		}
	}
}

type textReport struct {
	scale
	page    *page
	options Options
	// rows is the length of each list in a report that has to fit a screen. At 0, lists keep one row,
	// and only the first finding has its details.
	rows int
}

// fits reports whether the report has to fit a screen.
func (r *textReport) fits() bool { return !r.options.All && r.options.Top == 0 }

// most returns how many rows a list may have.
func (r *textReport) most(usual int) int {
	if r.fits() {
		return max(r.rows, 1)
	}
	return cmp.Or(r.options.Top, usual)
}

// matters reports whether a row with so much time is worth its room.
func (r *textReport) matters(ns float64) bool {
	const leastShare = 0.05 // of the busy time
	split := toll.SplitOf(&r.p.Totals, r.p.Prices)
	if r.options.All || split == nil {
		return true
	}
	heldNS, _ := advise.HeldNS(r.p)
	return ns >= leastShare*(split.UserNS+split.KernelNS+heldNS)
}

func (r *textReport) write(verdict advise.Verdict, findings []advise.Finding) {
	label := func(text string) string { return fmt.Sprintf("%s%-9s", gap, text) }
	r.page.line(bold, headline(r.p))
	statements := r.summary()
	for _, s := range statements {
		if s.IsWarning {
			r.page.paragraph(yellow, label(s.Label), s.Text)
		}
	}
	r.page.paragraph(bold, label("Verdict"), verdict.Summary)
	for _, s := range statements {
		if s.Label == "Toll" && !r.options.All {
			s.Text, _, _ = strings.Cut(s.Text, ":")
		}
		if !s.IsWarning && (r.options.All || s.Label != "Prices") {
			r.page.paragraph(normal, label(s.Label), s.Text)
		}
	}
	if r.p.Target.Host {
		r.processes()
	}
	r.findings(findings)
	r.peers()
	r.heldUp()
	r.stalls()
	r.userCode()
	r.lines()
	r.calls()
	if !r.options.All {
		r.otherTotals()
		return
	}
	r.otherKinds()
	r.threads()
	if !r.p.Target.Host {
		r.processes()
	}
}

// otherTotals gives the other kinds of crossing in one line.
func (r *textReport) otherTotals() {
	var totals []string
	for _, kind := range profile.Kinds[1:] {
		if n, _ := r.p.Totals.Total(kind); n > 0 {
			totals = append(totals, units.Plural(n, string(kind)))
		}
	}
	if n, _ := r.ringOps(0); n > 0 {
		totals = append(totals, units.Plural(n, "io_uring operation"))
	}
	if len(totals) > 0 {
		totals[0] = "Also " + totals[0]
	}
	r.page.paragraph(faint, "", listed(". ", listed(", ", totals...), "--all shows the rest."))
}

func (r *textReport) calls() {
	t := newTable(words("Syscalls"), figures("count"), figures(r.rateTitle()), figures("toll"),
		figures("waiting"), figures("longest"), figures("errors"), words(""))
	background := backgroundCalls(r.p)
	all := callsOf(&r.p.Totals, r.p.Prices)
	shown, _ := first(all, 0, r.most(usualCalls))
	if r.options.Top == 0 && r.p.Stalls == nil { // otherwise, the waits that matter have their own list
		shown = withLongestWait(shown, all)
	}
	for i := range shown {
		call := &shown[i]
		longest := ""
		if call.MaxNS != nil {
			longest = units.Duration(*call.MaxNS)
		}
		notes, _ := first(callNotes(call, background[call.Name]), 0, usualNotes)
		t.add(callName(call), units.Count(call.Count), r.rate(call.Count), r.toll(toll.Syscall(call, r.p.Prices)),
			r.seenTime(call.WaitNS), longest, nonZero(call.Errors), listed("; ", notes...))
	}
	if len(all) > 1 {
		total := sumOfCalls(all)
		label := "all"
		if len(shown) < len(all) {
			label = fmt.Sprintf("all %d", len(all))
		}
		t.add(label, units.Count(total.Count), r.rate(total.Count), r.toll(toll.Syscall(&total, r.p.Prices)),
			r.seenTime(total.WaitNS), "", nonZero(total.Errors), "")
	}
	t.writeTo(r.page)
	if len(all) == 0 && r.p.Totals.Syscalls != nil {
		r.page.blank()
		r.page.line(bold, "No syscalls")
	}
}

// placeWidth is the room for a place in a table.
const placeWidth = 62

func (r *textReport) lines() {
	perRequest := func(*line) string { return "" }
	if r.per > 0 {
		perRequest = func(l *line) string { return about(l.estimated, r.rate(l.count)) }
	}
	t := newTable(words("Lines"), words("call"), figures("count"), figures(r.rateTitle()), figures("toll"))
	all := linesOf(r.p, profile.KindSyscall)
	if !r.options.All {
		all = append(all, slices.DeleteFunc(linesOf(r.p, profile.KindFault), func(l *line) bool { return r.p.Totals.Time == nil || !r.matters(l.tollNS) })...)
		slices.SortStableFunc(all, func(a, b *line) int { return cmp.Compare(b.tollNS, a.tollNS) })
	}
	shown, _ := first(all, 0, r.most(usualLines))
	if r.fits() && len(shown) > 1 {
		shown = append(shown[:1], slices.DeleteFunc(shown[1:], func(l *line) bool { return !r.matters(l.tollNS) })...)
	}
	// The first line should be one that the reader can change.
	if at := slices.IndexFunc(shown, func(l *line) bool { return l.commonest.Background }); at >= 0 {
		shown = slices.Concat(shown[:at], shown[at+1:], shown[at:at+1])
	}
	for _, l := range shown {
		t.add(l.placeWithin(placeWidth), crossing(l.commonest.Kind, l.name()), about(l.estimated, units.Count(l.count)), perRequest(l), r.toll(l.tollNS))
		t.note(l.detail())
		if r.options.Stacks {
			t.note(l.stack()...)
		}
	}
	t.writeTo(r.page)
	switch {
	case len(shown) == 0:
	case shown[0].commonest.Hint != "":
		r.page.paragraph(faint, gap, shown[0].commonest.Hint)
	case lacksDebugInfo(shown[0].commonest):
		r.page.line(faint, gap+"For line numbers, build with -g or install the program's debug symbols (see --debug-dir).")
	}
}

func (r *textReport) otherKinds() {
	const label = "%-12s"
	most := cmp.Or(r.options.Top, 2)
	var unseen []string
	r.page.blank()
	for _, kind := range profile.Kinds[1:] {
		n, seen := r.p.Totals.Total(kind)
		if !seen {
			unseen = append(unseen, kindTitles[kind])
			continue
		}
		r.page.paragraph(normal, fmt.Sprintf(label, kindTitles[kind]), listed(": ", r.counted(n), r.breakdown(kind, most)))
		r.otherLines(kind, n)
	}
	if n, breakdown := r.ringOps(most); n > 0 {
		r.page.paragraph(normal, fmt.Sprintf(label, "io_uring"), r.counted(n)+" operations, which are not syscalls: "+breakdown)
	}
	for _, title := range unseen {
		r.page.line(faint, fmt.Sprintf(label+"not seen", title))
	}
}

// otherLines shows where faults, blocking and signals came from.
func (r *textReport) otherLines(kind profile.Kind, total int64) {
	const indent = "            "
	lines := slices.DeleteFunc(linesOf(r.p, kind), func(l *line) bool {
		// Where a signal that was sent happens to land says nothing, nor does a line with a sliver of the rest.
		const sliver = 100
		isAside := l.commonest.Cause == "" && (kind == profile.KindSignal || l.count < total/sliver)
		return l.commonest.Background || isAside && r.options.Top == 0
	})
	// A signal that an instruction raised says more than any number that were merely sent.
	slices.SortStableFunc(lines, func(a, b *line) int { return cmp.Compare(b.commonest.Cause, a.commonest.Cause) })
	shown, _ := first(lines, r.options.Top, usualOthers)
	for _, l := range shown {
		what := about(l.estimated, units.Count(l.count)) + " " + l.name()
		if kind == profile.KindSwitch {
			what = about(l.estimated, units.Count(l.count)) + " in " + l.name()
		}
		switch {
		case l.commonest.Cause != "":
			what += " (" + l.commonest.Cause + ")"
		case kind == profile.KindSwitch && l.waitNS != nil:
			what += " (" + about(l.estimated, r.seenTime(l.waitNS)) + ")"
		}
		what = indent + what + " at "
		r.page.line(faint, what+l.placeWithin(pageWidth-cells.StringWidth(what)))
		if r.options.Stacks {
			for _, frame := range l.stack() {
				r.page.line(faint, indent+shorten(frame, pageWidth-len(indent)))
			}
		}
	}
}

func (r *textReport) threads() {
	if len(r.p.Threads) < 2 {
		return
	}
	t := newTable(words("Threads"), figures("tid"), figures("syscalls"), figures("faults"), figures("switches"),
		figures("toll"), figures("user code"), figures("waiting"), figures("runnable"))
	shown, _ := first(threadsOf(r.p), r.options.Top, usualThreads)
	for _, thread := range shown {
		count := func(kind profile.Kind) string {
			if n, seen := thread.Total(kind); seen {
				return units.Count(n)
			}
			return ""
		}
		var user, waiting, runnable string
		if split := toll.SplitOf(&thread.Counts, r.p.Prices); split != nil {
			user, waiting, runnable = about(true, r.time(split.UserNS)), r.time(split.WaitingNS), r.time(split.RunnableNS)
		}
		t.add(thread.Name, threadID(thread), count(profile.KindSyscall), count(profile.KindFault), count(profile.KindSwitch),
			r.toll(toll.Of(&thread.Counts, r.p.Prices).NS()), user, waiting, runnable)
	}
	t.writeTo(r.page)
}

func threadID(thread *profile.Thread) string {
	if thread.Merged > 0 {
		return units.Count(thread.Merged) + " ended"
	}
	return strconv.Itoa(thread.TID)
}
