package seccomp

import (
	"fmt"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
)

// A Verdict says how two files compare.
type Verdict struct {
	A          string `json:"a"`
	B          string `json:"b"`
	Equivalent bool   `json:"equivalent"`
	meaning.Comparison
}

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
	return &Verdict{a.Path, b.Path, comparison.Relation == meaning.Equivalent, comparison}, nil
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
	width := max(len(a), len(b))
	for _, d := range v.Differences {
		fmt.Fprintf(&out, "\n%v\n  %-*s  %v\n  %-*s  %v\n", d.Call, width, a, d.A, width, b, d.B)
	}
	return out.String()
}
