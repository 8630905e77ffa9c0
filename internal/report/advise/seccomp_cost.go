package advise

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	minFiltered = 10_000
	// minFilteredRate is in calls for each second of CPU time. At this rate a filter that takes
	// 300 ns reaches minCPUShare.
	minFilteredRate = 100_000
)

// seccompCost finds frequent calls that have to run a seccomp filter. The filter runs before the
// hooks do, so there is no figure for it.
func seccompCost(a *analysis) {
	calls := a.open.calls().mostly(profile.TraitFiltered)
	n := calls.showing(profile.TraitFiltered)
	if n < minFiltered || n*1e9 < minFilteredRate*a.cpuNS {
		return
	}
	hottest := calls.groupBy(func(s *profile.Site) string { return s.Name })[0]
	a.report(report{
		topic: "seccomp-cost", subject: hottest[0].Name, blamed: hottest, also: calls,
		summary: fmt.Sprintf("%s ran %s, because the kernel's cache does not allow them outright; %s were %s",
			a.amount(n, "call", calls), units.Plural(max(a.Target.SeccompFilters, 1), "seccomp filter"),
			units.Percent(hottest.count()/calls.count()), hottest[0].Name),
	})
}
