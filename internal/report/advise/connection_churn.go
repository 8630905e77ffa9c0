package advise

import (
	"fmt"
	"regexp"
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
	// At most so many of these calls go with each connection.
	registrationsPerConnection, optionsPerConnection = 2, 5
	// minChurnShare is of the CPU time.
	minChurnShare = 0.1
)

// connectionChurn finds connections that are made for a request or two and then closed.
func connectionChurn(a *analysis) {
	made := func(s *profile.Site) int64 { return s.Count - failures(s) + s.Errnos["EINPROGRESS"] }
	// Connections to many different peers have nothing to reuse.
	connects := a.open.calls("connect").where(func(s *profile.Site) bool {
		return 2*made(s) >= s.Count && 2*onRecurring(s) >= s.Count && !dialsInVain(a, s)
	})
	accepts := a.open.calls(acceptCalls...).where(func(s *profile.Site) bool { return made(s) > 0 })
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
		a.costOfEach(registrationsPerConnection*n, "epoll_ctl", "fcntl", "ioctl") + a.costOfEach(optionsPerConnection*n, "setsockopt")
	// Receiving runs in a softirq, outside any call's time. Only what landed on the target's threads is known.
	packets := packetsPerConnection * max(outgoing, incoming)
	saving += a.networkSoftIRQs() * packets / (packets + writes)
	saving += a.settingUp()
	if !a.worth(saving) || incoming > 2*outgoing && saving < minChurnShare*a.cpuNS {
		return
	}
	r := report{
		topic: "connection-churn", savingNS: saving, blamed: connects, also: slices.Concat(connects, accepts),
		summary: fmt.Sprintf("%s made to %s", a.amount(outgoing, "connection", connects), a.target(connects)),
	}
	if incoming > 2*outgoing {
		r.blamed, r.summary = accepts, a.amount(incoming, "connection", accepts)+" accepted"
		r.topic = "connection-churn/accepted"
	} else {
		r.at = a.askedAt(connects.busiestLine())
	}
	r.summary += fmt.Sprintf(", and closed after %.1f writes on average", writes/n)
	a.report(r)
}

// setsUpConnection matches the functions in which runtimes and clients make and end connections.
var setsUpConnection = regexp.MustCompile(`(?i)dial|connect($|[^i])|_new_conn|create_connection|handshake|getaddrinfo|connection_from_|Session\.(__init__|close)`)

// settingUp is the sampled user code that serves only to make and end connections.
func (a *analysis) settingUp() (ns float64) {
	for i := range a.CPU {
		if slices.ContainsFunc(a.CPU[i].Stack, func(f profile.Frame) bool {
			return f.Origin != profile.OriginOwn && setsUpConnection.MatchString(f.Function)
		}) {
			ns += float64(a.CPU[i].NS)
		}
	}
	return ns
}
