package advise

import (
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	minHerd = 3
	// minWastedWakeups is how many threads wake in vain for each connection, at the least.
	minWastedWakeups = 1.5
)

// thunderingHerd finds many threads or processes that all wake for each new connection. Most find
// it gone and sleep again without leaving their call, so it is the switches that tell.
func thunderingHerd(a *analysis) {
	accepts := a.open.calls(acceptCalls...)
	n := accepts.successes()
	acceptors := accepts.threadNames()
	onAcceptors := func(s *profile.Site) bool { return 2*onThreads(s, acceptors) >= s.Count }
	polls := a.open.calls(pollCalls...).foreground().where(onAcceptors)
	wakeups := a.open.of(profile.KindSwitch, pollCalls...).foreground().where(onAcceptors).count()
	wasted := wakeups - n - a.all.calls(readCalls...).successes() - polls.showing(profile.TraitShortTimeout)
	var herd int
	for i := range a.Threads {
		t := &a.Threads[i]
		if acceptors[t.Name] && t.Switches != nil && float64(t.Switches.Voluntary) >= manyShare*n {
			herd++
		}
	}
	if n < minPerObject || herd < minHerd || wasted < minWastedWakeups*n {
		return
	}
	// A call that is still under way at the end has its cost in the totals alone.
	var pollNS float64
	for _, name := range pollCalls {
		pollNS += a.costOfEach(wakeups, name)
	}
	if saving := pollNS*wasted/wakeups + a.costOfSome(accepts, accepts.sum(failures)); a.worth(saving) {
		a.report(report{
			topic: "thundering-herd", savingNS: saving, blamed: polls, also: slices.Concat(polls, accepts),
			summary: fmt.Sprintf("%s each woke about %.0f of %d threads that had nothing to do", a.amount(n, "connection", accepts), wasted/n, herd),
		})
	}
}
