package advise

import (
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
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

// withColdStarts adds to the cost of n calls that sleep or wake. A woken thread finds its caches
// cold, which shows as user time: this takes the calls' share of that, up to their own cost.
func (a *analysis) withColdStarts(costNS, n float64) float64 {
	calls, _ := a.Totals.Total(profile.KindSyscall)
	split := toll.SplitOf(&a.Totals, a.Prices)
	if split == nil {
		return costNS
	}
	return costNS + min(costNS, max(split.UserNS, 0)*min(n/float64(max(calls, 1)), 1))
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

// userCodeAt is the sampled user code at the sites' lines. Beside the crossings, that is mostly the
// layers of a runtime or a library on the way to them.
func (a *analysis) userCodeAt(of sites) (ns float64) {
	type line struct {
		function, file string
		number         int
	}
	lines := map[line]bool{}
	for _, s := range of {
		lines[line{s.Function, s.File, s.Line}] = true
	}
	for i := range a.CPU {
		if spot := &a.CPU[i]; lines[line{spot.Function, spot.File, spot.Line}] {
			ns += float64(spot.NS)
		}
	}
	return ns
}

// withLayers adds to the cost of calls that go away the user code that leads to them. Some of that
// remains, so this takes half, up to the calls' own cost.
func (a *analysis) withLayers(costNS float64, of sites) float64 {
	return costNS + min(costNS, a.userCodeAt(of)/2)
}

// networkSoftIRQs is the time that receiving took on the target's threads, outside any call's time.
// On loopback, that includes delivering what they sent.
func (a *analysis) networkSoftIRQs() float64 {
	return float64(a.interrupt(profile.SoftIRQPrefix + "NET_RX").NS)
}
