package render

import (
	"fmt"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/advise"
	"github.com/ringtoll/ringtoll/internal/report/diff"
)

func TestTextReadsTopDown(t *testing.T) {
	mustHave(t, text(t, sample(), Options{All: true}),
		"app (pid 10): 2 s, 2 threads", "Verdict", "cannot tell idle from held up",
		"user code ~60 ms, kernel ~20 ms, waiting 1 s, runnable 5 ms",
		"~1% of a core, ~25% of CPU used: syscalls ~10 ms, faults ~2 ms, interrupts 8 ms", "Findings",
		"emit app.c:12 write ~800 ~8.8 ms ~12 B a call, on /var/log/app.log",
		"receive app.c:30 read 200 ~1.2 ms 25% EAGAIN",
		"write 800 400 ~8.8 ms 0 50 µs", "read 200 100 ~1.2 ms 1 s 100 ms 50 EAGAIN", "all 1,000 500 ~10 ms",
		"100 minor at grow app.c:40", "50 timer (8 ms)", "20 in read (1 s) at receive app.c:30",
		"1 SIGSEGV (bad access) at crash app.c:50",
		"writer 10 700", "reader 11 300")
}

func TestUnseenIsNeverZero(t *testing.T) {
	report := text(t, traced(), Options{All: true})
	mustHave(t, report, "~80% of the syscalls are write at emit app.c:12", "not seen: as root", "at least ~3 ms", "Syscalls count toll errors", "Interrupts not seen", "Switches not seen")
	for _, claim := range []string{"of a core", "a second", "user code", "longest"} {
		if strings.Contains(report, claim) {
			t.Errorf("ptrace cannot know %q:\n%s", claim, report)
		}
	}
}

func TestCaveatsComeBeforeTheFigures(t *testing.T) {
	p := sample()
	p.Complete, p.Warnings = false, []string{"12 events were lost"}
	mustHave(t, text(t, p, Options{}), "totals may be short", "12 events were lost", "Toll")
}

func TestPerRequest(t *testing.T) {
	mustHave(t, text(t, sample(), Options{Per: 200, All: true}), "user code ~300 µs", "~1% of a core", "a request",
		"emit app.c:12 write ~800 ~4 ~44 µs", "write 800 4 ~44 µs 0 50 µs", "100 (0.5 a request)")
}

func TestStacksAndTop(t *testing.T) {
	p := sample()
	other := site(profile.KindSyscall, "write", 200, "emit", 12, nil)
	other.Stack[2].Function = "rare"
	p.Sites = append(p.Sites, other)
	report := text(t, p, Options{Stacks: true, Top: 1})
	mustHave(t, report, "write ~1,000", "the commonest of 2 stacks, with ~80%", "wrapper libc.so.6 > emit src/app.c:12 main src/app.c:99")
	if strings.Contains(report, "EAGAIN") || strings.Contains(report, "reader") {
		t.Errorf("more than one row in a list:\n%s", report)
	}
}

func TestALineWithoutAFileIsPlacedByItsCallers(t *testing.T) {
	p := sample()
	s := &p.Sites[0]
	s.Function, s.File, s.Stack[1].Function = "app+0x1f", "", "app+0x1f"
	mustHave(t, text(t, p, Options{}), "app+0x1f < main write", "build with -g")
}

func TestACheapCallThatHoldsTheWaitingIsShown(t *testing.T) {
	p := sample()
	for i := range 9 {
		p.Totals.Syscalls = append(p.Totals.Syscalls, profile.Syscall{Name: fmt.Sprint("busy", i), Count: 50})
	}
	p.Totals.Syscalls = append(p.Totals.Syscalls, profile.Syscall{Name: "fsync", Count: 1, WaitNS: ns(3e9)})
	mustHave(t, text(t, p, Options{All: true}), "busy2 50 25 ~50 µs fsync 1 0.5 ~1 µs 3 s all 12")
}

func TestObjectsAreNamedSoThatAPersonKnowsThem(t *testing.T) {
	for want, objects := range map[string][]profile.Object{
		"on clients of 10.0.0.1:80": {
			{Kind: "tcp", Name: "10.0.0.1:80->10.0.0.2:40000", Count: 100}, {Kind: "tcp", Name: "10.0.0.1:80->" + profile.Other, Count: 700}},
		"on connections to 10.0.0.3:5432 (postgres)": {
			{Kind: "tcp", Name: "10.0.0.1:40000->10.0.0.3:5432", Count: 100}, {Kind: "tcp", Name: profile.Other + "->10.0.0.3:5432", Count: 700}},
		"on /a (~75%) and others":     {{Kind: "file", Name: "/a", Count: 600}, {Kind: "file", Name: "/b", Count: 200}},
		"on many files under /srv/":   {{Kind: "file", Name: "/srv/" + profile.Other, Count: 800}},
		"on a pipe":                   {{Kind: "pipe", Name: "pipe:[81]", Count: 800}},
		"~12 B a call receive app.c:": {{Kind: profile.ObjectFutex, Name: "0x59acce04960 in 10", Count: 800}},
	} {
		p := sample()
		p.Sites[0].Objects, p.Peers = objects, []profile.Peer{{Address: "10.0.0.3:5432", Process: "postgres"}}
		mustHave(t, text(t, p, Options{All: true}), want)
	}
}

