package budget

import (
	"encoding/xml"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
)

var write, minor = scope.Key{Kind: scope.Syscalls, Name: "write"}, scope.Key{Kind: scope.Faults, Name: scope.Minor}

func goodRun(counts map[scope.Key]int64) *scope.Run {
	return &scope.Run{Backend: "ebpf", Duration: 3 * time.Second, ExitStatus: new(0), Observations: []scope.Observation{{
		Counts: counts, Unsure: map[scope.Key]int64{}, Span: 2 * time.Second, Matched: true, ThreadNames: []string{"hot"},
	}}}
}

func TestOutcomes(t *testing.T) {
	for _, c := range []struct {
		name, limits string
		change       func(*Rule, *scope.Run, *scope.Observation)
		want         Outcome
	}{
		{"at the limit", "syscalls=29", nil, Held},
		{"over it", "syscalls=28", nil, Broke},
		{"another call", "syscalls.read=0", nil, Held},
		{"a rate over the scope's span", "syscalls=14.5/s", nil, Held},
		{"over a rate", "syscalls=14/s", nil, Broke},
		{"exempt", "syscalls=0", func(r *Rule, _ *scope.Run, _ *scope.Observation) { r.Except = []string{"write"} }, Held},
		{"exempt but limited by name", "syscalls.write=0", func(r *Rule, _ *scope.Run, _ *scope.Observation) { r.Except = []string{"write"} }, Broke},
		{"per unit", "syscalls=1", func(r *Rule, _ *scope.Run, _ *scope.Observation) { r.Per, r.Limits[0].Amount = 100, 0.29 }, Held},
		{"unsure within the limit", "syscalls=30", func(_ *Rule, _ *scope.Run, s *scope.Observation) { s.Unsure[write] = 1 }, Held},
		{"unsure across it", "syscalls=29", func(_ *Rule, _ *scope.Run, s *scope.Observation) { s.Unsure[write] = 1 }, CannotTell},
		{"losses", "syscalls=99", func(_ *Rule, r *scope.Run, _ *scope.Observation) { r.Losses = []string{"lost"} }, CannotTell},
		{"over it despite losses", "syscalls=1", func(_ *Rule, r *scope.Run, _ *scope.Observation) { r.Losses = []string{"lost"} }, Broke},
		{"blind", "switches=9", func(_ *Rule, r *scope.Run, _ *scope.Observation) {
			r.Blind = map[scope.Key]string{{Kind: scope.Switches}: "no"}
		}, CannotTell},
		{"a failed command", "syscalls=1", func(_ *Rule, r *scope.Run, _ *scope.Observation) { *r.ExitStatus = 139 }, CannotTell},
		{"no such thread", "syscalls=99", func(_ *Rule, _ *scope.Run, s *scope.Observation) { s.Matched = false }, CannotTell},
		{"a thread gone in the warm-up", "syscalls=99", func(_ *Rule, _ *scope.Run, s *scope.Observation) { s.Span = 0 }, CannotTell},
		{"a long warm-up", "syscalls=99", func(r *Rule, _ *scope.Run, _ *scope.Observation) { r.After = time.Hour }, CannotTell},
		{"no such function", "syscalls=99", func(_ *Rule, _ *scope.Run, s *scope.Observation) { s.Function = scope.Missing }, CannotTell},
		{"it never ran", "syscalls=99", func(_ *Rule, _ *scope.Run, s *scope.Observation) { s.Function = scope.NeverRan }, CannotTell},
		{"it was not seen", "syscalls=99", func(_ *Rule, _ *scope.Run, s *scope.Observation) { s.Function = scope.NotSeen }, CannotTell},
	} {
		rules, run := make([]Rule, 1), goodRun(map[scope.Key]int64{write: 29})
		if err := rules[0].AddLimits(c.limits); err != nil {
			t.Fatal(err)
		}
		if c.change != nil {
			c.change(&rules[0], run, &run.Observations[0])
		}
		v := Judge(rules, run)
		var junit strings.Builder
		if err := v.WriteJUnit(&junit, TextOptions{}); err != nil {
			t.Fatal(err)
		}
		if passes := strings.Contains(junit.String(), `failures="0" errors="0"`); v.Outcome != c.want || passes != (c.want == Held) {
			t.Errorf("%s: got %s, want %s\n%s", c.name, v.Outcome, c.want, &junit)
		}
	}
}

