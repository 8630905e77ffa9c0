package render

import (
	"strings"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// stalling is sample with a reader that a lock holds up, a peer and samples of user code.
func stalling() *profile.Profile {
	p := sample()
	at := func(function string, line int) profile.Place {
		return profile.PlaceOf(site(profile.KindSyscall, "", 0, function, line, nil).Stack)
	}
	holder := profile.Waker{By: profile.ByThread, Thread: "writer", Count: 2, WaitNS: 160e6, Place: at("janitor", 29)}
	lock := site(profile.KindSyscall, "futex", 2, "handle", 48, map[string]int64{"reader": 2})
	lock.WaitNS, lock.HeldNS, lock.Reason, lock.WokenBy = ns(160e6), 160e6, profile.ReasonLock, []profile.Waker{holder}
	p.Sites = append(p.Sites, lock)
	p.Sites[0].Inside = []profile.Area{{Area: profile.AreaFile, NS: 6e6}, {Area: profile.AreaSecurity, NS: 2e6}}
	p.Sites[1].Objects = []profile.Object{{Kind: "tcp", Name: "10.0.0.1:40000->10.0.0.3:5432", Count: 200}}
	p.Peers = []profile.Peer{{Address: "10.0.0.3:5432", Process: "postgres", Exchanges: 150, WaitNS: 30e6, P50NS: 2e5, P99NS: 9e5, Place: at("query", 70)}}
	p.CPU = []profile.Hotspot{{NS: 60e6, Place: at("rebuild", 21), Threads: map[string]int64{"writer": 60e6}}}
	p.Started, p.StallNS = time.Date(2026, 3, 4, 9, 30, 0, 0, time.UTC), 10e6
	p.Stalls = []profile.Stall{{
		AtNS: 1250e6, NS: 80e6, TID: 11, Thread: "reader", Cause: profile.CauseBlocked, Reason: profile.ReasonLock, Call: "futex",
		Place: lock.Place(), WokenBy: &holder,
		Slices: []profile.Slice{{NS: 79e6, TID: 10, Thread: "writer", State: profile.CauseCPU, Place: at("rebuild", 21)}},
	}}
	return p
}

func TestTheTextSaysWhereTheTimeWent(t *testing.T) {
	mustHave(t, text(t, stalling(), Options{All: true}),
		"Verdict ~69% of the busy time (275 ms) is held up, ~84% of it by a lock in futex at handle app.c:48.",
		"held up ~190 ms", "Idle ~810 ms waiting for new work, in read",
		"10.0.0.3:5432 (postgres) 150 30 ms ~200 µs ~900 µs from query app.c:70",
		"handle app.c:48 futex a lock 160 ms released by thread writer at janitor app.c:29",
		"09:30:01.250 80 ms in thread reader: held up by a lock in futex at handle app.c:48",
		"released by thread writer at janitor app.c:29, which for ~79 ms ran rebuild app.c:21",
		"User code on a CPU rebuild app.c:21 ~60 ms", "~75% in file code")
}

func TestTheDefaultTextFitsAScreen(t *testing.T) {
	for _, p := range []*profile.Profile{stalling(), load(t, logservice), load(t, redis), load(t, tar)} {
		if report := text(t, p, Options{}); strings.Count(report, "\n") > screenLines {
			t.Errorf("too long:\n%s", report)
		}
	}
}

func TestOnlyThreadsNarrowsPeersStallsAndUserCode(t *testing.T) {
	for thread, want := range map[string][4]int{"reader": {1, 1, 0, 160e6}, "writer": {0, 0, 1, 0}} {
		part, err := OnlyThreads(stalling(), thread)
		if err != nil {
			t.Fatal(err)
		}
		got := [4]int{len(part.Peers), len(part.Stalls), len(part.CPU)}
		for _, s := range part.Sites {
			got[3] += int(s.HeldNS)
		}
		if got != want || part.Peers == nil || part.Stalls == nil || part.CPU == nil {
			t.Errorf("%s: peers, stalls, hotspots and time held up are %v, want %v, and none nil", thread, got, want)
		}
	}
}

func TestAHostStartsWithItsProcessesUnitsAndCgroups(t *testing.T) {
	p := stalling()
	p.Target.Host, p.Containers = true, map[string]string{"/pods/4f1c": "4f1c"}
	p.Threads[0].Process, p.Threads[0].Cgroup = "nginx", "/system.slice/nginx.service"
	p.Threads[1].PID, p.Threads[1].Process, p.Threads[1].Cgroup, p.Threads[1].Time.HeldNS = 11, "redis", "/pods/4f1c", 7e8
	mustHave(t, text(t, p, Options{}), "nginx (pid 10) pays ~89% of the host's toll, and redis (pid 11, container 4f1c) is held up longest",
		"Processes", "nginx 10 70 ms 700", "redis 11 10 ms 300 ~2.3 ms 700 ms 4f1c", "Units", "nginx.service 70 ms 700", "Cgroups", "/pods/4f1c 10 ms 300", "Findings")
}
