package window

import (
	"fmt"
	"testing"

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