func TestALimitOnACallThatLibcReplacesSaysSo(t *testing.T) {
	open := scope.Key{Kind: scope.Syscalls, Name: "open"}
	rule := Rule{Limits: []Limit{{Key: open, Amount: 5}, {Key: write}}}
	if got := Judge([]Rule{rule}, goodRun(nil)).Warnings; len(got) != 1 || !strings.Contains(got[0], "makes openat") {
		t.Errorf("got %q", got)
	}
	if got := Judge([]Rule{rule}, goodRun(map[scope.Key]int64{open: 1})).Warnings; len(got) != 0 {
		t.Errorf("got %q for a program that makes the call itself", got)
	}
}

func TestAWholeStackThatIsUnsureNamesTheCompilerFlag(t *testing.T) {
	for _, truncated := range []bool{false, true} {
		run := goodRun(nil)
		run.Observations[0].Unsure[write] = 1
		run.Observations[0].Sites = []scope.Site{{Crossing: write, Count: 1, Unsure: true, Truncated: truncated}}
		reason := Judge([]Rule{{In: "poll_loop", Limits: []Limit{{Key: write}}}}, run).Rules[0].Limits[0].Reason
		if strings.Contains(reason, "-fno-optimize-sibling-calls") == truncated {
			t.Errorf("truncated %v: got %q", truncated, reason)
		}
	}
}

func brokenVerdict(thread string) *Verdict {
	libc := func(name string) profile.Frame {
		return profile.Frame{Function: name, Module: "libc.so.6", Origin: profile.OriginRuntime}
	}
	stack := []profile.Frame{
		libc("write"), libc("a"), libc("b"), libc("printf"),
		{Function: "log_tick", File: "/src/feed/log.h", Line: 7, Inlined: true, Origin: profile.OriginOwn},
		{Function: "poll_loop", File: "/src/feed/rx.c", Line: 42, Origin: profile.OriginOwn}, libc("start_thread"),
	}
	run := goodRun(map[scope.Key]int64{write: 1200})
	run.Observations[0].Function = scope.Seen
	run.Observations[0].Sites = []scope.Site{
		{Crossing: write, Count: 1000, Function: "log_tick", File: "/src/feed/log.h", Line: 7, Threads: []string{thread}, Stack: stack},
		{Crossing: write, Count: 150, Stack: stack[:1]},
	}
	return Judge([]Rule{{Name: "hot path", In: "poll_loop", Limits: sampleRules[0].Limits}}, run)
}

func TestAFailureExplainsItself(t *testing.T) {
	var text strings.Builder
	if err := brokenVerdict("rx").WriteText(&text, TextOptions{Top: 1, Dir: "/src"}); err != nil {
		t.Fatal(err)
	}
	const want = `FAIL  hot path (in poll_loop)
  syscalls: 1,200, over the limit of 0
    1,000 x write in log_tick feed/log.h:7, thread rx
        write       libc.so.6
        (2 frames)
        printf      libc.so.6
        log_tick    feed/log.h:7 (inlined)
        poll_loop   feed/rx.c:42
    150 more from 1 other stack; --top N shows them
    50 counted without a stack
    Remedy: Hand the output off to another thread through a queue in memory, or gather it and write
            less often.
  faults: 0, limit 0
  interrupts.timer: 0 in 2 s (0/s), limit 10/s
  poll_loop was seen to run.

FAIL  1 rule broke in a run of 3 s (ebpf)
`
	if diff := cmp.Diff(want, text.String()); diff != "" {
		t.Error(diff)
	}
}

func TestNamesStayText(t *testing.T) {
	v := brokenVerdict("\x1b[2J\n]]></a>\xff")
	var text, junit strings.Builder
	if v.WriteText(&text, TextOptions{Top: 1}) != nil || v.WriteJUnit(&junit, TextOptions{Top: 1}) != nil {
		t.Fatal("not written")
	}
	var report junitReport
	if err := xml.Unmarshal([]byte(junit.String()), &report); err != nil || report.Tests != 3 || strings.Contains(text.String()+junit.String(), "\x1b") {
		t.Errorf("%v\n%s%s", err, &text, &junit)
	}
}
