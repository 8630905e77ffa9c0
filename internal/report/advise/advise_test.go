package advise

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// A sketch is a site under construction. Each of its calls costs 1 µs, half of it inside.
type sketch struct {
	profile.Site
	replies int64
}

func calls(name string, n int64, traits ...profile.Trait) sketch {
	s := sketch{Site: profile.Site{
		Kind: profile.KindSyscall, Name: name, Count: n, Function: "do_" + name, File: "app.c", Line: 1,
		CPUNS: new(500 * n), Threads: map[string]int64{"app": n}, Traits: map[profile.Trait]int64{},
	}}
	for _, trait := range traits {
		s.Traits[trait] = n
	}
	return s
}

func events(kind profile.Kind, name string, n, waitNS int64, traits ...profile.Trait) sketch {
	s := calls(name, n, traits...)
	s.Kind, s.CPUNS, s.WaitNS = kind, nil, &waitNS
	return s
}

func (s sketch) on(kind, name string) sketch {
	s.Objects = []profile.Object{{Kind: kind, Name: name, Count: s.Count}}
	return s
}

func (s sketch) of(bytes int64) sketch {
	s.Bytes = bytes * s.Count
	return s
}

func (s sketch) failing(errno string) sketch {
	s.Errnos = map[string]int64{errno: s.Count}
	return s
}

func (s sketch) under(function string) sketch {
	s.Stack = []profile.Frame{{Function: function, Module: function}}
	return s
}

func (s sketch) replying() sketch {
	s.replies = s.Count
	return s
}

func (s sketch) inside(function string) sketch {
	s.KernelStacks = []profile.KernelStack{{Functions: []string{function}}}
	return s
}

func (s sketch) costing(ns int64) sketch {
	s.CPUNS = new(ns * s.Count)
	return s
}

func (s sketch) background() sketch {
	s.Background, s.Language = true, "go"
	return s
}

// profileOf returns one second of a program that used 100 ms of CPU time.
func profileOf(sketches ...sketch) *profile.Profile {
	p := &profile.Profile{
		DurationNS: 1e9, Prices: profile.Prices{SyscallNS: 500, FaultNS: 1000, SignalNS: 3000, ClockNS: 20},
		Totals: profile.Counts{Time: &profile.Time{OnCPUNS: 100e6}, Switches: &profile.Switches{}},
	}
	for _, s := range sketches {
		p.Sites = append(p.Sites, s.Site)
		switch s.Kind {
		case profile.KindSyscall:
			p.Totals.Add(&profile.Counts{Replies: &s.replies, Syscalls: []profile.Syscall{{Name: s.Name, Count: s.Count, CPUNS: s.CPUNS, Errnos: s.Errnos}}})
		case profile.KindSignal:
			p.Totals.Add(&profile.Counts{Signals: []profile.Signal{{Name: s.Name, Count: s.Count}}})
		}
	}
	return p
}

func rulesOf(p *profile.Profile) string {
	var names []string
	for _, f := range Findings(p) {
		names = append(names, f.Rule)
	}
	return strings.Join(names, " ")
}

const (
	many  = 20_000
	small = profile.TraitSmall
	tcp   = "127.0.0.1:40000->127.0.0.1:5432"
)

