package lint

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
	"github.com/ringtoll/ringtoll/internal/seccomp/needs"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/workload"
)

const (
	ruleDenied = "denied"
	maxSites   = 5
)

// recorded finds the recorded calls that the filter would deny.
func (l *linter) recorded(w *workload.Workload) {
	if short := w.Short(); short != nil {
		l.add(Warning, ruleDenied, policy.Place{}, "%s is incomplete, so calls that it lacks may be denied too", short.Path)
	}
	for _, call := range w.Calls {
		switch passes := l.passing(l.space.For(l.answers, call.Call)); passes {
		case meaning.All:
		case meaning.None:
			l.deniedOutright(call)
		default:
			l.deniedByArguments(call, passes)
		}
	}
}

func (l *linter) deniedOutright(call workload.Call) {
	answer := l.space.At(l.answers, call.Call)
	finding := Finding{Severity: Error, Rule: ruleDenied, Place: l.placeOf(call.Call)}
	finding.Message = fmt.Sprintf("%s%s would be denied with %v: %s recorded", call.Name, l.foreign(call), answer, units.Plural(call.Count, "call"))
	if older := needs.Older[call.Name]; answer == filter.ENOSYS && older != nil && l.treatment(call.ABI, older[0]).usable() {
		finding.Severity = Note
		finding.Message += "; programs then fall back to " + older[0]
	}
	for _, site := range call.Sites {
		finding.Sites = withSite(finding.Sites, site, site.Count)
	}
	l.addFinding(withBusiestSites(finding))
}

func (l *linter) deniedByArguments(call workload.Call, passes meaning.Node) {
	finding := Finding{Severity: Error, Rule: ruleDenied}
	sampled, unsure := false, false
	for _, site := range call.Sites {
		for _, args := range site.Args {
			sampled = true
			var known []policy.Condition
			for _, i := range profile.Selectors(call.Name) {
				known = append(known, policy.Condition{Index: i, Op: policy.Equal, Value: args.Values[i]})
			}
			possible := l.space.Meeting(known)
			if passing := l.space.And(possible, passes); passing != meaning.None {
				unsure = unsure || passing != possible
				continue
			}
			if denied := call.With(args); finding.Sites == nil {
				finding.Place = l.placeOf(denied)
				finding.Message = fmt.Sprintf("%s%s would be denied with %v for its arguments",
					denied.Signature(), l.foreign(call), l.space.At(l.answers, denied))
			}
			finding.Sites = withSite(finding.Sites, site, args.Count)
		}
	}
	switch {
	case finding.Sites != nil:
		l.addFinding(withBusiestSites(finding))
	case unsure || !sampled:
		l.add(Warning, ruleDenied, l.placeOf(l.space.ExampleOf(passes, call.Call)),
			"%s%s may be denied: that depends on arguments that the recording does not hold", call.Name, l.foreign(call))
	}
}

func (l *linter) foreign(call workload.Call) string {
	if call.ABI == l.Host.Native {
		return ""
	}
	return " on " + call.ABI.String()
}

// withSite adds calls to a site's line. Several stacks can share one.
func withSite(sites []Site, site profile.Site, count int64) []Site {
	i := slices.IndexFunc(sites, func(s Site) bool { return s.Function == site.Function && s.File == site.File && s.Line == site.Line })
	if i < 0 {
		i, sites = len(sites), append(sites, Site{Function: site.Function, File: site.File, Line: site.Line})
	}
	sites[i].Count += count
	sites[i].Estimated = sites[i].Estimated || site.Estimated
	return sites
}

func withBusiestSites(f Finding) Finding {
	slices.SortStableFunc(f.Sites, func(a, b Site) int { return cmp.Compare(b.Count, a.Count) })
	if len(f.Sites) > maxSites {
		f.Message += fmt.Sprintf(", from %d lines, of which these are the busiest", len(f.Sites))
		f.Sites = f.Sites[:maxSites]
	}
	return f
}
