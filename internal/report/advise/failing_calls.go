package advise

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const minFailures = 500

// minSearchShare is the share of CPU time from which failures on ever new paths are a storm.
// Below it they are a search, such as for an optional file in each directory, that works as meant.
const minSearchShare = 0.2

// answers are errors that tell a program what it asked, or that other rules explain.
var answers = map[string]bool{
	"EAGAIN": true, "EINTR": true, "ETIMEDOUT": true, "ETIME": true, "EINPROGRESS": true, "EALREADY": true, "ENODATA": true,
	"readlink EINVAL": true, "readlinkat EINVAL": true, // not a link
	"epoll_ctl EPERM": true, // a plain file
	"ioctl ENOTTY":    true, // not a terminal
}

// failingCalls finds lines whose calls fail again and again.
func failingCalls(a *analysis) {
	for _, dials := range a.open.calls("connect").where(func(s *profile.Site) bool { return dialsInVain(a, s) }).byObject() {
		n := dials.count()
		saving := a.cost(dials) + a.costOfEach(n, "socket", "close", "getsockopt") + a.costOfEach(registrationsPerConnection*n, "epoll_ctl")
		if n >= minFailures && a.worth(saving) {
			a.report(report{
				topic: "failing-calls/peer", savingNS: saving, blamed: dials,
				summary: fmt.Sprintf("%s to %s came to nothing, most likely with ECONNREFUSED", a.amount(n, "dial", dials), a.target(dials)),
			})
		}
	}
	failed := func(s *profile.Site) int64 {
		_, n := commonestFailure(sites{s})
		return n
	}
	candidates := a.open.calls().foreground().where(func(s *profile.Site) bool {
		return manyOf(s, failed(s)) && s.Name != "rt_sigreturn"
	})
	for _, calls := range candidates.byLine() {
		calls = calls.calls(calls[0].Name)
		errno, count := commonestFailure(calls)
		n := float64(count)
		saving := a.costOfSome(calls, n)
		if calls[0].Name == "connect" {
			saving += a.costOfEach(n, "socket", "close")
		}
		searches := kindOf(calls[0]) == profile.ObjectPath && 2*calls.sum(onRecurring) < n
		if n < minFailures || !a.worth(saving) || searches && saving < minSearchShare*a.cpuNS {
			continue
		}
		r := report{
			topic: "failing-calls", savingNS: saving, blamed: calls,
			summary: fmt.Sprintf("%s failed with %s, %s of those made here", a.amount(n, calls[0].Name+" call", calls), errno, units.Percent(n/calls.count())),
		}
		if len(calls.objects()) > 0 {
			r.summary += ", on " + a.target(calls)
		}
		switch kind := kindOf(calls[0]); {
		case kind == profile.ObjectPath:
			r.topic, r.savingNS = "failing-calls/path", a.withLayers(saving, calls)
		case kind == profile.ObjectPeer:
			r.topic = "failing-calls/peer"
		case errno == "EBADF" && (calls[0].Name == "close" || strings.HasPrefix(calls[0].Name, "fcntl")):
			r.topic = "failing-calls/every-descriptor"
		}
		a.report(r)
	}
}

// dialsInVain reports whether a site's non-blocking connects fail. The error arrives later and in
// memory, which is never read; but Go calls getpeername after each success, and others use the connection.
func dialsInVain(a *analysis, s *profile.Site) bool {
	if 2*s.Errnos["EINPROGRESS"] < s.Count {
		return false
	}
	if s.Language == "go" && within(s, "net.(*netFD).connect") {
		return !manyOf(s, a.Totals.Syscall("getpeername").Count)
	}
	moved := func(io *profile.Site) int64 { return min(io.Bytes, io.Count) }
	return !manyOf(s, int64(a.all.calls(slices.Concat(readCalls, writeCalls)...).on(descriptor.TCP).sum(moved)))
}

func commonestFailure(calls sites) (errno string, n int64) {
	counts := map[string]int64{}
	for _, s := range calls {
		for name, count := range s.Errnos {
			if !answers[name] && !answers[s.Name+" "+name] {
				counts[name] += count
			}
		}
	}
	return commonest(counts)
}
