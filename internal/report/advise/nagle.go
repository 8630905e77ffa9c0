package advise

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	minAckDelays = 5
	ackDelayNS   = 42e6
	// minWritesPerReply is the mean from which replies are sent in pieces.
	minWritesPerReply = 1.5
)

// nagle finds messages that are written in pieces, of which the last is held back until the other
// end sends an ACK, which that delays in turn.
func nagle(a *analysis) {
	writes := a.open.calls(writeCalls...).on(descriptor.TCP)
	delayed := a.all.calls().showing(profile.TraitAckDelay)
	for _, peer := range a.openPeers {
		requests := writes.with(peer)
		switch n := float64(peer.Exchanges); {
		case len(requests) == 0 || n < minAckDelays:
		case 2*peer.Split >= peer.Exchanges && isAckDelay(float64(peer.P50NS)):
			a.explainPeer(peer)
			a.report(report{
				topic: "nagle", waitNS: float64(peer.WaitNS), blamed: requests, at: a.askedAt(peer.Place),
				summary: fmt.Sprintf("%s to %s were written in pieces, and each then took %s, as long as a delayed ACK does",
					units.Plural(peer.Split, "request"), PeerName(peer), units.Duration(peer.P50NS)),
			})
		case 2*delayed >= n && peer.P50NS < profile.LeastAckDelayNS/2 && !a.serves() && a.all.calls(readCalls...).with(peer).successes() >= minWritesPerReply*n:
			a.explainPeer(peer)
			a.report(report{
				topic: "nagle/peer", subject: PeerName(peer), waitNS: delayed * ackDelayNS, at: a.askedAt(peer.Place),
				summary: fmt.Sprintf("replies from %s began within %s, but %s for the rest took as long as a delayed ACK does",
					PeerName(peer), units.Duration(peer.P50NS), units.Plural(int64(delayed), "wait")),
			})
		}
	}

	replies, n := a.withClients(writes), a.replies()
	if n < minAckDelays || replies.count() < minWritesPerReply*n || a.reported("nagle") || a.turnsNagleOff() {
		return
	}
	// A thread that serves many clients never waits that long, but each connection keeps the pace.
	paced := false
	if clients := replies.objects(); len(clients) > 0 {
		repliesToOne := float64(clients[0].Count) * n / replies.count()
		paced = repliesToOne >= minPerObject/minAckDelays && isAckDelay(float64(a.DurationNS)/repliesToOne)
	}
	if 2*delayed >= n || paced {
		a.report(report{
			topic: "nagle", waitNS: n * ackDelayNS, blamed: replies,
			summary: fmt.Sprintf("each reply to %s took %.1f writes, and the next request came as late as a delayed ACK does, %s times",
				a.target(replies), replies.count()/n, units.Count(int64(n))),
		})
	}
}

func isAckDelay(ns float64) bool {
	return ns >= profile.LeastAckDelayNS && ns <= profile.MostAckDelayNS
}

// turnsNagleOff reports whether the target was seen to set TCP_NODELAY.
func (a *analysis) turnsNagleOff() bool {
	const ipprotoTCP, tcpNoDelay = 6, 1
	for _, s := range a.all.calls("setsockopt") {
		for _, args := range s.Args {
			if args.Values[1] == ipprotoTCP && args.Values[2] == tcpNoDelay {
				return true
			}
		}
	}
	return false
}
