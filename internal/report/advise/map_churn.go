package advise

import (
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	minReleases = 100
	// A few cycles are enough when they cost this share of the CPU time, as those of a large buffer do.
	minLargeReleases = 8
	minLargeShare    = 0.25
	hugePageBytes    = 2 << 20
	// maxChunkPages is the size of a chunk of CPython's stack of frames.
	maxChunkPages = 4
)

// mapChurn finds memory that is given back to the kernel and then taken again, with the faults on it.
func mapChurn(a *analysis) {
	releases := a.open.calls("munmap", "madvise", "brk").where(func(s *profile.Site) bool { return s.Traits[profile.TraitReleased] > 0 })
	// Mapping one file after another is reading, not churn.
	maps := a.open.calls("mmap", "mmap2").mostly(profile.TraitRemapped).where(func(s *profile.Site) bool {
		return !mostly(s, profile.TraitFileBacked) || 2*onRecurring(s) >= s.Count
	})
	if files := a.open.calls("mmap", "mmap2").mostly(profile.TraitFileBacked); len(maps) == 0 && 2*files.count() >= releases.calls("munmap").count() {
		releases = releases.calls("madvise", "brk") // The faults are not those files' doing.
	}
	ofFiles := len(maps.mostly(profile.TraitFileBacked)) > 0
	faults := a.open.of(profile.KindFault).mostly(profile.TraitRemapped).where(func(s *profile.Site) bool {
		return ofFiles || !mostly(s, profile.TraitFileBacked)
	})
	n := releases.showing(profile.TraitReleased)
	cycles := min(n, maps.count()+faults.count())
	refaults := faults.showing(profile.TraitRemapped)
	saving := a.costOfSome(releases, cycles) + a.cost(maps) + a.costOfSome(faults, refaults)
	large := cycles >= minLargeReleases && refaults >= minEvents && saving >= minLargeShare*a.cpuNS
	if cycles < minReleases && !large || !a.worth(saving) {
		return
	}

	summary := a.amount(cycles, releases.groupBy(func(s *profile.Site) string { return s.Name })[0][0].Name+" call", releases) +
		" gave back memory that was then taken again"
	if refaults > 0 {
		summary += fmt.Sprintf(", at the price of %s%s", faults.tilde(), units.Plural(int64(refaults), "page fault"))
	}
	if shootdowns := a.interrupt(profile.InterruptTLBShootdown).Count; shootdowns >= minReleases {
		summary += "; the threads took " + units.Plural(shootdowns, "TLB shootdown")
	}
	// The line that allocates is the one to change. An allocator may release on behalf of any line.
	blamed := maps.blamable()
	for _, next := range []sites{releases.blamable(), faults} {
		if blamed.count() < cycles/2 {
			blamed = next
		}
	}
	topic := "map-churn"
	switch pages := refaults / cycles; {
	case pages >= hugePageBytes/pageBytes:
		topic = "map-churn/large"
	case pages <= maxChunkPages && 2*maps.count() >= cycles:
		topic = "map-churn/small"
	}
	a.report(report{
		topic: topic, savingNS: saving, summary: summary, blamed: blamed, also: slices.Concat(releases, maps, faults),
	})
}
