package advise

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// minLooksPerFind is how many empty looks for each useful call make a loop a spin. An event loop
// that reads until EAGAIN makes about one.
const minLooksPerFind = 5

// busyPoll finds loops that look for work without waiting, and mostly find none.
func busyPoll(a *analysis) {
	for _, polls := range a.open.calls().foreground().mostly(profile.TraitFoundNothing).byLine() {
		n := polls.showing(profile.TraitFoundNothing)
		saving := a.costOfSome(polls, n)
		if calls, _ := a.Totals.Total(profile.KindSyscall); a.Totals.Time != nil {
			// A spin takes all the time there is, so unobserved it would have used the observer's too.
			saving += float64(a.Totals.Time.ObserverNS) * min(n/float64(max(calls, 1)), 1)
		}
		if n < minEvents || !a.worth(saving) || n < minLooksPerFind*usefulCalls(a, polls) {
			continue
		}
		summary := fmt.Sprintf("%s found nothing and did not wait, %s of those made here",
			a.amount(n, polls[0].Name+" call", polls), units.Percent(n/polls.count()))
		if polls[0].Name == "sched_yield" {
			summary = a.amount(n, "sched_yield call", polls) + " spun instead of waiting"
		}
		// The loop around the call spins too.
		a.report(report{topic: "busy-poll", spins: true, savingNS: min(saving+a.userCodeAt(polls), max(saving, a.cpuNS)), blamed: polls, summary: summary})
	}
}

// usefulCalls counts the calls that moved data, on the threads that the sites ran on.
func usefulCalls(a *analysis, of sites) float64 {
	names := of.threadNames()
	return a.all.calls().sum(func(s *profile.Site) int64 {
		return min(onThreads(s, names), s.Count-failures(s), s.Bytes)
	})
}
