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
// backend saw, then "toll" and, where time was seen, "waiting".
func Pprof(w io.Writer, p *profile.Profile) error {
	out := &pprof.Profile{
		DefaultSampleType: string(profile.KindSyscall),
		DurationNanos:     p.DurationNS,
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
	var kinds []profile.Kind
	for _, kind := range profile.Kinds {
		if _, seen := p.Totals.Total(kind); seen || kind == profile.KindSyscall {
			kinds = append(kinds, kind)
			out.SampleType = append(out.SampleType, &pprof.ValueType{Type: string(kind), Unit: "count"})
		}
	}
	out.SampleType = append(out.SampleType, &pprof.ValueType{Type: "toll", Unit: "nanoseconds"})
	if p.Totals.Time != nil {
		out.SampleType = append(out.SampleType, &pprof.ValueType{Type: "waiting", Unit: "nanoseconds"})
	}

	locations := pprofLocations{out, map[profile.Frame]*pprof.Location{}, map[[2]string]*pprof.Function{}}
	for site := range sitesOf(p) {
		index := slices.Index(kinds, site.Kind)
		if index < 0 {
			continue
		}
		sample := &pprof.Sample{
			Value: make([]int64, len(out.SampleType)),
			Label: map[string][]string{"kind": {string(site.Kind)}, "name": {termtext.Text(site.Name)}},
		}
		sample.Value[index] = site.Count
		sample.Value[len(kinds)] = int64(toll.Site(site, p.Prices))
		// A blocking call is a site of two kinds, and its wait must count once.
		if p.Totals.Time != nil && site.Kind == profile.KindSwitch {
			sample.Value[len(kinds)+1] = profile.Value(site.WaitNS)
		}
		if site.Estimated {
			sample.Label["estimated"] = []string{"true"}
		}
		for _, frame := range slices.Backward(pathOf(site)) {
			sample.Location = append(sample.Location, locations.of(frame))
		}
		out.Sample = append(out.Sample, sample)
	}
	return out.Write(w)
}

// pprofLocations adds each distinct frame to a pprof profile once.
type pprofLocations struct {
	out       *pprof.Profile
	locations map[profile.Frame]*pprof.Location
	functions map[[2]string]*pprof.Function
}

func (l *pprofLocations) of(frame profile.Frame) *pprof.Location {
	if location := l.locations[frame]; location != nil {
		return location
	}
	key := [2]string{frame.Function, frame.File}
	function := l.functions[key]
	if function == nil {
		function = &pprof.Function{ID: uint64(len(l.functions) + 1), Name: termtext.Text(frame.Function), Filename: termtext.Text(frame.File)}
		l.functions[key] = function
		l.out.Function = append(l.out.Function, function)
	}
	location := &pprof.Location{
		ID:      uint64(len(l.locations) + 1),
		Mapping: l.out.Mapping[0],
		Line:    []pprof.Line{{Function: function, Line: int64(frame.Line)}},
	}
	l.locations[frame] = location
	l.out.Location = append(l.out.Location, location)
	return location
}
