package advise

import (
	"cmp"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

// A saving is worth a finding when it reaches all three of these.
const (
	minEvents    = 1000
	minCPUShare  = 0.03  // of the target's CPU time
	minCoreShare = 0.002 // of one core, over the recording
)

// maxSavingNS keeps the figures of a damaged profile within an int64.
const maxSavingNS = 1 << 62

// maxPerRule keeps one rule from filling the report.
const maxPerRule = 3

// An analysis is a profile, with what the rules have made of it so far.
type analysis struct {
	*profile.Profile
	findings []Finding
	// open holds those of all the sites that no finding has explained yet.
	all, open sites
	// cpuNS is the target's CPU time without the observer's. Where the backend cannot see it, it is
	// the price of the crossings alone.
	cpuNS float64
	// elapsedNS is the recording's length without the time lost to a busy machine.
	elapsedNS float64
}

func newAnalysis(p *profile.Profile) *analysis {
	a := &analysis{Profile: p, findings: []Finding{}, all: sitesOf(p)}
	a.open = a.all
	a.cpuNS = toll.Of(&p.Totals, p.Prices).NS()
	if t := p.Totals.Time; t != nil {
		a.cpuNS = float64(max(t.OnCPUNS-t.ObserverNS, t.OnCPUNS/10))
	}
	var lostNS int64
	for i := range p.Threads {
		if t := p.Threads[i].Time; t != nil && p.Threads[i].Merged == 0 {
			lostNS = max(lostNS, t.RunnableNS)
		}
	}
	a.elapsedNS = float64(max(p.DurationNS-lostNS, p.DurationNS/20, 1))
	return a
}

// worth reports whether a saving is large enough to speak of.
func (a *analysis) worth(savingNS float64) bool {
	idle := a.Timed() && savingNS < minCoreShare*a.elapsedNS
	return savingNS > 0 && savingNS >= minCPUShare*a.cpuNS && !idle
}

func (a *analysis) reported(rule string) bool {
	return slices.ContainsFunc(a.findings, func(f Finding) bool { return f.Rule == rule })
}

// interrupt returns the total of that name, or an empty one.
func (a *analysis) interrupt(name string) profile.Interrupt {
	for _, row := range a.Totals.Interrupts {
		if row.Name == name {
			return row
		}
	}
	return profile.Interrupt{}
}

// perSecond is the rate by which a rule judges.
func (a *analysis) perSecond(n float64) float64 { return n * 1e9 / a.elapsedNS }

// amount writes a count of events with its rate: "~12,000 calls (4k/s)".
func (a *analysis) amount(n float64, noun string, from sites) string {
	text := units.Plural(int64(n+0.5), noun)
	if a.Backend == profile.BackendPtrace {
		return from.tilde() + text // ptrace stretches the run, so a rate would mislead
	}
	return from.tilde() + text + " (" + units.Short(n*1e9/float64(max(a.DurationNS, 1))) + "/s)"
}

// A report is a finding before it is put at a line and into a language.
type report struct {
	rule, summary string
	fix           fix
	catch         string
	savingNS      float64
	// blamed holds the sites of which the busiest line is named. They and also are explained.
	blamed, also sites
}

// A fix is one piece of advice, for each language that has its own.
type fix struct{ general, golang, c, rust string }

func (f fix) in(language string) string {
	return cmp.Or(map[string]string{"go": f.golang, "c": f.c, "c++": f.c, "rust": f.rust}[language], f.general)
}

// report adds a finding. A rule offers its busiest candidates first, and those past maxPerRule are
// explained in silence.
func (a *analysis) report(r report) {
	explained := map[*profile.Site]bool{}
	for _, s := range slices.Concat(r.blamed, r.also) {
		explained[s] = true
	}
	a.open = a.open.where(func(s *profile.Site) bool { return !explained[s] })

	if n := len(a.findings); n >= maxPerRule && a.findings[n-maxPerRule].Rule == r.rule {
		return
	}
	finding := Finding{Rule: r.rule, Summary: r.summary, Fix: r.fix.general, Catch: r.catch, SavingNS: int64(min(r.savingNS, maxSavingNS))}
	if len(r.blamed) > 0 {
		finding.Fix = r.fix.in(r.blamed[0].Language)
	}
	if lines := r.blamed.blamable().byLine(); len(lines) > 0 {
		at := lines[0][0]
		finding.Function, finding.File, finding.Line = at.Function, at.File, at.Line
		finding.Fix = r.fix.in(at.Language)
	}
	a.findings = append(a.findings, finding)
}
