package advise

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	// Every program faults its memory in once, so first touches have higher thresholds than most.
	minFirstTouches    = 20_000
	minFirstTouchShare = 0.1

	minMajorFaults = 100
	minMajorShare  = 0.05 // of the recording, spent waiting
)

// pageFaults finds lines that keep touching new pages, or pages that must come from a disk.
func pageFaults(a *analysis) {
	for _, faults := range a.open.of(profile.KindFault, "major").byLine() {
		waitNS := faults.waitNS()
		if faults.count() < minMajorFaults || a.Totals.Time != nil && waitNS < max(minWaitNS, minMajorShare*a.elapsedNS) {
			continue
		}
		summary := a.amount(faults.count(), "major fault", faults) + " read their page from a disk"
		if waitNS > 0 {
			summary += ", and waited " + units.Duration(waitNS)
		}
		a.report(report{
			topic: "page-faults/major", waitNS: waitNS, summary: summary, blamed: faults,
		})
	}

	processes := max(float64(a.Totals.Syscall("execve").Count), 1)
	for _, faults := range a.open.of(profile.KindFault, "minor").foreground().byLine() {
		n, cost := faults.count(), a.cost(faults)
		if n < minFirstTouches*processes || cost < minFirstTouchShare*a.cpuNS || !a.worth(cost) {
			continue
		}
		r := report{
			topic: "page-faults", savingNS: cost, blamed: faults,
			summary: fmt.Sprintf("%s on first touching memory, one page at a time", a.amount(n, "page fault", faults)),
		}
		if 2*faults.showing(profile.TraitFileBacked) >= n {
			r.summary = a.amount(n, "page fault", faults) + " on first touching a mapped file"
			r.topic = "page-faults/file"
		}
		a.report(r)
	}
}
