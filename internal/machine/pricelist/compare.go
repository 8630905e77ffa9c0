package pricelist

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// A Comparison sets the prices of two hosts, or of two boots, side by side.
type Comparison struct {
	Before   profile.Host `json:"before"`
	After    profile.Host `json:"after"`
	Warnings []string     `json:"warnings"`
	Results  []Change     `json:"results"`
}

// A Change is one row, or one point of a row's curve, in both lists.
type Change struct {
	Name  string `json:"name"`
	Bytes int    `json:"bytes,omitempty"`
	// BeforeNS and AfterNS are nil where the row is missing or did not run.
	BeforeNS *float64 `json:"before_ns"`
	AfterNS  *float64 `json:"after_ns"`
	// Ratio is after over before, where both are above the noise.
	Ratio *float64 `json:"ratio"`
	// Significant is true when the two intervals lie apart.
	Significant bool `json:"significant"`

	before, after *Figure
}

// Compare matches rows by name, in the order of the first list and then of the second.
func Compare(before, after *List) *Comparison {
	c := &Comparison{Before: before.Host, After: after.Host, Warnings: []string{}, Results: []Change{}}
	type key struct {
		name  string
		bytes int
	}
	index := map[key]int{}
	for side, list := range []*List{before, after} {
		for _, warning := range list.Warnings {
			c.Warnings = append(c.Warnings, []string{"before: ", "after: "}[side]+warning)
		}
		for _, r := range list.Results {
			for _, p := range slices.Concat([]Point{{Figure: r.Figure}}, r.Curve) {
				i, known := index[key{r.Name, p.Bytes}]
				if !known {
					i = len(c.Results)
					index[key{r.Name, p.Bytes}] = i
					c.Results = append(c.Results, Change{Name: r.Name, Bytes: p.Bytes})
				}
				switch change := &c.Results[i]; {
				case r.Skipped != "":
				case side == 0:
					change.before, change.BeforeNS = &p.Figure, &p.NS
				default:
					change.after, change.AfterNS = &p.Figure, &p.NS
				}
			}
		}
	}
	for i := range c.Results {
		c.Results[i].judge()
	}
	return c
}

func (c *Change) judge() {
	if c.before == nil || c.after == nil {
		return
	}
	c.Significant = c.before.Differs(*c.after) && (!c.before.WithinNoise() || !c.after.WithinNoise())
	const leastNS = 1e-6 // below this a ratio could overflow
	if !c.before.WithinNoise() && !c.after.WithinNoise() && c.before.NS > leastNS {
		c.Ratio = new(c.after.NS / c.before.NS)
	}
}

// WriteJSON writes the comparison for a script.
func (c *Comparison) WriteJSON(w io.Writer) error { return termtext.WriteJSON(w, c) }

// WriteText writes the comparison as a table.
func (c *Comparison) WriteText(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "before: %s\nafter:  %s\n", host.Summary(c.Before), host.Summary(c.After))
	writeWarnings(&b, "", c.Warnings)
	const layout = "%-28s %12s %12s  %s\n"
	fmt.Fprintf(&b, "\n"+layout, "NAME", "BEFORE", "AFTER", "CHANGE")
	for _, change := range c.Results {
		name := termtext.Text(change.Name)
		if change.Bytes > 0 {
			name += " at " + units.Bytes(float64(change.Bytes))
		}
		fmt.Fprintf(&b, layout, name, cell(change.before), cell(change.after), change.verdict())
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func cell(f *Figure) string {
	if f == nil {
		return "-"
	}
	return f.Text()
}

func (c Change) verdict() string {
	switch {
	case c.before == nil && c.after == nil:
		return "ran in neither"
	case c.after == nil:
		return "only before"
	case c.before == nil:
		return "only after"
	case !c.Significant:
		return withinNoise
	}
	sign := "+"
	if c.after.NS < c.before.NS {
		sign = ""
	}
	text := sign + units.Duration(c.after.NS-c.before.NS)
	if c.Ratio != nil {
		text += fmt.Sprintf(" (%+.0f%%)", (*c.Ratio-1)*100)
	}
	return text
}
