package advise

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

const (
	// minGILShare is of the CPU time, and minComputingShare the part of that in user code.
	minGILShare       = 0.5
	minComputingShare = 0.7
)

// gil finds Python threads that compute, and so take turns.
func gil(a *analysis) {
	waits, split := a.open.heldUp(profile.ReasonGIL), toll.SplitOf(&a.Totals, a.Prices)
	heldNS := waits.heldNS()
	if split == nil || !a.worthWaiting(heldNS) || heldNS < minGILShare*a.cpuNS || split.UserNS < minComputingShare*a.cpuNS {
		return
	}
	wanted := 1 + heldNS/a.cpuNS
	r := report{
		topic: "gil", waitNS: a.cpuNS * (1 - 1/min(wanted, float64(max(a.Host.CPUs, 1)))), blamed: waits,
		also: a.open.calls(futexCalls...).where(func(s *profile.Site) bool { return s.Language == "python" && s.Reason != profile.ReasonLock }),
		summary: fmt.Sprintf("the threads waited %s for the GIL and ran for %s: they could use %.1f CPUs, and it allows one",
			units.Duration(heldNS), units.Duration(a.cpuNS), wanted),
	}
	// The code that holds the GIL is the cause, not that which waits for it.
	if hot := HotFunctions(a.Profile); len(hot) > 0 {
		r.at = hot[0].Place
	}
	a.report(r)
}
