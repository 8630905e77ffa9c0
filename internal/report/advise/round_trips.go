package advise

import (
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	minRoundTrips = 2000
	// maxRequestBytes is the mean size above which requests may be batches already.
	maxRequestBytes = 256
	// maxInFlight is the mean number of open requests up to which they go one at a time.
	maxInFlight = 1.2
	// minRoundTripShare of the run leaves out a program that has real work between its requests.
	minRoundTripShare = 0.5
	// maxTinyReplyBytes is less than any reply in HTTP, whose clients do not pipeline.
	maxTinyReplyBytes = 32
	// minSoleClientShare of the requests, on one connection, makes a server's load serial.
	minSoleClientShare = 0.8
	// keptByPipeline is the share of the round trips that remain in a pipeline.
	keptByPipeline = 1.0 / batchSize
)

// roundTrips finds many small requests of which each waits for the one before, at either end.
func roundTrips(a *analysis) {
	polls := a.open.calls(pollCalls...).foreground()
	for _, peer := range a.openPeers {
		n := float64(peer.Exchanges)
		writes, reads := a.open.calls(writeCalls...).with(peer), a.open.calls(readCalls...).with(peer)
		// A server's requests go one at a time only if it makes many for each of its own replies.
		if n < minRoundTrips || len(writes) == 0 || writes.bytes() > maxRequestBytes*n || n < maxPerRule*a.replies() ||
			float64(peer.WaitNS) > maxInFlight*float64(a.DurationNS) {
			continue
		}
		calls := slices.Concat(writes, reads, polls.heldUp(profile.ReasonReply))
		cpuNS, waitNS := a.withColdStarts(a.cost(calls), calls.count())+a.networkSoftIRQs(), calls.heldNS()
		if cpuNS+waitNS < minRoundTripShare*max(a.elapsedNS, a.cpuNS) {
			continue
		}
		a.explainPeer(peer)
		a.report(report{
			topic: "round-trips", subject: PeerName(peer), savingNS: cpuNS * (1 - keptByPipeline), waitNS: waitNS * (1 - keptByPipeline),
			blamed: writes, also: calls, at: a.askedAt(peer.Place),
			summary: fmt.Sprintf("%s of %s to %s, one at a time, each answered in %s", a.amount(n, "request", nil),
				units.Bytes(writes.bytes()/n), PeerName(peer), units.Duration(peer.P50NS)),
		})
	}

	n := a.replies()
	writes, reads := a.withClients(a.open.calls(writeCalls...)), a.withClients(a.open.calls(readCalls...))
	clients := writes.objects()
	if n < minRoundTrips || len(clients) == 0 || float64(clients[0].Count) < minSoleClientShare*writes.count() ||
		writes.bytes() > maxTinyReplyBytes*n || reads.bytes() > maxRequestBytes*n || writes.count() > minWritesPerReply*n {
		return
	}
	calls := slices.Concat(writes, reads, polls)
	cpuNS := a.withColdStarts(a.cost(calls), calls.count()) + a.networkSoftIRQs()
	if cpuNS >= minRoundTripShare*a.cpuNS && a.worth(cpuNS) {
		a.report(report{
			topic: "round-trips/client", savingNS: min(cpuNS, a.cpuNS) * (1 - keptByPipeline), blamed: writes, also: calls,
			summary: fmt.Sprintf("one of the %s sent %s of %s, and waited for each reply of %s", a.target(writes),
				a.amount(n, "request", nil), reads.meanSize(), writes.meanSize()),
		})
	}
}
