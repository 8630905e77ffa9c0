package render

import (
	"io"
	"slices"

	pprof "github.com/google/pprof/profile"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

// Pprof writes a profile that `go tool pprof` opens. It has a sample type for each kind that the
// backend saw, then "toll" and, where time was seen, "waiting", "held" and "cpu".
func Pprof(w io.Writer, p *profile.Profile) error { return LabelledPprof(w, p, nil) }

// LabelledPprof is Pprof with some more labels on every sample.
func LabelledPprof(w io.Writer, p *profile.Profile, labels map[string]string) error {
	b := newPprofBuilder(p, labels)
	for site := range sitesOf(p) {
		if _, seen := b.columns[string(site.Kind)]; !seen {
			continue
		}
		siteLabels := map[string]string{"kind": string(site.Kind), "name": site.Name}
		if site.Estimated {
			siteLabels["estimated"] = "true"
		}
		path, paid := pathOf(site), int64(toll.Site(site, p.Prices))
		inside, rest := kernelPaths(site, paid)
		values := map[string]int64{string(site.Kind): site.Count, "toll": rest, "cpu": rest}
		// A blocking call is a site of two kinds, and its wait must count once.
		if site.Kind == profile.KindSwitch {
			values["waiting"], values["held"] = profile.Value(site.WaitNS), site.HeldNS
		}
		b.add(path, values, siteLabels)
		for _, k := range inside {
			b.add(slices.Concat(path, k.frames), map[string]int64{"toll": k.ns, "cpu": k.ns}, siteLabels)
		}
	}
	for i := range p.CPU {
		b.add(hotspotPath(&p.CPU[i]), map[string]int64{"cpu": p.CPU[i].NS}, map[string]string{"kind": "user", "estimated": "true"})
	}
	return b.out.Write(w)
}

func newPprofBuilder(p *profile.Profile, labels map[string]string) *pprofBuilder {
	out := &pprof.Profile{
		DefaultSampleType: string(profile.KindSyscall),
		DurationNanos:     p.DurationNS,
		// Parca and Pyroscope make the period's type a part of each series' name. Times are not
		// counts of samples, so the period itself is 1.
		PeriodType: &pprof.ValueType{Type: "cpu", Unit: "nanoseconds"}, Period: 1,
		Mapping: []*pprof.Mapping{{
			ID: 1, File: termtext.Text(p.Target.Name),
			// These stop pprof from looking for the binary.
			HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
		}},
	}
	if !p.Started.IsZero() {
		out.TimeNanos = p.Started.UnixNano()
	}
	for _, warning := range p.Warnings {
		out.Comments = append(out.Comments, termtext.Text(warning))
	}
	b := &pprofBuilder{out, labels, map[string]int{}, map[profile.Frame]*pprof.Location{}, map[[2]string]*pprof.Function{}}
	column := func(seen bool, name, unit string) {
		if seen {
			b.columns[name] = len(out.SampleType)
			out.SampleType = append(out.SampleType, &pprof.ValueType{Type: name, Unit: unit})
		}
	}
	for _, kind := range profile.Kinds {
		_, seen := p.Totals.Total(kind)
		column(seen || kind == profile.KindSyscall, string(kind), "count")
	}
	column(true, "toll", "nanoseconds")
	column(p.Totals.Time != nil, "waiting", "nanoseconds")
	column(p.StallNS > 0, "held", "nanoseconds")
	column(p.CPU != nil, "cpu", "nanoseconds")
	return b
}

// add leaves out the values that the profile has no sample type for.
func (b *pprofBuilder) add(path []profile.Frame, values map[string]int64, labels map[string]string) {
	sample := &pprof.Sample{Value: make([]int64, len(b.columns)), Label: map[string][]string{}}
	for name, column := range b.columns {
		sample.Value[column] = values[name]
	}
	for _, set := range []map[string]string{b.labels, labels} {
		for key, value := range set {
			sample.Label[key] = []string{termtext.Text(value)}
		}
	}
	for _, frame := range slices.Backward(path) {
		sample.Location = append(sample.Location, b.location(frame))
	}
	b.out.Sample = append(b.out.Sample, sample)
}

// A pprofBuilder adds each distinct frame to a pprof profile once.
type pprofBuilder struct {
	out       *pprof.Profile
	labels    map[string]string
	columns   map[string]int
	locations map[profile.Frame]*pprof.Location
	functions map[[2]string]*pprof.Function
}

func (b *pprofBuilder) location(frame profile.Frame) *pprof.Location {
	if location := b.locations[frame]; location != nil {
		return location
	}
	key := [2]string{frame.Function, frame.File}
	function := b.functions[key]
	if function == nil {
		function = &pprof.Function{ID: uint64(len(b.functions) + 1), Name: termtext.Text(frame.Function), Filename: termtext.Text(frame.File)}
		b.functions[key] = function
		b.out.Function = append(b.out.Function, function)
	}
	location := &pprof.Location{
		ID:      uint64(len(b.locations) + 1),
		Mapping: b.out.Mapping[0],
		Line:    []pprof.Line{{Function: function, Line: int64(frame.Line)}},
	}
	b.locations[frame] = location
	b.out.Location = append(b.out.Location, location)
	return location
}
