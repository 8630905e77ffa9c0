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
	minSlowNS    = 50e6
	minSlowShare = 0.2 // of the recording
	// A loop that syncs is a finding sooner: the next disk may be a hundred times slower.
	minSyncs     = 20
	minSyncingNS = 2e6
	// slowCallNS is the mean wait from which a call other than a sync is slow.
	slowCallNS = 1e6
)

// slowCall finds the line that holds most of the time spent waiting for a disk or a peer.
// Waiting for work, such as in poll, accept or a server's read, is idleness and does not count.
func slowCall(a *analysis) {
	peers := map[string]bool{}
	for _, o := range a.all.calls("connect").objects() {
		peers[o.Name] = true
	}
	asked := map[string]bool{}
	for _, o := range a.all.calls(writeCalls...).objects() {
		asked[o.Name] = true
	}
	// Switch sites hold only the calls that blocked, and so leave out preemption.
	waits := a.open.of(profile.KindSwitch).foreground().where(func(s *profile.Site) bool {
		return slices.Contains(syncCalls, s.Name) || waitsForDisk(s) || waitsForPeer(s, peers, asked)
	})
	lines := waits.groupBy(func(s *profile.Site) string { return s.Name + lineOf(s) })
	slices.SortStableFunc(lines, func(x, y sites) int { return cmp.Compare(y.waitNS(), x.waitNS()) })
	for _, line := range lines {
		waitNS := line.waitNS()
		if waitNS < max(minSyncingNS, minSlowShare*a.elapsedNS, waits.waitNS()/maxPerRule) {
			return
		}
		calls := a.open.calls(line[0].Name).where(func(s *profile.Site) bool { return lineOf(s) == lineOf(line[0]) })
		isSync := slices.Contains(syncCalls, line[0].Name)
		slow := waitNS >= minSlowNS && (isSync || waitNS >= slowCallNS*min(calls.count(), line.count()))
		keepsSyncing := isSync && calls.count() >= minSyncs
		if len(calls) == 0 || !slow && !keepsSyncing {
			continue
		}
		longest := slices.MaxFunc(line, func(x, y *profile.Site) int { return cmp.Compare(profile.Value(x.MaxNS), profile.Value(y.MaxNS)) })
		r := report{rule: "slow-call", blamed: line}
		r.summary = calls.tilde() + units.Plural(int64(calls.count()), line[0].Name+" call")
		if len(line.objects()) > 0 {
			r.summary += " on " + line.target()
		}
		r.summary += fmt.Sprintf(" waited %s, %s of all waiting for disks and peers; the longest waited %s",
			units.Duration(waitNS), units.Percent(waitNS/waits.waitNS()), units.Duration(profile.Value(longest.MaxNS)))
		r.fix, r.catch = slowCallFix(line[0], isSync)
		a.report(r)
	}
}

func waitsForDisk(s *profile.Site) bool {
	if s.Name == "execve" || len(s.Objects) == 0 {
		return false
	}
	// A terminal, a device or a file of the kernel's blocks until there is something to say.
	for _, prefix := range []string{"/dev/", "/proc/", "/sys/"} {
		if strings.HasPrefix(s.Objects[0].Name, prefix) {
			return false
		}
	}
	return kindOf(s) == descriptor.File
}

// waitsForPeer reports whether a site connects, sends into a full socket, or reads the reply to
// a request on a connection that the target made.
func waitsForPeer(s *profile.Site, peers, asked map[string]bool) bool {
	if kind := kindOf(s); kind != descriptor.TCP && kind != descriptor.Unix && kind != descriptor.UDP {
		return s.Name == "connect"
	}
	if slices.Contains(writeCalls, s.Name) || s.Name == "sendfile" {
		return true
	}
	name := s.Objects[0].Name
	_, remote, _ := strings.Cut(name, "->")
	return slices.Contains(readCalls, s.Name) && peers[cmp.Or(remote, name)] && (asked[name] || remote != "" && len(s.Objects) > 1)
}

func slowCallFix(s *profile.Site, isSync bool) (f fix, catch string) {
	switch {
	case isSync:
		return fix{general: "Sync once for a group of records, on a thread that nothing else waits for. fdatasync skips some metadata."},
			"A record is not durable until its group is synced: acknowledge it only then."
	case s.Name == "flock" || strings.HasPrefix(s.Name, "fcntl"):
		return fix{general: "Another process holds the file's lock: `ringtoll why -p PID` or /proc/locks names it. Have it hold the lock for less."},
			"What the lock guards must still not be changed without it."
	case kindOf(s) == descriptor.File:
		return fix{general: "The file's storage is slow. Read ahead (posix_fadvise), keep the data in memory, or move the call off the thread that serves requests."},
			"The first run after a boot waits for data that later runs find cached."
	}
	return fix{general: "The peer is slow: profile it next. Meanwhile send several requests before you wait, or cache its answers, and set a timeout."},
		"More requests at once can make an overloaded peer slower still."
}
