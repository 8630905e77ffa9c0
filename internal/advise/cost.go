package advise

import (
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/toll"
)

// cost is the CPU time of the sites' crossings.
func (a *analysis) cost(of sites) (ns float64) {
	for _, s := range of {
		ns += toll.Site(s, a.Prices)
	}
	return ns
}

// costOfSome is the cost of n of the sites' crossings, or of all if there are fewer.
func (a *analysis) costOfSome(of sites, n float64) float64 {
	return a.cost(of) * min(n/max(of.count(), 1), 1)
}

// costPerCall is the mean cost of the named syscall over the whole target.
func (a *analysis) costPerCall(name string) float64 {
	row := a.Totals.Syscall(name)
	return toll.Syscall(&row, a.Prices) / float64(max(row.Count, 1))
}

// costOfEach is the cost of n calls of each name, or of all that the target made if they are fewer.
func (a *analysis) costOfEach(n float64, names ...string) (ns float64) {
	for _, name := range names {
		ns += min(n, float64(a.Totals.Syscall(name).Count)) * a.costPerCall(name)
	}
	return ns
}

// pageBytes is what the kernel handles at a time, however large the call.
const pageBytes = 4096

// savedByBuffer is what joining n small calls saves. The work for each page of data remains, and
// is taken to cost as much as one call does.
func (a *analysis) savedByBuffer(calls sites, n float64) float64 {
	size := min(calls.bytes()/calls.count(), profile.SmallBytes)
	return a.costOfSome(calls, n) * (1 - size/pageBytes)
}
