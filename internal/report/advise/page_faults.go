package advise

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	// Every program faults its memory in once, so first touches have higher thresholds than most.
	minFirstTouches    = 10_000
	minFirstTouchShare = 0.1

	minMajorFaults = 100
	minMajorShare  = 0.05 // of the recording, spent waiting
)

// pageFaults finds lines that keep touching new pages, or pages that must come from a disk.
func pageFaults(a *analysis) {
	for _, faults := range a.open.of(profile.KindFault, "major").byLine() {
		waitNS := faults.waitNS()
		if faults.count() < minMajorFaults || a.Totals.Time != nil && waitNS < max(minSlowNS, minMajorShare*a.elapsedNS) {
			continue
		}
		summary := a.amount(faults.count(), "major fault", faults) + " read their page from a disk"
		if waitNS > 0 {
			summary += ", and waited " + units.Duration(waitNS)
		}
		a.report(report{
			rule: "page-faults", summary: summary, blamed: faults,
			fix: fix{general: "Read the pages in before they are needed (madvise with MADV_WILLNEED, or MAP_POPULATE) and " +
				"keep them with mlock. If they were swapped out, the process needs more memory."},
			catch: "Locked pages count against RLIMIT_MEMLOCK, and are taken from everything else on the host.",
		})
	}

	processes := max(float64(a.Totals.Syscall("execve").Count), 1)
	for _, faults := range a.open.of(profile.KindFault, "minor").foreground().byLine() {
		n, cost := faults.count(), a.cost(faults)
		if n < minFirstTouches*processes || cost < minFirstTouchShare*a.cpuNS || !a.worth(cost) {
			continue
		}
		r := report{
			rule: "page-faults", savingNS: cost, blamed: faults,
			summary: fmt.Sprintf("%s on first touching memory, one page at a time", a.amount(n, "page fault", faults)),
			fix: fix{
				general: "Use the same memory again, fault it in at once (MAP_POPULATE, or mlock), or ask for huge pages (MADV_HUGEPAGE).",
				golang: "Use the same memory again (sync.Pool), or take it from hot.Alloc (github.com/ringtoll/ringtoll/hot), " +
					"which asks for huge pages and faults them in at once.",
			},
			catch: "Only reuse saves all of this: the other ways still clear each page, and keep it resident whether it is used or not.",
		}
		if 2*faults.showing(profile.TraitFileBacked) >= n {
			r.summary = a.amount(n, "page fault", faults) + " on first touching a mapped file"
			r.fix = fix{general: "Map the file with MAP_POPULATE, or use plain reads for a single pass over it."}
			r.catch = "Populating reads the whole file, used or not, and saves only part of this."
		}
		a.report(r)
	}
}
