package window

import (
	"slices"

	"github.com/ringtoll/ringtoll/internal/profile"
)

func hotspotsBetween(before, after []profile.Hotspot) []profile.Hotspot {
	rows := subtractRows(after, before, func(h profile.Hotspot) string { return framesKey(h.Stack) }, func(a, b profile.Hotspot) (profile.Hotspot, bool) {
		threads := map[string]int64{}
		for name, ns := range a.Threads {
			if ns > b.Threads[name] {
				threads[name] = ns - b.Threads[name]
			}
		}
		a.NS, a.Threads = a.NS-b.NS, threads
		return a, a.NS > 0
	})
	return largestFirst(rows, func(h profile.Hotspot) int64 { return h.NS })
}

func peersBetween(before, after []profile.Peer) []profile.Peer {
	rows := subtractRows(after, before, func(p profile.Peer) string { return p.Address }, func(a, b profile.Peer) (profile.Peer, bool) {
		a.Exchanges, a.WaitNS = less(a.Exchanges, b.Exchanges), less(a.WaitNS, b.WaitNS)
		a.Split, a.Connections = less(a.Split, b.Split), less(a.Connections, b.Connections)
		a.Latency = slices.Clone(a.Latency)
		for i := range min(len(a.Latency), len(b.Latency)) {
			a.Latency[i] = less(a.Latency[i], b.Latency[i])
		}
		for len(a.Latency) > 0 && a.Latency[len(a.Latency)-1] == 0 {
			a.Latency = a.Latency[:len(a.Latency)-1]
		}
		a.SetPercentiles()
		return a, a.Exchanges > 0
	})
	return largestFirst(rows, func(p profile.Peer) int64 { return p.WaitNS })
}

// stallsBetween returns those that are new. One that began before the window has a negative AtNS.
func stallsBetween(before, after *profile.Profile) []profile.Stall {
	key := func(s profile.Stall) [3]int64 { return [3]int64{int64(s.TID), s.AtNS, s.NS} }
	return subtractRows(after.Stalls, before.Stalls, key, func(stall, old profile.Stall) (profile.Stall, bool) {
		stall.AtNS, stall.Slices = stall.AtNS-before.DurationNS, slices.Clone(stall.Slices)
		for i := range stall.Slices {
			stall.Slices[i].AtNS -= before.DurationNS
		}
		return stall, old.NS == 0
	})
}

func subtractStallCount(a, b profile.StallCount) (profile.StallCount, bool) {
	return profile.StallCount{UpToNS: a.UpToNS, Count: a.Count - b.Count, NS: less(a.NS, b.NS)}, a.Count > b.Count
}
