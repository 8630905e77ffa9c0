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

// Text writes the report that reads top down: the summary, the calls, the lines, the other
// kinds, the threads and what to change.
func Text(w io.Writer, p *profile.Profile, options Options) error {
	r := textReport{scale{p, options.Per}, &page{colour: options.Colour}, options}
	r.page.line(bold, headline(p))
	for _, s := range r.summary() {
		look := normal
		if s.IsWarning {
			look = yellow
		}
		r.page.paragraph(look, fmt.Sprintf("%s%-8s", gap, s.Label), s.Text)
	}
	r.calls()
	r.lines()
	r.otherKinds()
	r.threads()
	r.findings(advise.Findings(p))
	return r.page.writeTo(w)
}

type textReport struct {
	scale
	page    *page
	options Options
}

func (r *textReport) calls() {
	t := newTable(words("Syscalls"), figures("count"), figures(r.rateTitle()), figures("toll"),
		figures("waiting"), figures("longest"), figures("errors"), words(""))
	background := backgroundCalls(r.p)
	all := callsOf(&r.p.Totals, r.p.Prices)
	shown, _ := first(all, r.options.Top, usualCalls)
	if r.options.Top == 0 {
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

func (r *textReport) lines() {
	perRequest := func(*line) string { return "" }
	if r.per > 0 {
		perRequest = func(l *line) string { return about(l.estimated, r.rate(l.count)) }
	}
	const placeWidth = 62
	t := newTable(words("Lines"), words("call"), figures("count"), figures(r.rateTitle()), figures("toll"))
	shown, _ := first(linesOf(r.p, profile.KindSyscall), r.options.Top, usualLines)
	// The first line should be one that the reader can change.
	if at := slices.IndexFunc(shown, func(l *line) bool { return l.commonest.Background }); at >= 0 {
		shown = slices.Concat(shown[:at], shown[at+1:], shown[at:at+1])
	}
	for _, l := range shown {
		t.add(l.placeWithin(placeWidth), l.name(), about(l.estimated, units.Count(l.count)), perRequest(l), r.toll(l.tollNS))
		t.note(l.detail())
		if r.options.Stacks {
			t.note(l.stack()...)
		}
	}
	t.writeTo(r.page)
	switch {
	case len(shown) == 0:
	case shown[0].commonest.Hint != "":
		r.page.line(faint, gap+shown[0].commonest.Hint)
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

func (r *textReport) findings(all []advise.Finding) {
	r.page.blank()
	if len(all) == 0 {
		r.page.line(bold, "Findings: nothing worth changing")
		return
	}
	r.page.line(bold, "Findings")
	shown, more := first(all, r.options.Top, usualFindings)
	for i, finding := range shown {
		number := fmt.Sprintf("%s%d. ", gap, i+1)
		indent := fmt.Sprintf("%*s", len(number), "")
		r.page.paragraph(yellow, number, listed(": ", listed(" at ", finding.Rule, findingPlace(r.p, &finding)), r.saving(&finding)))
		r.page.paragraph(normal, indent, finding.Summary)
		r.page.paragraph(normal, indent, "Fix: "+finding.Fix)
		if finding.Catch != "" {
			r.page.paragraph(faint, indent, "Catch: "+finding.Catch)
		}
	}
	r.page.more(more)
}

// findingPlace adds the nearest named caller to a function that has only an offset.
func findingPlace(p *profile.Profile, f *advise.Finding) string {
	var commonest *profile.Site
	for i := range p.Sites {
		if site := &p.Sites[i]; site.Function == f.Function && (commonest == nil || site.Count > commonest.Count) {
			commonest = site
		}
	}
	if commonest == nil || f.Function == "" || isNamed(f.Function) {
		return place(f.Function, f.File, f.Line)
	}
	chain, _ := first(chainOf(commonest), 0, 2)
	return strings.Join(chain, calledBy)
}

func (s scale) saving(f *advise.Finding) string {
	ns := float64(f.SavingNS)
	if ns <= 0 {
		return ""
	}
	if s.per > 0 {
		return "saves " + s.toll(ns) + " a request"
	}
	return "saves " + s.toll(ns)
}
