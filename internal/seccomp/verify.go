package seccomp

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
)

// A Verdict says how two files compare.
type Verdict struct {
	A          string `json:"a"`
	B          string `json:"b"`
	Equivalent bool   `json:"equivalent"`
	meaning.Comparison
	// DifferingCalls counts the names of the calls that get different answers on some ABI.
	DifferingCalls int `json:"differing_calls"`

	all    []meaning.Difference
	listed bool
}

// ListAll puts every differing call in the place of the examples.
func (v *Verdict) ListAll() { v.Differences, v.listed = v.all, true }

// Verify compares a and b over every architecture, number and argument.
func Verify(a, b *Source) (*Verdict, error) {
	space := meaning.NewSpace()
	var meanings [2]meaning.Node
	for i, source := range []*Source{a, b} {
		if meanings[i] = source.Meaning(space); space.Err() != nil {
			return nil, fmt.Errorf("%s: %w", source.Path, space.Err())
		}
	}
	comparison, err := space.Compare(meanings[0], meanings[1], a.Host.Native)
	if err != nil {
		return nil, err
	}
	v := &Verdict{A: a.Path, B: b.Path, Equivalent: comparison.Relation == meaning.Equivalent, Comparison: comparison}
	if v.all, err = space.AllDifferences(meanings[0], meanings[1], a.Host.Native); err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for _, d := range v.all {
		if abi.Exists(d.Call.Name()) {
			names[d.Call.Name()] = true
		}
	}
	v.DifferingCalls = len(names)
	return v, nil
}

// Text writes v for a person.
func (v *Verdict) Text() string {
	a, b := termtext.Text(v.A), termtext.Text(v.B)
	var out strings.Builder
	switch v.Relation {
	case meaning.Equivalent:
		fmt.Fprintf(&out, "Equivalent: %s and %s act alike for every architecture, number and argument.\n", a, b)
	case meaning.ATighter:
		fmt.Fprintf(&out, "Different: %s is strictly tighter than %s.\n", a, b)
	case meaning.BTighter:
		fmt.Fprintf(&out, "Different: %s is strictly tighter than %s.\n", b, a)
	case meaning.SameCalls:
		out.WriteString("Different: both let the same calls through, but they do not answer all the others alike.\n")
	default:
		out.WriteString("Different: each lets through a call that the other does not.\n")
	}
	if v.listed {
		v.writeTable(&out)
		return out.String()
	}
	width := max(len(a), len(b))
	for _, d := range v.Differences {
		fmt.Fprintf(&out, "\n%v\n  %-*s  %v\n  %-*s  %v\n", d.Call, width, a, d.A, width, b, d.B)
	}
	if v.DifferingCalls > len(v.Differences) {
		fmt.Fprintf(&out, "\nThey differ on %s; --all lists them.\n", units.Plural(v.DifferingCalls, "call"))
	}
	return out.String()
}

// writeTable gives one line to a call that differs in the same way on several ABIs.
func (v *Verdict) writeTable(out io.Writer) {
	type line struct {
		call string
		a, b filter.Action
	}
	var lines []line
	arches := map[line][]string{}
	for _, d := range v.Differences {
		l := line{d.Call.Name(), d.A, d.B}
		if !abi.Exists(l.call) {
			l.call = "numbers without a name, such as " + filter.Number(uint64(d.Call.Nr))
		} else if d.SomeArguments {
			l.call += ", as in " + d.Call.Signature()
		}
		if arches[l] == nil {
			lines = append(lines, l)
		}
		arches[l] = append(arches[l], d.Call.ArchName())
	}
	if len(lines) == 0 {
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\nCALL\t%s\t%s\tON\n", termtext.Text(v.A), termtext.Text(v.B))
	for _, l := range lines {
		fmt.Fprintf(table, "%s\t%v\t%v\t%s\n", l.call, l.a, l.b, strings.Join(arches[l], " "))
	}
	_ = table.Flush() // it writes to memory
}
