package pricelist

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/machine/host"
)

// MetricCPU is the metric for the CPU time of all the threads that a row keeps busy.
const MetricCPU = "cpu_ns"

const withinNoise = "within noise"

// Text writes the median, or that there is none to speak of.
func (f Figure) Text() string {
	if f.WithinNoise() {
		return withinNoise
	}
	return units.Duration(f.NS)
}

// Interval writes the interval, with its unit once where that will do.
func (f Figure) Interval() string {
	low, high := units.Duration(f.LowNS), units.Duration(f.HighNS)
	if number, unit, _ := strings.Cut(low, " "); strings.HasSuffix(high, " "+unit) {
		low = number
	}
	return low + " to " + high
}

// WriteText writes the list as a table.
func (l *List) WriteText(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintln(&b, host.Summary(l.Host))
	writeWarnings(&b, "", l.Warnings)
	const layout = "%-24s %12s  %-19s %s\n"
	fmt.Fprintf(&b, "\n"+layout, "NAME", "MEDIAN", "95% INTERVAL", "PER")
	for i, r := range l.Results {
		if i > 0 && group(r.Name) != group(l.Results[i-1].Name) {
			b.WriteByte('\n')
		}
		if r.Skipped != "" {
			fmt.Fprintf(&b, "%-24s %12s  %s\n", termtext.Text(r.Name), "not run", termtext.Text(r.Skipped))
			continue
		}
		fmt.Fprintf(&b, layout, termtext.Text(r.Name), r.Text(), r.Interval(), termtext.Text(r.Per+l.remarks(r)))
		for _, p := range r.Curve {
			line := fmt.Sprintf(layout, "  "+units.Bytes(float64(p.Bytes)), p.Text(), p.Interval(), termtext.Text(counts(p.Metrics)))
			fmt.Fprintln(&b, strings.TrimRight(line, " \n"))
		}
		writeWarnings(&b, "  ", r.Warnings)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func writeWarnings(b *strings.Builder, indent string, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintf(b, "%s! %s\n", indent, termtext.Text(warning))
	}
}

func group(name string) string {
	prefix, _, _ := strings.Cut(name, "/")
	return prefix
}

// remarks says what else a reader needs to weigh a row.
func (l *List) remarks(r Result) string {
	var text string
	if pages, ok := r.Metrics["pages"]; ok {
		text += " of " + units.Short(pages) + " pages"
	}
	if base, ok := l.Find(r.Against); ok && !base.WithinNoise() {
		_, name, _ := strings.Cut(base.Name, "/")
		if r.Differs(base.Figure) {
			text += fmt.Sprintf(", %sx %s", units.Short(r.NS/base.NS), name)
		} else {
			text += ", " + withinNoise + " of " + name
		}
	}
	if cpu, ok := r.Metrics[MetricCPU]; ok {
		text += ", " + units.Duration(cpu) + " of CPU with the poller"
	}
	return text
}

func counts(metrics map[string]float64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(metrics)) {
		parts = append(parts, units.Short(metrics[name])+" "+name)
	}
	return strings.Join(parts, ", ")
}