var cases = []struct {
	name, want string
	sites      []sketch
}{
	{"nothing", "", nil},
	{"a log", "small-writes", []sketch{calls("write", many, small).of(20).on("file", "/log")}},
	{"a log that costs 2%", "", []sketch{calls("write", 2000, small).of(20).on("file", "/log")}},
	{"a log on stdout beside a server", "small-writes", []sketch{
		calls("write", many, small).of(20).on("pipe", "pipe:[1]"), calls("read", many).of(90).on("tcp", tcp)}},
	{"one reply a request", "", []sketch{calls("write", many, small).of(5).on("tcp", tcp), calls("read", many).of(30).on("tcp", tcp)}},
	{"a reply in pieces", "small-writes", []sketch{
		calls("write", many, small, profile.TraitRepeated).of(5).on("tcp", tcp), calls("read", many/3).of(30).on("tcp", tcp)}},
	{"a wake-up pipe", "", []sketch{calls("write", many, small).of(1).on("pipe", "p"), calls("read", many, small).of(1).on("pipe", "p")}},
	{"an eventfd", "", []sketch{calls("write", many, small, profile.TraitRepeated).of(8).on("other", "eventfd")}},
	{"many tiny files", "", []sketch{calls("write", many, small).of(90).on("file", profile.Other), calls("openat", many).on("path", profile.Other)}},
	{"a few dozen logs", "small-writes", []sketch{calls("write", many, small).of(90).on("file", profile.Other), calls("openat", 60)}},
	{"a synced journal", "slow-call", []sketch{
		calls("write", 5000, small).of(90).on("file", "/wal"), calls("fsync", 5000).on("file", "/wal"),
		events(profile.KindSwitch, "fsync", 10_000, 800e6).on("file", "/wal")}},
	{"a copy by bytes", "small-reads small-writes", []sketch{
		calls("read", 2*many, small).of(1).on("file", "/a"), calls("write", many, small, profile.TraitForwarded).of(1).on("file", "/b")}},
	{"an echo server", "", []sketch{calls("read", many).of(700).on("tcp", tcp), calls("write", many, profile.TraitForwarded).of(700).on("tcp", tcp)}},
	{"a file that is opened, read and sent", "reopen", []sketch{
		calls("openat", many).on("path", "page.html"), calls("read", many, small).of(100).on("file", "/srv/page.html"), calls("close", many)}},
	{"a walk", "", []sketch{calls("openat", many).on("path", profile.Other)}},
	{"paths that could not be read", "", []sketch{calls("openat", many).on("path", profile.UnreadablePath)}},
	{"a missing file", "failing-calls", []sketch{calls("openat", many).on("path", "/gone").failing("ENOENT")}},
	{"a search for optional files", "", []sketch{calls("openat", 5000).on("path", profile.Other).failing("ENOENT")}},
	{"realpath", "", []sketch{calls("readlink", many).on("path", "/usr").failing("EINVAL")}},
	{"a peer that is down", "failing-calls", []sketch{calls("connect", many).on("peer", "127.0.0.1:1").failing("ECONNREFUSED"), calls("close", many)}},
	{"reading until EAGAIN", "", []sketch{
		calls("recvfrom", many, profile.TraitFoundNothing).failing("EAGAIN").on("tcp", tcp), calls("read", many).of(900).on("tcp", tcp)}},
	{"spinning on a read", "busy-poll", []sketch{calls("read", many, profile.TraitFoundNothing).failing("EAGAIN").on("tcp", tcp)}},
	{"looking and sleeping", "timer-wakeups", []sketch{calls("wait4", 5000, profile.TraitFoundNothing), calls("nanosleep", 5000, profile.TraitShortTimeout)}},
	{"a paced sender", "", []sketch{
		calls("nanosleep", 5000, profile.TraitShortTimeout), events(profile.KindSwitch, "nanosleep", 5000, 9e8), calls("sendto", 5000).of(1200).on("udp", "u")}},
	{"Go's upkeep", "", []sketch{
		calls("nanosleep", many, profile.TraitShortTimeout).background(), calls("sched_yield", many, profile.TraitFoundNothing).background(),
		calls("futex", many, profile.TraitShortWait).on("futex", "0x1 in 1").background(), events(profile.KindSignal, "SIGURG", many, 0).background()}},
	{"a condition whose word happens to be 2", "", []sketch{
		calls("futex", many, profile.TraitShortWait, profile.TraitLockWait).on("futex", "0x1 in 1").under("pthread_cond_wait")}},
	{"a CPU-time clock", "", []sketch{calls("clock_gettime", many)}},
	{"a pool that fills", "", []sketch{calls("connect", 5000).on("peer", "127.0.0.1:5432")}},
	{"a server that waits for requests", "", []sketch{
		calls("read", 50).of(9).on("tcp", tcp), calls("write", 50).of(9).on("tcp", tcp), events(profile.KindSwitch, "read", 50, 9e8).on("tcp", tcp)}},
	{"a shell that waits for keys", "", []sketch{
		calls("read", 5).of(1).on("file", "/dev/pts/0"), events(profile.KindSwitch, "read", 5, 9e8).on("file", "/dev/pts/0")}},
	{"churn with its faults", "map-churn", []sketch{
		calls("mmap", 500, profile.TraitRemapped), calls("munmap", 500, profile.TraitReleased), events(profile.KindFault, "minor", 50_000, 0, profile.TraitRemapped)}},
	{"mapping one file after another", "", []sketch{
		calls("mmap", many, profile.TraitRemapped, profile.TraitFileBacked).on("file", profile.Other), calls("munmap", many, profile.TraitReleased)}},
	{"mapping files while the heap breathes", "", []sketch{
		calls("mmap", 500, profile.TraitRemapped, profile.TraitFileBacked).on("file", profile.Other), calls("munmap", 500, profile.TraitReleased),
		calls("brk", 40, profile.TraitReleased), events(profile.KindFault, "minor", 5000, 0, profile.TraitRemapped)}},
	{"swapping", "page-faults", []sketch{events(profile.KindFault, "major", 500, 400e6)}},
	{"a signal whose calls fail", "interrupted-calls", []sketch{
		calls("ppoll", 5000, profile.TraitRestarted, profile.TraitInterruptedBy+"SIGALRM"), events(profile.KindSignal, "SIGALRM", 5000, 0)}},
	{"a journal that a server syncs each second", "", []sketch{calls("write", many, small).of(90).on("file", "/data/appendonly.aof").replying()}},
	{"datagrams on a unix socket", "", []sketch{calls("sendto", many, small, profile.TraitRepeated).of(12).on("unix", "/dev/log").inside("unix_dgram_sendmsg")}},
	{"a stream on a unix socket", "small-writes", []sketch{
		calls("sendto", many, small, profile.TraitRepeated).of(12).on("unix", "/run/app").inside("unix_stream_sendmsg")}},
	{"a wide select", "wide-poll", []sketch{calls("pselect6", 1000, profile.TraitWide).costing(50e3)}},
	{"a select on one high descriptor", "", []sketch{calls("pselect6", many, profile.TraitWide)}},
	{"ids from /dev/urandom", "random-per-id", []sketch{calls("read", many, small, profile.TraitRepeated).of(16).on("file", "/dev/urandom")}},
	{"a slow disk beside a small saving", "slow-call", []sketch{
		calls("write", many, small).of(20).on("file", "/log"), calls("fsync", 50).on("file", "/db"), events(profile.KindSwitch, "fsync", 50, 800e6).on("file", "/db")}},
	{"a few signals whose calls restart", "", []sketch{
		calls("read", 500, profile.TraitRestarted, profile.TraitInterruptedBy+"SIGALRM"), events(profile.KindSignal, "SIGALRM", 500, 0)}},
	{"a parent woken by its children", "", []sketch{calls("pselect6", 200, profile.TraitRestarted, profile.TraitInterruptedBy+"SIGCHLD")}},
}

