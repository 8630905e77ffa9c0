package ebpf

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/cilium/ebpf"

	"github.com/ringtoll/ringtoll/internal/observe"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// record profiles the fixture's 400 failing calls with programs that adjust has changed.
func record(t *testing.T, adjust func(*ebpf.CollectionSpec)) *profile.Profile {
	t.Helper()
	return recordCommand(t, adjust, testenv.C(t, "testdata/busy.c"), "once")
}

func recordCommand(t *testing.T, adjust func(*ebpf.CollectionSpec), command ...string) *profile.Profile {
	t.Helper()
	testenv.Root(t)
	spec, err := loadProfiler()
	if err != nil {
		t.Fatal(err)
	}
	adjust(spec)
	session, err := start(spec, target.Target{Command: command}, observe.Options{})
	if err != nil {
		t.Fatal(err)
	}
	<-session.Done()
	p, err := session.Stop()
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func sums(p *profile.Profile) (calls, errors int64) {
	for _, row := range p.Totals.Syscalls {
		calls, errors = calls+row.Count, errors+row.Errors
	}
	return calls, errors
}

func warns(t *testing.T, p *profile.Profile, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(p.Warnings, "\n"), want) {
		t.Errorf("no warning of %q among %q", want, p.Warnings)
	}
}

func TestFullTableOfCallsStillAddsUp(t *testing.T) {
	roomy := record(t, func(*ebpf.CollectionSpec) {})
	full := record(t, func(spec *ebpf.CollectionSpec) { spec.Maps[profilerMapCalls].MaxEntries = 8 })
	wantCalls, wantErrors := sums(roomy)
	if calls, errors := sums(full); calls != wantCalls || errors != wantErrors || !full.Complete {
		t.Errorf("%d calls and %d errors, complete %t; with room there were %d and %d", calls, errors, full.Complete, wantCalls, wantErrors)
	}
	if other := full.Totals.Syscall(profile.OtherSyscalls); other.Errors < 400 || len(full.Totals.Syscalls) != 9 {
		t.Errorf("%d rows, and the overflow is %+v", len(full.Totals.Syscalls), other)
	}
	warns(t, full, "table was full")
}

func TestFullTableOfEventsMakesTheProfileIncomplete(t *testing.T) {
	p := record(t, func(spec *ebpf.CollectionSpec) { spec.Maps[profilerMapEvents].MaxEntries = 8 })
	if p.Complete {
		t.Error("the profile claims to be complete")
	}
	warns(t, p, "errnos, interrupts or signals lost")
}

func TestUntimedCallsAddUp(t *testing.T) {
	testenv.Program(t, "dd", "coreutils")
	p := recordCommand(t, func(*ebpf.CollectionSpec) {}, "dd", "if=/dev/zero", "of=/dev/null", "bs=3", "count=50000", "status=none")
	writes := p.Totals.Syscall("write")
	var timed int64
	for _, calls := range writes.Latency {
		timed += calls
	}
	if writes.Count != 50000 || writes.Bytes != 150000 || timed != 50000 {
		t.Errorf("%d writes of %d bytes, %d in the histogram", writes.Count, writes.Bytes, timed)
	}
}

func TestSnapshotsNeverFallWhileThreadsComeAndGo(t *testing.T) {
	testenv.Root(t)
	churn := testenv.Start(t, exec.Command(testenv.C(t, "testdata/busy.c")))
	session, err := Start(target.Target{PID: churn.Process.Pid}, observe.Options{})
	if err != nil {
		t.Fatal(err)
	}
	before, grew := &profile.Profile{}, 0
	compare := func(p *profile.Profile, err error) {
		if err != nil {
			t.Fatal(err)
		}
		for _, kind := range profile.Kinds {
			was, _ := before.Totals.Total(kind)
			if now, _ := p.Totals.Total(kind); now < was {
				t.Errorf("the total of kind %s fell from %d to %d", kind, was, now)
			}
		}
		if len(p.Threads) > len(before.Threads) {
			grew++
		}
		before = p
	}
	testenv.Eventually(t, "ten snapshots have had new threads", func() bool {
		compare(session.Snapshot())
		return grew >= 10
	})
	compare(session.Stop())
}
