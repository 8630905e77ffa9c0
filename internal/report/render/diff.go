package render

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/advise"
	"github.com/ringtoll/ringtoll/internal/report/diff"
)

var basisTexts = map[diff.Basis]string{
	diff.Run:      "for the whole run (--basis second gives rates)",
	diff.Second:   "for one second; a server that got faster does more, which --per N allows for",
	diff.Request:  "for one request",
	diff.Reply:    "for one reply that the target sent (--basis chooses another)",
	diff.Exchange: "for one exchange with a peer (--basis chooses another)",
}

var timeTitles = map[string]string{"cpu": "on a CPU", "held": "held up"}

const notSeen = "not seen"

// Diff writes what changed between two profiles.
func Diff(w io.Writer, d *diff.Diff, options Options) error {
	p := &page{colour: options.Colour}
	p.paragraph(bold, "Before   ", recording(d.Before, d.Basis))
	p.paragraph(bold, "After    ", recording(d.After, d.Basis))
	basis := basisTexts[d.Basis]
	if d.Basis == diff.Run && slices.Contains([]string{d.Before.Backend, d.After.Backend}, profile.BackendPtrace) {
		basis = "for the whole run; with ptrace, a toll is a lower bound"
	}
	p.paragraph(normal, "Figures  ", basis)
	for _, warning := range d.Warnings {
		p.paragraph(yellow, "Warning  ", warning)
	}

	times := newTable(words("Time"), figures("before"), figures("after"), figures("change"))
	for _, row := range d.Times {
		if row.Before != nil && row.After != nil {
			times.add(cmp.Or(timeTitles[row.Name], row.Name), timeOf(row.Before), timeOf(row.After), change(&row))
		}
	}
	times.writeTo(p)

	counts := func(title string, rows []diff.Row, name func(*diff.Row) (first, second string)) {
		t := newTable(words(title), words(""), figures("before"), figures("after"), figures("change"),
			figures("toll before"), figures("toll after"))
		for i := range rows {
			row := &rows[i]
			first, second := name(row)
			t.add(first, second, countOf(row.Before, d.Basis), countOf(row.After, d.Basis), change(row), tollOf(row.Before), tollOf(row.After))
		}
		t.writeTo(p)
	}
	counts("Kinds", d.Kinds, func(r *diff.Row) (string, string) { return strings.ToLower(kindTitles[r.Kind]), "" })
	calls, more := first(changed(d.Calls), options.Top, usualCalls)
	counts("Syscalls", calls, func(r *diff.Row) (string, string) { return r.Name, "" })
	p.more(more)
	functions, more := first(changed(d.Functions), options.Top, usualCalls)
	counts("Functions", functions, func(r *diff.Row) (string, string) { return shortFunction(r.Function), crossing(r.Kind, r.Name) })
	p.more(more)
	if len(calls)+len(functions) == 0 {
		p.blank()
		p.line(normal, "No syscall's or function's count changed.")
	}
	diffFindings(p, d.Findings)
	return p.writeTo(w)
}

func recording(r diff.Recording, basis diff.Basis) string {
	requests := ""
	if r.Requests > 0 {
		requests = strings.Replace(units.Plural(r.Requests, string(basis)), "replys", "replies", 1)
	}
	return r.Name + ": " + listed(", ", units.Duration(r.DurationNS), requests, "recorded with "+r.Backend)
}

// changed keeps the rows whose count moved, or whose calls became much dearer or cheaper.
func changed(rows []diff.Row) []diff.Row {
	const (
		factor     = 2
		leastShare = 0.05
	)
	var whole float64
	for _, row := range rows {
		if row.Before != nil && row.Before.TollNS != nil {
			whole += *row.Before.TollNS
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(row diff.Row) bool {
		if row.Before == nil || row.After == nil {
			return true
		}
		if a, b := row.Before.TollNS, row.After.TollNS; a != nil && b != nil &&
			max(*a, *b) > factor*min(*a, *b) && math.Abs(*a-*b) > leastShare*whole {
			return false
		}
		return row.Before.Value == row.After.Value
	})
}

func timeOf(f *diff.Figure) string { return about(f.Estimated, scale{}.time(f.Value)) }

func countOf(f *diff.Figure, basis diff.Basis) string {
	switch {
	case f == nil:
		return notSeen
	case basis == diff.Run:
		return about(f.Estimated, units.Count(f.Total))
	}
	return about(f.Estimated, small(f.Value))
}

func tollOf(f *diff.Figure) string {
	if f == nil || f.TollNS == nil {
		return ""
	}
	return about(true, scale{}.time(*f.TollNS))
}

func change(row *diff.Row) string {
	switch {
	case row.Before == nil || row.After == nil:
		return ""
	case row.Before.Value == row.After.Value:
		return "same"
	case row.Change == nil:
		return "new"
	case row.After.Value == 0:
		return "gone"
	}
	var text string
	switch c := *row.Change; {
	case math.Abs(c) < 0.001:
		return "<0.1%"
	case c >= 9:
		text = units.Short(c+1) + " times"
	case c > 0:
		text = "+" + units.Percent(c)
	case c < -0.99:
		// Rounding must not make it look as if nothing were left.
		text = fmt.Sprintf("%.1f%%", max(c*100, -99.9))
	default:
		text = units.Percent(c)
	}
	return about(row.Before.Estimated || row.After.Estimated, text)
}

func diffFindings(p *page, findings diff.Findings) {
	p.blank()
	if len(findings.Gone)+len(findings.New)+len(findings.Kept) == 0 {
		p.line(bold, "Findings: none, before or after")
		return
	}
	p.line(bold, "Findings")
	list := func(look style, label string, all []advise.Finding) {
		for i := range all {
			p.paragraph(look, gap+label+gap, listed(" at ", all[i].Rule, place(all[i].Function, all[i].File, all[i].Line)))
		}
	}
	list(normal, "gone", findings.Gone)
	for i, finding := range findings.New {
		list(yellow, "new ", findings.New[i:i+1])
		p.paragraph(normal, "        ", finding.Summary)
	}
	list(normal, "kept", findings.Kept)
}
