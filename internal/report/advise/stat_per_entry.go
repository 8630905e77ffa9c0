package advise

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// minEntriesPerListing leaves out a walk that looks only at the directories.
const minEntriesPerListing = 2

// statPerEntry finds a function that lists directories, and then looks each entry up. One that
// checks a list of its own against the files, as git does, has no listing to take the type from.
func statPerEntry(a *analysis) {
	listings := map[[2]string]float64{}
	for _, s := range a.all.calls("getdents64", "getdents") {
		listings[[2]string{s.Function, s.File}] += float64(s.Count)
	}
	stats := a.open.calls(statCalls...).on(profile.ObjectPath).where(func(s *profile.Site) bool {
		// Without the source, as of du or tar, there is nothing to change, and the sizes are probably wanted.
		return s.File != "" && 2*failures(s) < s.Count && 2*onRecurring(s) < s.Count
	})
	for _, line := range stats.byLine() {
		n, listed := line.count(), listings[[2]string{line[0].Function, line[0].File}]
		saving := a.withLayers(a.cost(line), line)
		if listed == 0 || n < max(minEvents, minEntriesPerListing*listed) || !a.worth(saving) {
			continue
		}
		a.report(report{
			topic: "stat-per-entry", savingNS: saving, blamed: line,
			summary: fmt.Sprintf("%s on %s, in a function that has just listed them", a.amount(n, line[0].Name+" call", line), a.target(line)),
		})
	}
}
