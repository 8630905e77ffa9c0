package bench

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
)

// A tally gathers the readings of one row.
type tally struct {
	readings []reading
	failures []string
}

func (t *tally) add(r reading) {
	if r.Skipped != "" {
		t.failures = append(t.failures, r.Skipped)
	} else {
		t.readings = append(t.readings, r)
	}
}

// hopeless reports whether the row has failed twice without ever working.
func (t *tally) hopeless() bool { return len(t.readings) == 0 && len(t.failures) >= 2 }

func (t *tally) result(row row) pricelist.Result {
	result := pricelist.Result{Name: row.name, Per: row.per, About: row.about, Against: row.against}
	if len(t.readings) == 0 {
		result.Skipped = cmp.Or(cmp.Or(t.failures...), "interrupted before its turn")
		return result
	}
	result.Figure, result.Metrics = t.summarize(func(r reading) (float64, map[string]float64) { return r.NS, r.Metrics })
	for i, at := range t.readings[0].Curve {
		point := pricelist.Point{Bytes: at.Bytes}
		point.Figure, point.Metrics = t.summarize(func(r reading) (float64, map[string]float64) { return r.Curve[i].NS, r.Curve[i].Metrics })
		result.Curve = append(result.Curve, point)
	}
	result.Warnings = t.commonWarnings()
	if len(t.failures) > 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("%d of the samples failed: %s", len(t.failures), t.failures[0]))
	}
	if result.Curve == nil && result.HighNS-result.LowNS > result.NS/2 {
		result.Warnings = append(result.Warnings, "unsteady: the interval is wider than half the median")
	}
	return result
}

func (t *tally) summarize(part func(reading) (float64, map[string]float64)) (pricelist.Figure, map[string]float64) {
	var samples []float64
	values := map[string][]float64{}
	for _, r := range t.readings {
		ns, metrics := part(r)
		samples = append(samples, rounded(ns))
		for name, value := range metrics {
			values[name] = append(values[name], value)
		}
	}
	medians := map[string]float64{}
	for name := range values {
		medians[name] = rounded(median(values[name]))
	}
	figure := pricelist.Summarize(samples)
	figure.NS = rounded(figure.NS)
	return figure, medians
}

// commonWarnings keeps those of at least half the samples. Fewer cannot have moved the median.
func (t *tally) commonWarnings() []string {
	var common []string
	seen := map[string]int{}
	for _, r := range t.readings {
		for _, warning := range r.Warnings {
			if seen[warning]++; 2*seen[warning] >= len(t.readings) && !slices.Contains(common, warning) {
				common = append(common, warning)
			}
		}
	}
	return common
}
