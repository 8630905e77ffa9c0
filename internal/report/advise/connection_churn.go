package advise

import (
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	minConnections = 200
	// maxWritesPerConnection is the mean above which connections are being used, not churned.
	maxWritesPerConnection = 10
	// packetsPerConnection is what TCP needs to open and close one.
	packetsPerConnection = 6
)

// connectionChurn finds connections that are made for a request or two and then closed.
func connectionChurn(a *analysis) {
	made := func(s *profile.Site) int64 { return s.Count - failures(s) + s.Errnos["EINPROGRESS"] }
	// Connections to many different peers have nothing to reuse.
	connects := a.open.calls("connect").where(func(s *profile.Site) bool {
		return 2*made(s) >= s.Count && 2*onRecurring(s) >= s.Count && !dialsInVain(a, s)
	})
	accepts := a.open.calls("accept", "accept4").where(func(s *profile.Site) bool { return made(s) > 0 })
	outgoing, incoming := connects.sum(made), accepts.sum(made)
	n := outgoing + incoming
	writes := a.all.calls(writeCalls...).on(descriptor.TCP, descriptor.Unix).count()
	// A pool that is only filling up closes nothing.
	closes := float64(a.Totals.Syscall("close").Count)
	if max(outgoing, incoming) < minConnections || writes > maxWritesPerConnection*n || closes < n/2 {
		return
	}
	saving := a.cost(connects) + a.cost(accepts) + a.costOfEach(outgoing, "socket") +
		a.costOfEach(n, "close", "shutdown", "getsockname", "getpeername", "getsockopt") +
		a.costOfEach(2*n, "epoll_ctl", "fcntl") + a.costOfEach(5*n, "setsockopt")
	// Receiving runs in a softirq, outside any call's time. Only what landed on the target's threads is known.
	packets := packetsPerConnection * max(outgoing, incoming)
	saving += float64(a.interrupt(profile.SoftIRQPrefix+"NET_RX").NS) * packets / (packets + writes)
	if !a.worth(saving) {
		return
	}
	r := report{
		rule: "connection-churn", savingNS: saving, blamed: connects, also: slices.Concat(connects, accepts),
		summary: fmt.Sprintf("%s made to %s", a.amount(outgoing, "connection", connects), connects.target()),
		fix: fix{
			general: "Keep connections open and use them again, from a pool.",
			golang: "Keep connections open and use them again. With net/http, share one Client, read each Body to its end and " +
				"close it, and raise Transport.MaxIdleConnsPerHost from 2.",
		},
		catch: "An idle connection holds a descriptor and can die unnoticed: bound the pool, and retry once on a stale one.",
	}
	if incoming > 2*outgoing {
		r.blamed, r.summary = accepts, a.amount(incoming, "connection", accepts)+" accepted"
		r.fix = fix{general: "Allow keep-alive, and have the clients, or the proxy in front, use their connections again."}
	}
	r.summary += fmt.Sprintf(", and closed after %.1f writes on average", writes/n)
	a.report(r)
}
