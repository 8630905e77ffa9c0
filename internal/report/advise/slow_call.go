package advise

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	minSlowShare = 0.2 // of the recording
	// A loop that syncs is a finding sooner: the next disk may be a hundred times slower.
	minSyncs     = 20
	minSyncingNS = 2e6
	// slowCallNS is the mean wait from which a call other than a sync is slow.
	slowCallNS = 1e6
	// A peer is slow from slowCallNS only if the target is this idle, for otherwise replies queue
	// behind its own work. From slowPeerNS it always is.
	maxBusyShare = 0.25
	slowPeerNS   = 10e6
	// minPeerShare is of the target's CPU time.
	minPeerShare = 0.5
)

// slowSync finds lines that keep waiting for their data to reach a disk.
func slowSync(a *analysis) {
	// Switch sites hold only the calls that blocked, and so leave out preemption.
	for _, line := range byWaiting(a.open.of(profile.KindSwitch, syncCalls...).foreground().byLine()) {
		waitNS, syncs := line.waitNS(), a.open.calls(syncCalls...).atLinesOf(line)
		if len(syncs) == 0 || waitNS < max(minSyncingNS, minSlowShare*a.elapsedNS) || waitNS < minWaitNS && syncs.count() < minSyncs {
			continue
		}
		// A commit also writes, and may make and remove a journal, all from the one line.
		commit := a.open.atLinesOf(line)
		a.report(report{
			topic: "slow-call/sync", blamed: syncs, also: commit, summary: waitSummary(a, syncs.byCall()[0][0].Name, syncs, line),
			savingNS: a.cost(commit.calls()), waitNS: commit.of(profile.KindSwitch).waitNS(),
		})
	}
}

// slowPeer finds the peers whose replies the target spends much of its time waiting for.
func slowPeer(a *analysis) {
	lostNS := float64(a.DurationNS) - a.elapsedNS
	for _, peer := range a.openPeers {
		waitNS, mean := float64(peer.WaitNS), float64(peer.WaitNS/peer.Exchanges)
		slow := mean >= slowPeerNS || float64(peer.P50NS) >= slowCallNS && a.cpuNS+lostNS < maxBusyShare*float64(a.DurationNS)
		// A reply that is there counts as awaited until the thread gets a CPU.
		if !slow || waitNS-lostNS < max(minWaitNS, minPeerShare*a.cpuNS) {
			continue
		}
		a.explainPeer(peer)
		at := a.askedAt(peer.Place)
		if reads := a.all.calls(readCalls...).with(peer).heldUp().own(); len(reads) > 0 {
			at = reads.longestHeld().Place()
		}
		a.report(report{
			topic: "slow-call/peer", subject: PeerName(peer), waitNS: waitNS, also: a.open.with(peer), at: at,
			summary: fmt.Sprintf("%s to %s waited %s: %s at the median, and %s at p99", units.Plural(peer.Exchanges, "request"), PeerName(peer),
				units.Duration(waitNS), units.Duration(peer.P50NS), units.Duration(peer.P99NS)),
		})
	}
}

// slowCall finds the other lines that wait long: for a disk, a file's lock, a connection or room to send.
func slowCall(a *analysis) {
	waits := a.open.of(profile.KindSwitch).foreground().where(func(s *profile.Site) bool { return slowTopic(s) != "" })
	for _, line := range byWaiting(waits.byCall()) {
		waitNS, calls := line.waitNS(), a.open.calls(line[0].Name).atLinesOf(line)
		if len(calls) > 0 && waitNS >= max(minWaitNS, minSlowShare*a.elapsedNS, slowCallNS*min(calls.count(), line.count())) {
			a.report(report{
				topic: slowTopic(line[0]), subject: a.target(line), waitNS: waitNS, blamed: line,
				summary: waitSummary(a, line[0].Name, calls, line),
			})
		}
	}
}

func byWaiting(lines groups) groups {
	slices.SortStableFunc(lines, func(x, y sites) int { return cmp.Compare(y.waitNS(), x.waitNS()) })
	return lines
}

func waitSummary(a *analysis, name string, calls, waits sites) string {
	longest := slices.MaxFunc(waits, func(x, y *profile.Site) int { return cmp.Compare(profile.Value(x.MaxNS), profile.Value(y.MaxNS)) })
	summary := calls.tilde() + units.Plural(int64(calls.count()), name+" call")
	if len(waits.objects()) > 0 {
		summary += " on " + a.target(waits)
	}
	return summary + fmt.Sprintf(" waited %s; the longest waited %s", units.Duration(waits.waitNS()), units.Duration(profile.Value(longest.MaxNS)))
}

// slowTopic says what a site waits for, or "" if that may be new work.
func slowTopic(s *profile.Site) string {
	sends := slices.Contains(writeCalls, s.Name) || s.Name == "sendfile"
	switch kind := kindOf(s); {
	case s.Name == "connect":
		return "slow-call/peer"
	case sends && (kind == descriptor.TCP || kind == descriptor.Unix):
		return "slow-call/reader"
	case kind != descriptor.File || s.Name == "execve" || slices.Contains(syncCalls, s.Name):
		return ""
	case s.Name == "flock" || strings.HasPrefix(s.Name, "fcntl"):
		return "slow-call/file-lock"
	case isKernelFile(s.Objects[0].Name): // such as a terminal, which blocks until there is something to say
		return ""
	}
	return "slow-call/disk"
}

func isKernelFile(name string) bool {
	return strings.HasPrefix(name, "/dev/") || strings.HasPrefix(name, "/proc/") || strings.HasPrefix(name, "/sys/")
}
