package diff

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

// server is a profile of a process that was watched for some seconds while it wrote from one line.
func server(seconds, writes int64, line int) *profile.Profile {
	return &profile.Profile{
		Backend: profile.BackendEBPF, DurationNS: seconds * 1e9, Complete: true, Prices: profile.Prices{SyscallNS: 100},
		Totals: profile.Counts{Syscalls: []profile.Syscall{{Name: "write", Count: writes}}, Switches: &profile.Switches{Voluntary: 4}},
		Sites:  []profile.Site{{Kind: profile.KindSyscall, Name: "write", Count: writes, Function: "emit", File: "log.c", Line: line}},
	}
}

func ended(p *profile.Profile, status int) *profile.Profile {
	p.Target.ExitStatus = &status
	return p
}

func traced(p *profile.Profile) *profile.Profile {
	p.Backend, p.Totals.Switches = profile.BackendPtrace, nil
	return p
}

func compare(t *testing.T, before, after *profile.Profile, options Options) *Diff {
	t.Helper()
	d, err := Compare(before, after, options)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestRunLengths(t *testing.T) {
	short, long := func() *profile.Profile { return server(1, 100, 5) }, func() *profile.Profile { return server(4, 400, 5) }
	for name, c := range map[string]struct {
		before, after *profile.Profile
		options       Options
		basis         Basis
		change        float64
	}{
		"watched for longer":   {short(), long(), Options{}, Second, 0},
		"whole jobs":           {ended(short(), 0), ended(long(), 1), Options{}, Run, 3},
		"stopped by Ctrl-C":    {ended(short(), 130), ended(long(), 130), Options{}, Second, 0},
		"whole jobs by rate":   {ended(short(), 0), ended(long(), 0), Options{Basis: Second}, Second, 0},
		"ptrace has no rates":  {traced(short()), long(), Options{}, Run, 3},
		"more requests served": {short(), long(), Options{RequestsBefore: 10, RequestsAfter: 80}, Request, -0.5},
	} {
		d := compare(t, c.before, c.after, c.options)
		for _, row := range []Row{d.Kinds[0], d.Calls[0], d.Functions[0]} {
			if d.Basis != c.basis || *row.Change != c.change {
				t.Errorf("%s: %s changed by %v a %s, want %v a %s", name, row.Name, *row.Change, d.Basis, c.change, c.basis)
			}
		}
	}
	if _, err := Compare(traced(short()), long(), Options{Basis: Second}); err == nil {
		t.Error("gave rates for a run that ptrace stretched")
	}
}

func TestMovedCodeIsTheSameFunction(t *testing.T) {
	moved := server(1, 100, 90)
	moved.Sites[0].File = "other/logging.c"
	stripped := func(offset string) *profile.Profile {
		p := server(1, 100, 0)
		p.Sites[0].Function = "app+" + offset
		p.Sites[0].Stack = []profile.Frame{{Function: "app+" + offset, Origin: profile.OriginOwn}, {Function: "emit", Origin: profile.OriginOwn}}
		return p
	}
	for _, d := range []*Diff{compare(t, server(1, 100, 5), moved, Options{}), compare(t, stripped("0x10"), stripped("0x98"), Options{})} {
		if len(d.Functions) != 1 || d.Functions[0].Function != "emit" || *d.Functions[0].Change != 0 {
			t.Errorf("got %+v", d.Functions)
		}
	}
}

func TestGoneIsZeroAndUnseenIsNil(t *testing.T) {
	before, after := server(1, 100, 5), traced(server(1, 7, 5))
	before.Sites = append(before.Sites, profile.Site{Kind: profile.KindSwitch, Name: "read", Count: 4, Function: "wait"})
	after.Totals.Syscalls[0].Name, after.Sites[0].Name = "writev", "writev"
	d := compare(t, before, after, Options{})
	if write := d.Calls[0]; write.Name != "write" || write.After.Total != 0 || *write.Change != -1 {
		t.Errorf("write: got %+v", write)
	}
	if writev := d.Calls[1]; writev.Before.Total != 0 || writev.Change != nil || writev.After.TollNS != nil {
		t.Errorf("writev: got %+v", writev)
	}
	for _, row := range slices.Concat(d.Kinds, d.Functions) {
		if row.Kind == profile.KindSwitch && (row.Before.Total != 4 || row.After != nil || row.Change != nil) {
			t.Errorf("switches: got %+v", row)
		}
	}
	if !strings.Contains(strings.Join(d.Warnings, "\n"), "backends differ") {
		t.Errorf("got warnings %q", d.Warnings)
	}
}

func TestPricesDifferOnlyBetweenMachines(t *testing.T) {
	after := server(1, 100, 5)
	after.Prices.SyscallNS = 150
	if d := compare(t, server(1, 100, 5), after, Options{}); *d.Times[0].Change != 0 {
		t.Errorf("calibration noise changed the toll by %v", *d.Times[0].Change)
	}
	after.Host.CPU = "another"
	if d := compare(t, server(1, 100, 5), after, Options{}); *d.Times[0].Change != 0.5 || len(d.Warnings) != 1 {
		t.Errorf("the toll changed by %v, with warnings %q", *d.Times[0].Change, d.Warnings)
	}
}

func TestFindingsAreMatchedByRuleAndFunction(t *testing.T) {
	gone, came := advise.Finding{Rule: "small-writes", Function: "emit"}, advise.Finding{Rule: "small-writes", Function: "audit"}
	was, is := advise.Finding{Rule: "reopen", Function: "load", Line: 3}, advise.Finding{Rule: "reopen", Function: "load", Line: 40}
	want := Findings{Gone: []advise.Finding{gone}, New: []advise.Finding{came}, Kept: []advise.Finding{is}}
	if d := cmp.Diff(want, compareFindings([]advise.Finding{gone, was}, []advise.Finding{is, came})); d != "" {
		t.Error(d)
	}
}
