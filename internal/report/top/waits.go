package top

import (
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

func peerRows(w *profile.Profile) (rows []row) {
	for i := range w.Peers {
		peer := &w.Peers[i]
		rows = append(rows, row{
			scope: scope{name: peer.Address}, label: advise.PeerName(peer) + at("  ", peer.Place), stack: peer.Stack,
			values: []float64{float64(peer.WaitNS), float64(peer.Exchanges), float64(peer.P50NS), float64(peer.P99NS)},
		})
	}
	return rows
}

func stallRows(p *profile.Profile, within scope) (rows []row) {
	for i := range p.Stalls {
		stall := &p.Stalls[i]
		if within.owner.PID != 0 && stall.PID != within.owner.PID {
			continue
		}
		label, note := stall.Thread+": "+advise.StallCause(stall)+at(" at ", stall.Place), ""
		if stall.WokenBy != nil && stall.Cause == profile.CauseBlocked {
			note = "woken by " + advise.WakerName(stall.WokenBy)
		}
		rows = append(rows, row{
			scope: scope{tid: stall.TID, name: fmt.Sprint(stall.AtNS)}, label: label, note: note, stack: stall.Stack,
			values: []float64{float64(stall.NS), float64(max(stall.AtNS, 0))},
		})
	}
	return rows
}

// at names a place after a prefix, and is empty if there is none.
func at(prefix string, place profile.Place) string {
	if place.Function == "" {
		return ""
	}
	return prefix + advise.Where(place)
}

func stallsIn(w *profile.Profile) (count int64) {
	for _, stalls := range w.StallCounts {
		count += stalls.Count
	}
	return count
}

// withoutStacks returns windows that keep only what a host knows of every process.
func withoutStacks(windows []*profile.Profile) []*profile.Profile {
	windows = slices.Clone(windows)
	for i, w := range windows {
		bare := *w
		bare.Sites, bare.CPU, bare.Peers = nil, nil, []profile.Peer{}
		windows[i] = &bare
	}
	return windows
}
