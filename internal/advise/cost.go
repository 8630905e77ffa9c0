package advise

import "github.com/ringtoll/ringtoll/internal/profile"

// cost is the CPU time of the sites' crossings: the way in and out at the host's price, and for
// syscalls the time measured inside.
func (a *analysis) cost(of sites) (ns float64) {
	for _, s := range of {
		switch s.Kind {
		case profile.KindSyscall:
			ns += float64(s.Count)*a.Prices.SyscallNS + float64(profile.Value(s.CPUNS))
		case profile.KindFault:
			ns += float64(s.Count) * a.Prices.FaultNS
		}
	}
	return ns
}

// costOfSome is the cost of n of the sites' crossings, or of all if there are fewer.
func (a *analysis) costOfSome(of sites, n float64) float64 {
	return a.cost(of) * min(n/max(of.count(), 1), 1)
}
