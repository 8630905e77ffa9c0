// Package pricelist is the plain data that `ringtoll bench` produces: its file format, its text
// and the comparison of two lists.
package pricelist

import (
	"encoding/json"
	"slices"

	"golang.org/x/perf/benchmath"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// A List is what crossings cost on one host.
type List struct {
	Format  string       `json:"format"`
	Version int          `json:"version"`
	Host    profile.Host `json:"host"`
	// Warnings are those that weaken every row.
	Warnings []string `json:"warnings"`
	Results  []Result `json:"results"`
}

// New returns an empty list for a host.
func New(host profile.Host) *List {
	return &List{Format: formatName, Version: formatVersion, Host: host, Warnings: []string{}, Results: []Result{}}
}

// A Figure is a median with its 95% confidence interval. One that is the difference of two
// timings can be negative.
type Figure struct {
	NS      float64   `json:"ns"`
	LowNS   float64   `json:"low_ns"`
	HighNS  float64   `json:"high_ns"`
	Samples []float64 `json:"samples,omitempty"`
}

// A Result is one row.
type Result struct {
	Name string `json:"name"`
	Figure
	// Per is the unit of work, such as "call" or "round trip".
	Per   string `json:"per"`
	About string `json:"about,omitempty"`
	// Against names the row that this one is an alternative to.
	Against string `json:"against,omitempty"`
	// Skipped says why the row could not run. Its figure is then null in JSON.
	Skipped  string   `json:"skipped,omitempty"`
	Warnings []string `json:"warnings"`
	// Metrics are medians of other quantities for one unit of work, such as "switches" or "cpu_ns".
	Metrics map[string]float64 `json:"metrics,omitempty"`
	Curve   []Point            `json:"curve,omitempty"`
}

// A Point is a row's figure for one size of working set.
type Point struct {
	Bytes int `json:"bytes"`
	Figure
	Metrics map[string]float64 `json:"metrics,omitempty"`
}

// MarshalJSON gives a skipped row null for a price, which no script can take for "free".
func (r Result) MarshalJSON() ([]byte, error) {
	type fields Result
	if r.Warnings == nil {
		r.Warnings = []string{}
	}
	if r.Skipped == "" {
		return json.Marshal(fields(r))
	}
	return json.Marshal(struct {
		fields
		NS     *float64 `json:"ns"`
		LowNS  *float64 `json:"low_ns"`
		HighNS *float64 `json:"high_ns"`
	}{fields: fields(r)})
}

// MinSamples is the fewest samples that give a median a 95% interval.
const MinSamples = 6

// Summarize returns the median of at least one sample. With fewer than MinSamples, the interval
// is their range.
func Summarize(samples []float64) Figure {
	sample := benchmath.NewSample(slices.Clone(samples), &benchmath.DefaultThresholds)
	summary := benchmath.AssumeNothing.Summary(sample, 0.95)
	return Figure{
		NS:      summary.Center,
		LowNS:   max(summary.Lo, slices.Min(samples)),
		HighNS:  min(summary.Hi, slices.Max(samples)),
		Samples: samples,
	}
}

// WithinNoise reports whether the figure cannot be told from nothing.
func (f Figure) WithinNoise() bool { return f.LowNS <= 0 }

// Differs reports whether two figures' intervals lie apart. This is stricter than a rank test,
// which is wanted: samples from one run share that run's mood.
func (f Figure) Differs(other Figure) bool { return f.HighNS < other.LowNS || other.HighNS < f.LowNS }

// Find returns the named row, if it ran.
func (l *List) Find(name string) (Result, bool) {
	i := slices.IndexFunc(l.Results, func(r Result) bool { return r.Name == name && r.Skipped == "" })
	if i < 0 {
		return Result{}, false
	}
	return l.Results[i], true
}
