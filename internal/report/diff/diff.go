// Package diff compares two profiles: by kind, by call, by function and by finding.
//
// Nothing is matched by file or line, so an edit that moves code changes nothing. Runs of
// different lengths are put on one Basis first.
package diff

import (
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

// Options choose the basis. Requests, when not 0, make it Request.
type Options struct {
	Basis                         Basis
	RequestsBefore, RequestsAfter int64
}

// A Diff is what changed. Each list has its largest change first, but for Kinds.
type Diff struct {
	Basis    Basis     `json:"basis"`
	Before   Recording `json:"before"`
	After    Recording `json:"after"`
	Warnings []string  `json:"warnings"`
	// Times are the toll and the threads' CPU, waiting, runnable and held-up time, in nanoseconds.
	Times     []Row    `json:"times"`
	Kinds     []Row    `json:"kinds"`
	Calls     []Row    `json:"calls"`
	Functions []Row    `json:"functions"`
	Findings  Findings `json:"findings"`
}

// A Recording says what one side was.
type Recording struct {
	Name       string `json:"name"`
	Backend    string `json:"backend"`
	DurationNS int64  `json:"duration_ns"`
	Complete   bool   `json:"complete"`
	// Requests is how many requests, replies or exchanges the figures are divided by.
	Requests int64 `json:"requests,omitempty"`
}

// A Row is one quantity on both sides. A side that could not see it is nil.
type Row struct {
	Kind     profile.Kind `json:"kind,omitempty"`
	Name     string       `json:"name"`
	Function string       `json:"function,omitempty"`
	Before   *Figure      `json:"before"`
	After    *Figure      `json:"after"`
	// Change is after over before, less 1. It is nil when before is 0 or either is unseen.
	Change *float64 `json:"change"`
}

// A Figure is one side of a row.
type Figure struct {
	// Total is for the whole run. Value and TollNS are on the basis.
	Total     int64    `json:"total"`
	Value     float64  `json:"value"`
	TollNS    *float64 `json:"toll_ns,omitempty"`
	Estimated bool     `json:"estimated"`
}

// Findings sorts the findings of both sides. One that was kept is given as it is afterwards.
type Findings struct {
	Gone []advise.Finding `json:"gone"`
	New  []advise.Finding `json:"new"`
	Kept []advise.Finding `json:"kept"`
}

// Compare returns what changed from before to after.
func Compare(before, after *profile.Profile, options Options) (*Diff, error) {
	basis, warning, err := chooseBasis(before, after, options)
	if err != nil {
		return nil, err
	}
	all := warnings(before, after, basis)
	if warning != "" {
		all = append(all, warning)
	}
	a, b := newSide(before, basis, options.RequestsBefore), newSide(after, basis, options.RequestsAfter)
	// Two calibrations of one machine differ by noise alone, which must not pass for a change.
	if before.Host == after.Host && before.Prices.SyscallNS > 0 {
		b.prices = a.prices
	}
	a.hasToll = before.Backend == after.Backend
	b.hasToll = a.hasToll
	return &Diff{
		Basis:     basis,
		Before:    a.recording(),
		After:     b.recording(),
		Warnings:  all,
		Times:     inOrder(a.times(), b.times()),
		Kinds:     inOrder(a.kinds(), b.kinds()),
		Calls:     matched(a, b, (*side).calls),
		Functions: matched(a, b, (*side).functions),
		Findings:  compareFindings(advise.Findings(before), advise.Findings(after)),
	}, nil
}

func warnings(before, after *profile.Profile, basis Basis) []string {
	all := []string{}
	for i, p := range []*profile.Profile{before, after} {
		which := []string{"before", "after"}[i]
		if !p.Complete {
			all = append(all, which+": the profile is incomplete, so totals may be short")
		}
		for _, warning := range p.Warnings {
			all = append(all, which+": "+warning)
		}
		if basis == Run && !finished(p) {
			all = append(all, which+": the run was not a whole job, so its counts depend on its length; --per allows for that")
		}
	}
	if before.Backend != after.Backend {
		all = append(all, "the backends differ, so tolls are left out, and a finding may go or come for that reason alone")
	}
	if before.Host != after.Host {
		all = append(all, "the machines or kernels differ, and each toll is at its own machine's prices")
	}
	return all
}

func compareFindings(before, after []advise.Finding) Findings {
	key := func(f advise.Finding) [2]string { return [2]string{f.Rule, withoutOffset(f.Function)} }
	keys := func(findings []advise.Finding) map[[2]string]bool {
		set := map[[2]string]bool{}
		for _, f := range findings {
			set[key(f)] = true
		}
		return set
	}
	had, has := keys(before), keys(after)
	sorted := Findings{[]advise.Finding{}, []advise.Finding{}, []advise.Finding{}}
	for _, f := range before {
		if !has[key(f)] {
			sorted.Gone = append(sorted.Gone, f)
		}
	}
	for _, f := range after {
		if had[key(f)] {
			sorted.Kept = append(sorted.Kept, f)
		} else {
			sorted.New = append(sorted.New, f)
		}
	}
	return sorted
}
