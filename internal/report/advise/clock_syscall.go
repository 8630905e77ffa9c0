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
		reportClock(a, fallbacks, 0, "fell through the vDSO into the kernel", fix{
			general: fmt.Sprintf("The host's clocksource (%s) cannot be read from user space: `ringtoll doctor` shows "+
				"the others on offer. Until that changes, read the clock once every N iterations.", cmp.Or(a.Host.Clocksource, "unknown")),
		}, "The kernel may have dropped the TSC because it drifted: read dmesg before you force it.")
	}
	for _, line := range reads.foreground().where(func(s *profile.Site) bool { return !throughVDSO(s) }).byLine() {
		reportClock(a, line, a.Prices.ClockNS, "went around the vDSO", fix{
			general: "Read the clock through the runtime's or libc's own function, which stays in user space.",
			golang:  "Call time.Now or time.Since, which use the vDSO, instead of the raw syscall.",
			c:       "Call libc's clock_gettime(), which uses the vDSO, instead of syscall().",
			rust:    "Call Instant::now or SystemTime::now, which use the vDSO, instead of the raw syscall.",
		}, "CPU-time clocks always enter the kernel; they are not counted here.")
	}
}

func throughVDSO(s *profile.Site) bool {
	return slices.ContainsFunc(s.Stack, func(f profile.Frame) bool { return strings.Contains(f.Module, "vdso") })
}

func reportClock(a *analysis, reads sites, remainingNS float64, how string, f fix, catch string) {
	n := reads.showing(profile.TraitVDSOClock)
	if saving := a.costOfSome(reads, n) - n*remainingNS; n >= minEvents && a.worth(saving) {
		a.report(report{
			rule: "clock-syscall", savingNS: saving, blamed: reads, fix: f, catch: catch,
			summary: fmt.Sprintf("%s %s", a.amount(n, reads[0].Name+" call", reads), how),
		})
	}
}
