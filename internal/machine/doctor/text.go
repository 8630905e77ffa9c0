package doctor

import (
	"fmt"
	"io"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/machine/host"
)

const (
	indent = len("unknown ") + len("softirq-budget ")
)

var colours = map[Status]string{OK: "\x1b[32m", Note: "\x1b[36m", Warn: "\x1b[1;33m", Unknown: "\x1b[2m"}

// WriteText writes the report for a person.
func (r *Report) WriteText(w io.Writer, colour bool) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\nJudging %s (%s).\n\n", host.Summary(r.Host), cpuNames(r.CPUs), r.Why)
	count := map[Status]int{}
	spaced := true
	for _, c := range r.Checks {
		count[c.Status]++
		if c.Change != "" && !spaced {
			b.WriteByte('\n')
		}
		status := fmt.Sprintf("%-8s", c.Status)
		if colour {
			status = colours[c.Status] + status + "\x1b[0m"
		}
		fmt.Fprintf(&b, "%s%-15s%s\n", status, c.Name, wrap(c.Found))
		for _, part := range [][2]string{{"cost:", c.Cost}, {"change:", c.Change}, {"trade-off:", c.TradeOff}} {
			if part[1] != "" {
				fmt.Fprintf(&b, "%*s %s\n", indent-1, part[0], wrap(part[1]))
			}
		}
		if spaced = c.Change != ""; spaced {
			b.WriteByte('\n')
		}
	}
	if !spaced {
		b.WriteByte('\n')
	}
	fmt.Fprintf(&b, "%s, %s, %d ok, %d unknown. Nothing was changed.\n",
		units.Plural(count[Warn], "warning"), units.Plural(count[Note], "note"), count[OK], count[Unknown])
	_, err := io.WriteString(w, b.String())
	return err
}

// wrap breaks text to fit beside the labels.
func wrap(text string) string {
	return strings.TrimSpace(termtext.Paragraph(strings.Repeat(" ", indent), text))
}
