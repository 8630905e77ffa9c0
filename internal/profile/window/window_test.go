package window

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/internal/profile"
)

func writes(n int64) profile.Counts {
	return profile.Counts{Syscalls: []profile.Syscall{{Name: "write", Count: n}}}
}

// However threads start, end, reuse ids and get merged, a window holds each call once.
func TestThreadsAddUpToTheWindow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var before, after profile.Profile
		after.Target.Host = rapid.Bool().Draw(t, "host")
		merged := profile.Thread{Name: "worker", Exited: true}
		var want int64
		for tid := range rapid.IntRange(1, 6).Draw(t, "threads") {
			early, late := rapid.Int64Range(0, 9).Draw(t, "early"), rapid.Int64Range(0, 9).Draw(t, "late")
			want += late
			old := profile.Thread{PID: 1, TID: tid + 1, Counts: writes(early)}
			before.Threads = append(before.Threads, old)
			now := profile.Thread{PID: 1, TID: tid + 1, Counts: writes(early + late)}
			switch rapid.SampledFrom([]string{"lives", "ends", "reused", "merged"}).Draw(t, "fate") {
			case "ends":
				now.Exited = true
			case "reused":
				old.Exited, now.Counts = true, writes(late)
				after.Threads = append(after.Threads, old)
			case "merged":
				merged.Add(&now.Counts)
				merged.Merged++
				continue
			}
			after.Threads = append(after.Threads, now)
		}
		if merged.Merged > 0 {
			after.Threads = append(after.Threads, merged)
		}
		for _, p := range []*profile.Profile{&before, &after} {
			for i := range p.Threads {
				p.Totals.Add(&p.Threads[i].Counts)
			}
		}

		w := Between(&before, &after)
		var byThread int64
		for i := range w.Threads {
			byThread += sum(&w.Threads[i].Counts)
		}
		if sum(&w.Totals) != want || byThread != want {
			t.Fatalf("totals %d, threads %d, want %d", sum(&w.Totals), byThread, want)
		}
	})
}

func TestSitesAndUnseenFigures(t *testing.T) {
	site := func(line int, count int64) profile.Site {
		return profile.Site{Kind: profile.KindSyscall, Name: "write", Line: line, Count: count, Stack: []profile.Frame{{Line: line}}}
	}
	before := &profile.Profile{DurationNS: 5, Sites: []profile.Site{site(1, 10), site(2, 10)}}
	after := &profile.Profile{DurationNS: 8, Sites: []profile.Site{site(3, 4), site(2, 10), site(1, 17)}, Totals: writes(31)}
	w := Between(before, after)
	got := fmt.Sprint(w.DurationNS)
	for _, s := range w.Sites {
		got += fmt.Sprintf(" line %d: %d", s.Line, s.Count)
	}
	if got != "3 line 3: 4 line 1: 7" || after.Sites[2].Count != 17 {
		t.Error(got)
	}
	if w.Totals.Interrupts != nil || w.Totals.Time != nil || w.Totals.Syscalls[0].CPUNS != nil {
		t.Errorf("unseen figures appeared: %+v", w.Totals)
	}
}

func TestEndedProcessesOfAHostKeepTheirOwners(t *testing.T) {
	const build, web = "/system.slice/build.service", "/user.slice/user@0.service/web.scope/inner"
	row := func(pid, merged int, name, cgroup string, calls int64) profile.Thread {
		return profile.Thread{PID: pid, TID: pid, Merged: merged, Name: name, Process: name, Cgroup: cgroup, Exited: merged > 0, Counts: writes(calls)}
	}
	host := func(threads ...profile.Thread) *profile.Profile {
		p := &profile.Profile{Target: profile.Target{Host: true}, Prices: profile.Prices{SyscallNS: 1}, Threads: threads}
		for i := range threads {
			p.Totals.Add(&threads[i].Counts)
		}
		return p
	}
	// The shell becomes a compiler, makes 30 more calls and ends.
	w := Between(host(row(5, 0, "sh", build, 1000), row(6, 0, "web", web, 7), row(0, 2, "cc", build, 50)),
		host(row(6, 0, "web", web, 9), row(0, 3, "cc", build, 1080)))
	var got []string
	for _, g := range Groups(w, ByProcess) {
		got = append(got, fmt.Sprint(g.Process, " ", g.Unit, " ", g.Syscalls, g.Alive))
	}
	if fmt.Sprint(got) != "[cc build.service 30 false web web.scope 2 true]" {
		t.Error(got)
	}
}

func TestWhereTheTimeWent(t *testing.T) {
	// after has three times all that before has, and one more stall.
	at := func(n int64) *profile.Profile {
		return &profile.Profile{
			DurationNS: 100 * n, Totals: profile.Counts{Time: &profile.Time{HeldNS: 5 * n}, Replies: new(n)},
			CPU:         []profile.Hotspot{{NS: 7 * n, Threads: map[string]int64{"main": 7 * n}}},
			Peers:       []profile.Peer{{Address: "db", Exchanges: n, WaitNS: 9 * n, Latency: []int64{0: 1, 80: n - 1}}},
			Stalls:      []profile.Stall{{AtNS: 10, NS: 20}},
			StallCounts: []profile.StallCount{{UpToNS: 32, Count: n, NS: 20 * n}},
			Sites: []profile.Site{{
				Count: n, WaitNS: new(10 * n), HeldNS: 8 * n, Idle: new(true), WokenBy: []profile.Waker{{By: profile.ByTimer, Count: n, WaitNS: 10 * n}},
				Inside: []profile.Area{{Area: profile.AreaLock, NS: 3 * n}}, KernelStacks: []profile.KernelStack{{Functions: []string{"f"}, NS: 3 * n}},
			}},
		}
	}
	after := at(3)
	after.Stalls = append(after.Stalls, profile.Stall{AtNS: 150, NS: 20, Slices: []profile.Slice{{AtNS: 160}}})
	want := at(2)
	want.Started, want.Threads = want.Started.Add(100), []profile.Thread{}
	want.Peers[0].Latency = []int64{80: 2}
	want.Peers[0].SetPercentiles()
	want.Stalls = []profile.Stall{{AtNS: 50, NS: 20, Slices: []profile.Slice{{AtNS: 60}}}}
	want.Sites[0].Idle, want.Sites[0].Threads = new(false), map[string]int64{}
	if d := cmp.Diff(want, Between(at(1), after)); d != "" {
		t.Error(d)
	}
	if d := cmp.Diff(at(3).Peers, after.Peers); d != "" || after.Stalls[1].Slices[0].AtNS != 160 {
		t.Error("the snapshot changed:", d)
	}
}
