package advise

import (
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

// A saving is worth a finding when it reaches all of these.
const (
	minEvents    = 1000
	minSavingNS  = 5e6
	minCPUShare  = 0.05  // of the target's CPU time
	minCoreShare = 0.002 // of one core, over the recording
)

// Waiting is worth a finding when it reaches both of these.
const (
	minWaitNS    = 50e6
	minWaitShare = 0.1 // of the recording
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
	// openPeers holds the peers that no finding has explained yet.
	openPeers []*profile.Peer
	// cpuNS is the target's CPU time without the observer's. Where the backend cannot see it, it is
	// the price of the crossings alone.
	cpuNS float64
	// elapsedNS is the recording's length without the time lost to a busy machine.
	elapsedNS float64
}

func newAnalysis(p *profile.Profile) *analysis {
	a := &analysis{Profile: p, findings: []Finding{}, all: sitesOf(p)}
	a.open = a.all
	for i := range p.Peers {
		if p.Peers[i].Exchanges > 0 {
			a.openPeers = append(a.openPeers, &p.Peers[i])
		}
	}
	// These keep an overestimate of what is left out from leaving nothing.
	const leastCPUShare, leastElapsedShare = 0.1, 0.05
	a.cpuNS = toll.Of(&p.Totals, p.Prices).NS()
	if t := p.Totals.Time; t != nil {
		a.cpuNS = max(float64(t.OnCPUNS-t.ObserverNS), leastCPUShare*float64(t.OnCPUNS))
	}
	var lostNS int64
	for i := range p.Threads {
		if t := p.Threads[i].Time; t != nil && p.Threads[i].Merged == 0 {
			lostNS = max(lostNS, t.RunnableNS)
		}
	}
	a.elapsedNS = max(float64(p.DurationNS-lostNS), leastElapsedShare*float64(p.DurationNS), 1)
	return a
}

// worth reports whether a saving is large enough to speak of.
func (a *analysis) worth(savingNS float64) bool {
	trivial := a.Timed() && savingNS < max(minSavingNS, minCoreShare*a.elapsedNS)
	return savingNS > 0 && savingNS >= minCPUShare*a.cpuNS && !trivial
}

// worthWaiting reports whether so much waiting is long enough to speak of.
func (a *analysis) worthWaiting(waitNS float64) bool {
	return waitNS >= max(minWaitNS, minWaitShare*a.elapsedNS)
}

func (a *analysis) replies() float64 { return float64(profile.Value(a.Totals.Replies)) }

func (a *analysis) explainPeer(peer *profile.Peer) {
	a.openPeers = slices.DeleteFunc(slices.Clone(a.openPeers), func(p *profile.Peer) bool { return p == peer })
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

// A report is a finding before it is put at a line and given its remedy.
type report struct {
	// topic is the rule's name, and after a slash which of its cases this is. It is a key of remedies.
	topic, summary string
	// subject is what a remedy calls SUBJECT, such as a peer.
	subject          string
	savingNS, waitNS float64
	// spins says that, unobserved, the program would fill the observer's share of the time with more calls.
	spins bool
	// blamed holds the sites of which the busiest line is named. They and also are explained.
	blamed, also sites
	// at is the line to name, if that is not one of blamed.
	at profile.Place
}

// report adds a finding. A rule offers its busiest candidates first, and those past maxPerRule are
// explained in silence.
func (a *analysis) report(r report) {
	explained := map[*profile.Site]bool{}
	for _, s := range slices.Concat(r.blamed, r.also) {
		explained[s] = true
	}
	a.open = a.open.where(func(s *profile.Site) bool { return !explained[s] })

	rule, _, _ := strings.Cut(r.topic, "/")
	if n := len(a.findings); n >= maxPerRule && a.findings[n-maxPerRule].Rule == rule {
		return
	}
	if r.at.Function == "" {
		r.at = r.blamed.busiestLine()
	}
	remedy := remedyFor(r.topic, a.evidence(&r))
	bounded := func(ns, most float64) int64 {
		if ns > 0 { // which a damaged profile's NaN is not
			return int64(min(ns, most))
		}
		return 0
	}
	if a.Totals.Time != nil && !r.spins {
		r.savingNS = min(r.savingNS, a.cpuNS) // prices and samples can add up to more than there was
	}
	a.findings = append(a.findings, Finding{
		Rule: rule, Summary: r.summary, Fix: strings.ReplaceAll(remedy.fix, "SUBJECT", r.subject), Catch: remedy.catch,
		SavingNS: bounded(r.savingNS, maxSavingNS), WaitNS: bounded(r.waitNS, min(float64(a.DurationNS), maxSavingNS)),
		Function: r.at.Function, File: r.at.File, Line: r.at.Line, Through: r.at.Through,
	})
}
