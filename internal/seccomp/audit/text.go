package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/needs"
)

// A Run says how the calls were watched.
type Run struct {
	// File is the profile's name. Enforced says that its filter was loaded.
	File     string
	Enforced bool
	// Status is the command's, if it failed.
	Status int
	// Gaps says in which ways calls may have gone unseen.
	Gaps []string
}

// Found reports whether any call was denied or logged.
func (a *Auditor) Found() bool { return len(a.rows) > 0 }

// SawAll reports whether every call was judged, given the recorder's gaps.
func (a *Auditor) SawAll(gaps []string) bool { return a.lost == 0 && len(gaps) == 0 }

// Text lists the calls, the commonest first.
func (a *Auditor) Text(run Run) string {
	if a.lost > 0 {
		run.Gaps = append(run.Gaps, units.Plural(a.lost, "call")+" came too fast to be judged")
	}
	rows := slices.SortedFunc(maps.Values(a.rows), func(x, y *row) int {
		return cmp.Or(cmp.Compare(y.count, x.count), cmp.Compare(x.name, y.name), cmp.Compare(x.place, y.place))
	})
	var out strings.Builder
	fmt.Fprintf(&out, "ringtoll: %s %s\n", termtext.Text(run.File), verdict(rows, run))
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, r := range rows {
		fmt.Fprintf(table, "  %s\t%s\t%v\tfrom %s%s\n", r.name, units.Plural(r.count, "call"), r.answer,
			termtext.Text(cmp.Or(r.place, "an unknown place")), fallback(r))
	}
	_ = table.Flush() // it writes to memory
	for _, gap := range run.Gaps {
		fmt.Fprintf(&out, "warning: %s\n", termtext.Text(gap))
	}
	if run.Status != 0 {
		fmt.Fprintf(&out, "warning: the command ended with status %d, so it may not have taken the paths that you meant to audit\n", run.Status)
	}
	if len(rows) > 0 {
		fmt.Fprintf(&out, "To allow them, record such a run with `ringtoll profile -o PROFILE`, then `ringtoll seccomp gen --add-to %s PROFILE`.\n",
			termtext.Text(run.File))
	}
	return out.String()
}

func verdict(rows []*row, run Run) string {
	var denied, logged int64
	for _, r := range rows {
		if r.answer.Runs() {
			logged += r.count
		} else {
			denied += r.count
		}
	}
	text := "would have denied "
	if run.Enforced {
		text = "denied "
	}
	switch {
	case denied > 0:
		text += units.Plural(denied, "call")
	case len(run.Gaps) > 0 || run.Status != 0:
		text += "none of the calls that were seen"
	default:
		text += "no call"
	}
	if logged > 0 {
		text += " and logged " + units.Count(logged)
	}
	if len(rows) > 0 {
		text += ":"
	}
	return text
}

func fallback(r *row) string {
	if older := needs.Older[r.name]; older != nil && r.answer == filter.ENOSYS {
		return "; libc falls back to " + older[0]
	}
	return ""
}
