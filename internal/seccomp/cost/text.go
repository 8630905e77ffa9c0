package cost

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
)

const (
	nothingToChange = "This filter costs you nothing worth changing"
	maxRows         = 20
)

func (r *Report) judge() {
	var tested []Call
	for _, call := range r.Calls {
		if !call.Cached && (call.Action.Runs() || r.Workload != nil) {
			tested = append(tested, call)
		}
	}
	switch {
	case len(tested) == 0:
		r.WorthChanging = new(false)
		r.Verdict = nothingToChange + ": every call that it allows is cached, and no layout or shorter list is cheaper than that."
		if r.Workload != nil {
			r.Verdict = nothingToChange + ": every recorded call is cached, and no layout or shorter list is cheaper than that."
		}
	case r.Workload == nil:
		worst := slices.MaxFunc(tested, func(a, b Call) int { return cmp.Compare(a.NS, b.NS) })
		rate := worthChanging * 1e9 / max(r.worstNS(worst)-r.CachedNS, 1)
		r.Verdict = fmt.Sprintf("%s, unless a thread makes the uncached calls more than ~%s times a second. Give --profile to find out.",
			nothingToChange, units.Short(rate))
	case r.Workload.AvoidableShare < worthChanging:
		r.WorthChanging = new(false)
		r.Verdict = fmt.Sprintf("%s: caching every call would save at most ~%s, %s of the workload's CPU time.",
			nothingToChange, units.Duration(r.Workload.AvoidableNS), units.Percent(r.Workload.AvoidableShare))
	default:
		r.WorthChanging = new(true)
		r.Verdict = fmt.Sprintf("Uncached calls cost up to ~%s more than cached ones, %s of the workload's CPU time. "+
			"Allow %s outright if that is safe, or load the output of `ringtoll seccomp compile --profile`, which tests it first.",
			units.Duration(r.Workload.AvoidableNS), units.Percent(r.Workload.AvoidableShare), tested[0].Name)
	}
}

// Text writes r for a person.
func (r *Report) Text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %s. An empty call takes %s here with no filter.\n\n",
		termtext.Text(r.File), units.Plural(r.Instructions, "instruction"), units.Duration(r.EmptyCallNS))

	var cached []string
	var listed, denied []Call
	for _, call := range r.Calls {
		switch {
		case call.Cached:
			cached = append(cached, call.Name)
		case r.Workload == nil && call.Action.Denies():
			denied = append(denied, call)
		default:
			listed = append(listed, call)
		}
	}
	if len(cached) > 0 {
		fmt.Fprintf(&out, "Cached, so no instruction runs: %s, %s added to each\n", units.Plural(len(cached), "syscall"), ns(r.CachedNS))
		out.WriteString(termtext.Paragraph("  ", strings.Join(cached, " ")) + "\n")
	}
	if len(listed)+len(denied) > 0 {
		r.writeTable(&out, listed, denied)
	}
	if t := r.Workload; t != nil {
		fmt.Fprintf(&out, "The workload's %s (%s cached) run %s instructions and pay ~%s in all.\n",
			units.Plural(t.Calls, "call"), units.Count(t.CachedCalls), units.Count(int64(t.Instructions)), units.Duration(t.NS))
	}
	notes := []string{"Layout matters only for calls that the kernel cannot cache."}
	if r.Chain != nil {
		notes = append(notes, fmt.Sprintf("These figures are for ringtoll's layout. A runtime compiles the JSON itself and caches the same calls; "+
			"in libseccomp's chain the others run ~%d instructions, adding ~%s.", r.Chain.Instructions, ns(r.Chain.NS)))
	}
	out.WriteString(termtext.Paragraph("", strings.Join(notes, " ")))
	for _, warning := range r.Warnings {
		fmt.Fprintf(&out, "warning: %s\n", termtext.Text(warning))
	}
	out.WriteString("\n" + termtext.Paragraph("", r.Verdict))
	return out.String()
}

func (r *Report) writeTable(out *strings.Builder, listed, denied []Call) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name, count, action, instructions, added string) {
		if r.Workload != nil {
			name += "\t" + count
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", name, action, instructions, added)
	}
	row("NOT CACHED", "CALLS", "ANSWER", "INSTRUCTIONS", "ADDED")
	for _, call := range listed[:min(len(listed), maxRows)] {
		name := call.Name
		if call.ABI != r.native.String() {
			name += " (" + call.ABI + ")"
		}
		row(name, units.Count(call.Count), call.Action.String(), fmt.Sprintf("%.0f", call.Instructions), ns(call.NS))
	}
	summary := func(calls []Call, label, action string) {
		if len(calls) > 0 {
			longest := slices.MaxFunc(calls, func(a, b Call) int { return cmp.Compare(a.Instructions, b.Instructions) })
			row(fmt.Sprint(len(calls), " ", label), "", action, fmt.Sprintf("up to %.0f", longest.Instructions), ns(longest.NS))
		}
	}
	summary(listed[min(len(listed), maxRows):], "more", "")
	summary(denied, "others", "denied")
	_ = table.Flush() // a strings.Builder cannot fail
	out.WriteString("\n")
}

func ns(n float64) string { return fmt.Sprintf("%.0f ns", n) }
