package render

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// A chart is drawn within a square of 100 by 100, with y upwards, which the page stretches.
type chart struct {
	Title string
	// Top and Bottom label the y axis.
	Top, Bottom string
	Ticks       []tick
	Bars        []bar
	// Line and Band are lists of points, as SVG writes them.
	Line, Band string
}

type tick struct {
	X     float64
	Label string
}

// A bar shows its label to whoever points at it.
type bar struct {
	X, Width, Height float64
	Label            string
}

func percentOf(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return math.Round(part/whole*1e4) / 100
}

func rateCharts(p *profile.Profile) (charts []chart) {
	if len(p.Timeline) < 2 || !p.Timed() {
		return nil
	}
	end := float64(p.DurationNS)
	for _, kind := range profile.Kinds {
		c := chart{Title: kindTitles[kind] + " a second", Bottom: "0", Ticks: []tick{{0, "0"}, {50, units.Duration(end / 2)}, {100, units.Duration(end)}}}
		var start int64
		var highest float64
		for _, interval := range p.Timeline {
			interval.EndNS = min(interval.EndNS, p.DurationNS)
			if n := countIn(&interval, kind); n > 0 && interval.EndNS > start {
				rate := float64(n) / float64(interval.EndNS-start) * 1e9
				highest = max(highest, rate)
				c.Bars = append(c.Bars, bar{percentOf(float64(start), end), percentOf(float64(interval.EndNS-start), end), rate,
					fmt.Sprintf("%s a second from %s to %s", units.Short(rate), units.Duration(start), units.Duration(interval.EndNS))})
			}
			start = interval.EndNS
		}
		if highest > 0 {
			c.Top = units.Short(highest)
			charts = append(charts, c.scaledTo(highest))
		}
	}
	return charts
}

func countIn(interval *profile.Interval, kind profile.Kind) int64 {
	switch kind {
	case profile.KindSyscall:
		return interval.Syscalls
	case profile.KindFault:
		return interval.Faults
	case profile.KindInterrupt:
		return profile.Value(interval.Interrupts)
	case profile.KindSwitch:
		return profile.Value(interval.Switches)
	}
	return interval.Signals
}

func (c chart) scaledTo(highest float64) chart {
	// The one slow call in a million is what a reader looks for, so it must stay visible.
	const leastHeight = 2
	for i := range c.Bars {
		c.Bars[i].Height = max(leastHeight, percentOf(c.Bars[i].Height, highest))
	}
	return c
}

// latencyCharts gives every call the same axis, so that they can be compared at a glance.
func latencyCharts(p *profile.Profile, top int) (charts []chart) {
	const usualCharts, mostBuckets = 12, 63
	calls := slices.DeleteFunc(callsOf(&p.Totals, p.Prices), func(call profile.Syscall) bool {
		return len(call.Latency) == 0 || len(call.Latency) > mostBuckets || slices.Max(call.Latency) <= 0
	})
	calls, _ = first(calls, top, usualCharts)
	low, high := mostBuckets, 0
	for _, call := range calls {
		low = min(low, slices.IndexFunc(call.Latency, func(n int64) bool { return n > 0 }))
		high = max(high, len(call.Latency))
	}
	x := func(bucket float64) float64 { return percentOf(bucket-float64(low), float64(high-low)) }
	var ticks []tick
	step := 10.0
	if high-low > 16 {
		step = 100
	}
	for ns := 1.0; math.Log2(ns) <= float64(high); ns *= step {
		if math.Log2(ns) >= float64(low) {
			ticks = append(ticks, tick{x(math.Log2(ns)), units.Duration(ns)})
		}
	}
	for _, call := range calls {
		highest := slices.Max(call.Latency)
		c := chart{Title: callName(&call), Top: units.Short(float64(highest)), Bottom: "0", Ticks: ticks}
		for bucket, n := range call.Latency {
			if n > 0 {
				c.Bars = append(c.Bars, bar{x(float64(bucket)), x(float64(low) + 0.9), float64(n), fmt.Sprintf("%s from %s to %s",
					units.Plural(n, "call"), units.Duration(math.Ldexp(1, bucket)), units.Duration(math.Ldexp(2, bucket)))})
			}
		}
		charts = append(charts, c.scaledTo(float64(highest)))
	}
	return charts
}

func points(xs, ys []float64) string {
	var out strings.Builder
	for i := range xs {
		fmt.Fprintf(&out, "%g,%g ", xs[i], ys[i])
	}
	return out.String()
}