func TestWhatIsAndIsNotAFinding(t *testing.T) {
	for _, c := range cases {
		if got := rulesOf(profileOf(c.sites...)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAnIdleProgramIsLeftAlone(t *testing.T) {
	p := profileOf(calls("write", many, small).of(20).on("file", "/log"))
	p.DurationNS = 3600e9
	if got := rulesOf(p); got != "" {
		t.Error(got)
	}
}

func TestLinesThatShareAFileShareAFindingInTheirLanguage(t *testing.T) {
	for language, want := range map[string]string{"go": "batch.NewWriter", "c++": "setvbuf", "rust": "BufWriter", "java": "BufferedOutputStream", "": "in a buffer, or"} {
		rare, common := calls("write", 4000, small).of(64).on("file", "/log"), calls("write", 6000, small).of(64).on("file", "/log")
		common.Line, common.Language, common.Estimated = 2, language, true
		findings := Findings(profileOf(rare, common))
		if len(findings) != 1 {
			t.Fatalf("%+v", findings)
		}
		f := findings[0]
		if f.Line != 2 || !strings.Contains(f.Fix, want) || f.SavingNS != 10e6*63/64 || f.Summary != "~10,000 writes (10k/s) of 64 B on average to /log" {
			t.Errorf("%s: %+v", language, f)
		}
	}
}

func TestOneRuleReportsOnlyItsLargest(t *testing.T) {
	var logs []sketch
	for i := range 6 {
		logs = append(logs, calls("write", int64(9000+i), small).of(9).on("file", string(rune('a'+i))))
	}
	if findings := Findings(profileOf(logs...)); len(findings) != maxPerRule || !strings.HasSuffix(findings[0].Summary, " f") {
		t.Errorf("%+v", findings)
	}
}

func TestAClockThatFellThroughTheVDSOBlamesTheHost(t *testing.T) {
	p := profileOf(calls("clock_gettime", many, profile.TraitVDSOClock).under("[vdso]"))
	p.Host.Clocksource = "hpet"
	if findings := Findings(p); len(findings) != 1 || !strings.Contains(findings[0].Fix, "hpet") {
		t.Errorf("%+v", findings)
	}
}

func TestOnlyAThreadThatKeepsToUserSpaceIsInterrupted(t *testing.T) {
	for _, c := range []struct {
		name, want         string
		calls, interruptNS int64
	}{
		{"a hot loop", "interrupted", 0, 2e6},
		{"a producer that wakes workers", "", 3000, 2e6},
		{"a sender whose softirq took most of its time", "", 20_000, 300e6},
	} {
		p := profileOf()
		p.Threads = []profile.Thread{{Counts: profile.Counts{
			Time:       &profile.Time{OnCPUNS: 350e6},
			Syscalls:   []profile.Syscall{{Name: "write", Count: c.calls}},
			Interrupts: []profile.Interrupt{{Name: "reschedule", Count: 2500, NS: c.interruptNS}},
		}}}
		if got := rulesOf(p); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestThrottlingBlamesTheQuota(t *testing.T) {
	p := profileOf()
	p.ThrottledNS = new(int64(500e6))
	if findings := Findings(p); len(findings) != 1 || !strings.Contains(findings[0].Fix, "cpu.max") {
		t.Errorf("%+v", findings)
	}
}

// A saved profile is input, so any figure in it may be missing or absurd.
func TestDamagedProfilesGiveRankedFindingsAndNoPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	number := func() int64 { return []int64{0, -1, 1, 300, many, math.MaxInt64, math.MinInt64}[random.IntN(7)] }
	for range 3000 {
		p := profileOf(slices.Concat(cases[random.IntN(len(cases))].sites, cases[random.IntN(len(cases))].sites)...)
		p.Threads = []profile.Thread{{Exited: true, Merged: int(number()), Counts: profile.Counts{Time: &profile.Time{OnCPUNS: number()}}}}
		for i := range p.Sites {
			switch s := &p.Sites[i]; random.IntN(12) {
			case 0:
				s.Count = number()
			case 1:
				s.Bytes, s.CPUNS, s.WaitNS = number(), new(number()), nil
			case 2:
				s.Objects, s.Threads = nil, nil
			case 3:
				s.Objects = []profile.Object{{Kind: kindOf(s), Count: number(), WaitNS: number()}}
			case 4:
				p.Totals, p.DurationNS = profile.Counts{}, max(number(), 0)
			}
		}
		place := profile.PlaceOf([]profile.Frame{{Function: "f", Origin: profile.OriginOwn}})
		p.Totals.Replies, p.CPU = new(number()), []profile.Hotspot{{NS: number()}}
		p.Peers = []profile.Peer{{Address: "127.0.0.1:5432", Exchanges: number(), WaitNS: number(), Split: number(), P50NS: 41e6}}
		p.Stalls = []profile.Stall{{NS: number(), Loop: true, Cause: profile.CauseBlocked, Reason: profile.ReasonLock, Place: place}}
		for i := range p.Sites {
			p.Sites[i].HeldNS, p.Sites[i].Reason = number(), []string{"", profile.ReasonLock, profile.ReasonGIL, profile.ReasonReply}[random.IntN(4)]
		}
		if VerdictOf(p).Summary == "" {
			t.Fatalf("no verdict on %+v", p)
		}
		findings := Findings(p)
		for i, f := range findings {
			if f.SavingNS < 0 || f.WaitNS < 0 || i > 0 && f.gainNS() > findings[i-1].gainNS() || f.Fix == "" || f.Catch == "" {
				t.Fatalf("%+v", findings)
			}
		}
	}
}

func TestEachTopicEndsWithARemedyForAllAndItsPatternsCompile(t *testing.T) {
	for topic, list := range remedies {
		if last := list[len(list)-1]; last != (remedy{fix: last.fix, catch: last.catch}) || last.catch == "" {
			t.Errorf("%s ends with %+v", topic, last)
		}
		for _, r := range list {
			if _, err := regexp.Compile(r.frames + r.programs + r.objects); err != nil || r.fix == "" {
				t.Errorf("%s: %+v: %v", topic, r, err)
			}
		}
	}
}

func TestEachTopicThatARuleNamesHasRemedies(t *testing.T) {
	sources, _ := filepath.Glob("*.go")
	if len(sources) == 0 {
		t.Skip("needs the source")
	}
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(?:[tT]opic.* :?= |topic: |return )"([a-z]+-[a-z/-]*[a-z])"`).FindAllSubmatch(text, -1) {
			if remedies[string(match[1])] == nil {
				t.Errorf("%s: no remedies for %s", source, match[1])
			}
		}
	}
}

func TestShortThreadsThatDifferInANumberShareAName(t *testing.T) {
	threads := brief{names: map[string]int64{"G1 Main Marker": 1, "Thread-7": 1, "Thread-8": 1, "Thread-2999": 1}}
	if got := threads.commonestName(); got != "Thread-N" {
		t.Error(got)
	}
}
