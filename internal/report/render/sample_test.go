package render

import (
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func ns(n int64) *int64 { return &n }

// site makes a site whose stack is libc's wrapper, then function, then main.
func site(kind profile.Kind, name string, count int64, function string, line int, threads map[string]int64) profile.Site {
	return profile.Site{
		Kind: kind, Name: name, Count: count, Function: function, File: "src/app.c", Line: line, Threads: threads,
		Stack: []profile.Frame{
			{Function: "wrapper", Module: "libc.so.6", Origin: profile.OriginRuntime},
			{Function: function, File: "src/app.c", Line: line, Origin: profile.OriginOwn},
			{Function: "main", File: "src/app.c", Line: 99, Origin: profile.OriginOwn},
		},
	}
}

// sample is a profile in round numbers: its toll is 1,000 calls at 1 µs, 9 ms inside them,
// 100 faults at 20 µs and 8 ms of interrupts, which is 20 ms in 2 s.
func sample() *profile.Profile {
	p := &profile.Profile{
		Backend: profile.BackendEBPF, Target: profile.Target{Name: "app", PID: 10}, DurationNS: 2e9, Complete: true,
		Prices: profile.Prices{SyscallNS: 1000, FaultNS: 20000},
		Threads: []profile.Thread{
			{PID: 10, TID: 10, Name: "writer", Counts: profile.Counts{
				Syscalls:   []profile.Syscall{{Name: "write", Count: 700, CPUNS: ns(7e6), WaitNS: ns(0), MaxNS: ns(5e4), Bytes: 8400}},
				Faults:     &profile.Faults{Minor: 100},
				Switches:   &profile.Switches{},
				Interrupts: []profile.Interrupt{{Name: "timer", Count: 50, NS: 8e6}},
				Signals:    []profile.Signal{{Name: "SIGSEGV", Count: 1}},
				Time:       &profile.Time{OnCPUNS: 70e6, RunnableNS: 5e6},
			}},
			{PID: 10, TID: 11, Name: "reader", Counts: profile.Counts{
				Syscalls: []profile.Syscall{
					{Name: "write", Count: 100, CPUNS: ns(1e6), WaitNS: ns(0), MaxNS: ns(1e4), Bytes: 1200},
					{Name: "read", Count: 200, Errors: 50, Errnos: map[string]int64{"EAGAIN": 50}, CPUNS: ns(1e6), WaitNS: ns(1e9), MaxNS: ns(1e8)},
				},
				Switches: &profile.Switches{Voluntary: 20},
				Time:     &profile.Time{OnCPUNS: 10e6, BlockedNS: 1e9},
			}},
		},
		Sites: []profile.Site{
			site(profile.KindSyscall, "write", 800, "emit", 12, map[string]int64{"writer": 700, "reader": 100}),
			site(profile.KindSyscall, "read", 200, "receive", 30, map[string]int64{"reader": 200}),
			site(profile.KindFault, "minor", 100, "grow", 40, map[string]int64{"writer": 100}),
			site(profile.KindSwitch, "read", 20, "receive", 30, map[string]int64{"reader": 20}),
			site(profile.KindSignal, "SIGSEGV", 1, "crash", 50, map[string]int64{"writer": 1}),
		},
		Timeline: []profile.Interval{{EndNS: 5e8, Syscalls: 700}, {EndNS: 2e9, Syscalls: 300}},
	}
	write := &p.Sites[0]
	write.Estimated, write.CPUNS, write.Bytes = true, ns(8e6), 9600
	write.Objects = []profile.Object{{Kind: "file", Name: "/var/log/app.log", Count: 800}}
	p.Sites[1].CPUNS, p.Sites[1].WaitNS, p.Sites[1].Errnos = ns(1e6), ns(1e9), map[string]int64{"EAGAIN": 50}
	p.Sites[3].WaitNS = ns(1e9)
	p.Sites[4].Cause = "bad access"
	for i := range p.Threads {
		p.Totals.Add(&p.Threads[i].Counts)
	}
	p.Totals.Syscalls[0].Latency = []int64{13: 799, 15: 1}
	return p
}

// traced is sample as ptrace would have seen it.
func traced() *profile.Profile {
	p := sample()
	p.Backend, p.Sites = profile.BackendPtrace, p.Sites[:2]
	for _, c := range []*profile.Counts{&p.Totals, &p.Threads[0].Counts, &p.Threads[1].Counts} {
		c.Time, c.Switches, c.Interrupts = nil, nil, nil
		for i := range c.Syscalls {
			c.Syscalls[i].CPUNS, c.Syscalls[i].WaitNS, c.Syscalls[i].MaxNS, c.Syscalls[i].Latency = nil, nil, nil, nil
		}
	}
	for i := range p.Sites {
		p.Sites[i].CPUNS, p.Sites[i].WaitNS = nil, nil
	}
	return p
}

// renamed is sample with name in every place where the target chooses the text.
func renamed(name string) *profile.Profile {
	p := sample()
	p.Target.Name, p.Threads[0].Name, p.Host.CPU, p.Warnings = name, name, name, []string{name}
	p.Totals.Interrupts[0].Name = name
	for i := range p.Sites {
		s := &p.Sites[i]
		s.Function, s.File, s.Stack[1].Function, s.Stack[1].File, s.Stack[0].Module = name, name, name, name, name
		s.Objects = []profile.Object{{Kind: "file", Name: name, Count: s.Count}}
	}
	return p
}

func text(t *testing.T, p *profile.Profile, options Options) string {
	t.Helper()
	var out strings.Builder
	if err := Text(&out, p, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// mustHave looks for phrases in their order, whatever the spacing.
func mustHave(t *testing.T, report string, phrases ...string) {
	t.Helper()
	rest := strings.Join(strings.Fields(report), " ")
	for _, phrase := range phrases {
		var found bool
		if _, rest, found = strings.Cut(rest, phrase); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", phrase, report)
		}
	}
}
