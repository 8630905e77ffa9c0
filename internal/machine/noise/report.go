package noise

import (
	"fmt"
	"io"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// A Report is the gaps of one run.
type Report struct {
	Host        profile.Host `json:"host"`
	CPU         int          `json:"cpu"`
	DurationNS  int64        `json:"duration_ns"`
	ThresholdNS int64        `json:"threshold_ns"`
	// LoopNS is what one reading of the clock takes, and so the resolution.
	LoopNS   int64    `json:"loop_ns"`
	Warnings []string `json:"warnings"`

	Gaps      int64   `json:"gaps"`
	LostNS    int64   `json:"lost_ns"`
	LostShare float64 `json:"lost_share"`
	// The percentiles are of the gaps, not of the loop's turns, and good to three digits.
	P50NS     int64    `json:"p50_ns"`
	P90NS     int64    `json:"p90_ns"`
	P99NS     int64    `json:"p99_ns"`
	P999NS    int64    `json:"p999_ns"`
	MaxNS     int64    `json:"max_ns"`
	Histogram []Bucket `json:"histogram"`
	Longest   []Gap    `json:"longest"`
	// Causes is nil without eBPF. Its gaps and times add up to the run's.
	Causes  []Cause `json:"causes"`
	Spinner Spinner `json:"spinner"`

	// foreignPIDs says that ringtoll runs in a PID namespace, where the host's pids mean other processes.
	foreignPIDs bool
}

// A Bucket counts the gaps from one length up to, but not including, another.
type Bucket struct {
	FromNS int64 `json:"from_ns"`
	ToNS   int64 `json:"to_ns"`
	Count  int64 `json:"count"`
}

// A Gap is one of the longest.
type Gap struct {
	AtNS  int64  `json:"at_ns"` // since the start
	NS    int64  `json:"ns"`
	Cause string `json:"cause,omitempty"`
	// PID is the process, if the cause is a task, as the host numbers it.
	PID int `json:"pid,omitempty"`
}

// A Cause is what took some of the lost time.
type Cause struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// PIDs are the processes with a task of this name, the one that took most first.
	PIDs    []int `json:"pids,omitempty"`
	nsByPID map[int]int64
	// Gaps counts those in which it took the largest part.
	Gaps int64 `json:"gaps"`
	NS   int64 `json:"ns"`
	// MaxNS is the most that it took of one gap.
	MaxNS int64 `json:"max_ns"`
}

// Spinner is what the kernel counted for the spinning thread. Faults and voluntary switches
// would be noise of its own making.
type Spinner struct {
	Faults      int64 `json:"faults"`
	Voluntary   int64 `json:"voluntary_switches"`
	Involuntary int64 `json:"involuntary_switches"`
}

func (c Cause) label() string {
	if c.Kind == kindEntry || c.Kind == kindUnseen || c.Kind == kindNMI {
		return c.Name
	}
	return c.Kind + " " + c.Name
}

func (r *Report) pidNote(pids ...int) string {
	if len(pids) == 0 || pids[0] == 0 {
		return ""
	}
	note := fmt.Sprint("pid ", pids[0])
	if r.foreignPIDs {
		note = "host " + note
	}
	if len(pids) > 1 {
		note += " and others"
	}
	return " (" + note + ")"
}

func (r *Report) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// WriteText writes the report for a person.
func (r *Report) WriteText(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\nCPU %d for %s: %s of %s or more", host.Summary(r.Host), r.CPU,
		units.Duration(r.DurationNS), units.Plural(r.Gaps, "gap"), units.Duration(r.ThresholdNS))
	if r.Gaps > 0 {
		fmt.Fprintf(&b, " (%s/s), %s lost (%s)", units.Short(float64(r.Gaps)/float64(r.DurationNS)*1e9), units.Duration(r.LostNS), units.Percent(r.LostShare))
	}
	b.WriteByte('\n')
	for _, warning := range r.Warnings {
		fmt.Fprintf(&b, "! %s\n", termtext.Text(warning))
	}
	if r.Gaps > 0 {
		fmt.Fprintf(&b, "\np50 %s   p90 %s   p99 %s   p99.9 %s   longest %s\n", units.Duration(r.P50NS), units.Duration(r.P90NS),
			units.Duration(r.P99NS), units.Duration(r.P999NS), units.Duration(r.MaxNS))
		r.writeHistogram(&b)
		r.writeCauses(&b)
		fmt.Fprintf(&b, "\n%9s %9s\n", "LONGEST", "AT")
		for _, g := range r.Longest {
			fmt.Fprintln(&b, strings.TrimRight(fmt.Sprintf("%9s %9s  %s", units.Duration(g.NS), units.Duration(g.AtNS), termtext.Text(g.Cause)+r.pidNote(g.PID)), " "))
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (r *Report) writeHistogram(b *strings.Builder) {
	const barWidth = 40
	most := int64(1)
	for _, bucket := range r.Histogram {
		most = max(most, bucket.Count)
	}
	fmt.Fprintf(b, "\n%9s %9s %9s\n", "FROM", "TO", "GAPS")
	for _, bucket := range r.Histogram {
		bar := strings.Repeat("#", int((bucket.Count*barWidth+most-1)/most)) // a single gap still shows
		line := fmt.Sprintf("%9s %9s %9s  %s", units.Duration(bucket.FromNS), units.Duration(bucket.ToNS), units.Count(bucket.Count), bar)
		fmt.Fprintln(b, strings.TrimRight(line, " "))
	}
}

func (r *Report) writeCauses(b *strings.Builder) {
	const shown, layout = 15, "%9s %9s %9s %9s  %s\n"
	if r.Causes == nil {
		return
	}
	fmt.Fprintf(b, "\n"+layout, "TIME", "OF LOST", "GAPS", "LONGEST", "CAUSE")
	for _, c := range r.Causes[:min(shown, len(r.Causes))] {
		fmt.Fprintf(b, layout, units.Duration(c.NS), units.Percent(float64(c.NS)/float64(r.LostNS)),
			units.Count(c.Gaps), units.Duration(c.MaxNS), termtext.Text(c.label())+r.pidNote(c.PIDs...))
	}
	if len(r.Causes) > shown {
		fmt.Fprintf(b, "%41s%d more in --format json\n", "", len(r.Causes)-shown)
	}
}
