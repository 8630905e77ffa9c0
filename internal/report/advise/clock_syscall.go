package advise

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// clockSyscall finds reads of a clock that entered the kernel although the vDSO serves that clock.
func clockSyscall(a *analysis) {
	reads := a.open.calls().mostly(profile.TraitVDSOClock)
	if fallbacks := reads.where(throughVDSO); len(fallbacks) > 0 {
		// The host is at fault, whichever line asks.
		reportClock(a, "clock-syscall/host", fallbacks, 0, "fell through the vDSO into the kernel")
	}
	for _, line := range reads.foreground().where(func(s *profile.Site) bool { return !throughVDSO(s) }).byLine() {
		reportClock(a, "clock-syscall", line, a.Prices.ClockNS, "went around the vDSO")
	}
}

func throughVDSO(s *profile.Site) bool {
	return slices.ContainsFunc(s.Stack, func(f profile.Frame) bool { return strings.Contains(f.Module, "vdso") })
}

func reportClock(a *analysis, topic string, reads sites, remainingNS float64, how string) {
	n := reads.showing(profile.TraitVDSOClock)
	if saving := a.costOfSome(reads, n) - n*remainingNS; n >= minEvents && a.worth(saving) {
		a.report(report{
			topic: topic, subject: cmp.Or(a.Host.Clocksource, "unknown"), savingNS: saving, blamed: reads,
			summary: fmt.Sprintf("%s %s", a.amount(n, reads[0].Name+" call", reads), how),
		})
	}
}
