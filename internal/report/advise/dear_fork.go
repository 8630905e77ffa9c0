package advise

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	minForks = 3
	// dearForkNS is the CPU time from which a fork is mostly the copying of page tables.
	dearForkNS = 1.5e6
)

// dearFork finds a large process that forks only to run another program.
func dearFork(a *analysis) {
	forks := a.open.calls(spawnCalls...).where(func(s *profile.Site) bool { return a.cost(sites{s}) >= dearForkNS*float64(s.Count) })
	for _, line := range forks.byLine() {
		n := line.count()
		// The child tears the copy down again as it execs, and the parent faults on each page that it next writes.
		execs := a.open.calls("execve", "execveat")
		faults := a.open.of(profile.KindFault).atLinesOf(line)
		saving := a.cost(line) + a.costOfEach(n, "execve") + a.cost(faults)
		if n < minForks || 2*execs.count() < n || !a.worth(saving) {
			continue
		}
		a.report(report{
			topic: "dear-fork", savingNS: saving, blamed: line, also: append(a.open.atLinesOf(line), execs...),
			summary: fmt.Sprintf("%s took %s each to copy the page tables, which the child dropped at once to run another program",
				a.amount(n, "fork", line), units.Duration(a.cost(line)/n)),
		})
	}
}
