package advise

import (
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	minWakeups        = 200
	minWakeupRate     = 150 // a second
	maxLooksPerWakeup = 8
	minWakeupsPerUse  = 2 // for each call that moved data
)

// timerWakeups finds threads that wake from short timeouts with nothing to do.
func timerWakeups(a *analysis) {
	sleeps := a.open.calls().mostly(profile.TraitShortTimeout)
	for _, line := range sleeps.foreground().byLine() {
		reportWakeups(a, line, "")
	}
	// Go's scheduler waits for the program's next timer in the poller. Sysmon's sleeps are its own.
	timers := sleeps.calls("epoll_pwait", "epoll_wait", "epoll_pwait2").where(func(s *profile.Site) bool { return s.Background })
	if len(timers) > 0 {
		reportWakeups(a, timers, "; the Go runtime waits there for the program's next time.Sleep, Timer or Ticker")
	}
}

func reportWakeups(a *analysis, sleeps sites, note string) {
	n := sleeps.showing(profile.TraitShortTimeout)
	if n < minWakeups || a.perSecond(n) < minWakeupRate || n < minWakeupsPerUse*usefulCalls(a, sleeps) {
		return
	}
	// The looks that go with each wake-up go away with it.
	names := sleeps.threadNames()
	looks := a.open.calls().mostly(profile.TraitFoundNothing).where(func(s *profile.Site) bool {
		return 2*onThreads(s, names) >= s.Count && float64(s.Count) <= maxLooksPerWakeup*n
	})
	saving := a.withColdStarts(a.costOfSome(sleeps, n)+a.cost(looks), n+looks.count())
	if saving <= 0 || saving < minCPUShare*a.cpuNS {
		return
	}
	summary := a.amount(n, sleeps[0].Name+" call", sleeps) + " ran out a short timeout"
	if waitNS := sleeps.waitNS(); waitNS > 0 {
		summary += ", after " + units.Duration(waitNS/sleeps.count()) + " on average"
	}
	a.report(report{
		topic: "timer-wakeups", savingNS: saving, blamed: sleeps, also: looks,
		summary: summary + ", with little or no I/O between them" + note,
	})
}