func TestGoBackgroundIsNotBlamedOnALine(t *testing.T) {
	p := sample()
	p.Sites[1].Background, p.Sites[3].Background = true, true
	report := text(t, p, Options{All: true})
	mustHave(t, report, "(Go runtime background) read 200", "read 200", "Go runtime")
	if strings.Contains(report, "receive") {
		t.Errorf("a line is blamed:\n%s", report)
	}
}

func TestFindings(t *testing.T) {
	show := func(findings ...advise.Finding) string {
		r := textReport{scale: scale{sample(), 0}, page: &page{}, options: Options{Top: 2}}
		r.findings(findings)
		return r.page.text.String()
	}
	mustHave(t, show(), "none of the rules fits")
	priced := advise.Finding{Rule: "reopen", Summary: "often", Fix: "keep it", Catch: "stale", SavingNS: 3e6, WaitNS: 2e9, Through: "yaml", Function: "a/b.Load", File: "a/b.go", Line: 7}
	mustHave(t, show(priced, advise.Finding{Rule: "cpu-starved", Summary: "late"}, priced),
		"1. reopen at b.Load b.go:7, through yaml: saves ~2 s of waiting and ~3 ms of CPU often Fix: keep it Catch: stale", "2. cpu-starved late", "1 more")
}

func TestOnlyThreads(t *testing.T) {
	whole := sample()
	part, err := OnlyThreads(whole, "rea*")
	if err != nil {
		t.Fatal(err)
	}
	mustHave(t, text(t, part, Options{All: true}), `threads "rea*"`, "receive app.c:30 read 200", "emit app.c:12 write ~100 ~1.1 ms ~12 B", "all 300")
	if text(t, whole, Options{}) != text(t, sample(), Options{}) {
		t.Error("the whole profile was changed")
	}
	if _, err := OnlyThreads(whole, "wrker"); err == nil || !strings.Contains(err.Error(), "reader, writer") {
		t.Errorf("got %v, want the names that there are", err)
	}
}

func TestColourOnlyWhenAsked(t *testing.T) {
	if !strings.Contains(text(t, sample(), Options{Colour: true}), "\x1b[1m") || strings.Contains(text(t, sample(), Options{}), "\x1b") {
		t.Error("Options.Colour does not decide")
	}
}

func diffText(t *testing.T, before, after *profile.Profile) string {
	t.Helper()
	d, err := diff.Compare(before, after, diff.Options{})
	var out strings.Builder
	if err == nil {
		err = Diff(&out, d, Options{})
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestDiff(t *testing.T) {
	after := sample()
	after.Totals.Syscalls[0].Count, after.Sites[0].Count, after.Sites[0].Line = 2, 2, 77
	mustHave(t, diffText(t, sample(), after), "for one second", "syscalls 500 101 -80%", "faults 50 50 same",
		"write 400 1 -99.8%", "emit write ~400 ~1 ~-99.8%")
	mustHave(t, diffText(t, sample(), traced()), "backends differ", "switches 20 not seen", "No syscall's or function's count changed")
}

// fault says how a report could upset a terminal of 100 columns.
func fault(report string) error {
	for line := range strings.SplitSeq(report, "\n") {
		if cells.StringWidth(line) > 100 || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return fmt.Errorf("too wide, or not plain text: %q", line)
		}
	}
	return nil
}

func TestAnyNameStaysTextWithinThePage(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\x1b[2J", "\n", "\r", "\u202e", "\xff", "漢字", " ", "/", "é", "std::vector<int>::push_back"})
	rapid.Check(t, func(rt *rapid.T) {
		p := renamed(strings.Join(rapid.SliceOfN(pieces, 0, 60).Draw(rt, "name"), ""))
		report := text(t, p, Options{Stacks: true, All: true}) + diffText(t, sample(), p)
		if err := fault(report); err != nil {
			rt.Fatal(err)
		}
		mustHave(t, report, "write ~800 ~8.8 ms")
	})
}
