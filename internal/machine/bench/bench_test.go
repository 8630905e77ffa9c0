package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/machine/pin"
	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == ChildCommand {
		if err := Child(os.Args[2:], os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	testenv.Main(m)
}

// command is one short sample of `ringtoll bench`, without privileges.
func command(t *testing.T, args ...string) *exec.Cmd {
	return testenv.AsUser(exec.Command(testenv.Ringtoll(t), append([]string{"bench", "--samples", "1", "--sample-time", "2ms"}, args...)...))
}

func listOf(t *testing.T, result testenv.Result) *pricelist.List {
	t.Helper()
	list, err := pricelist.Decode([]byte(result.Stdout))
	if err != nil || result.Status != 0 || result.Stderr != "" {
		t.Fatalf("%v: %+v", err, result)
	}
	return list
}

// runFrom runs cmd from a thread that prepare has changed for good, so that cmd inherits the change.
func runFrom(t *testing.T, cmd *exec.Cmd, prepare func() error) testenv.Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := prepare()
		if err == nil {
			err = cmd.Run()
		}
		done <- err
	}()
	if err := <-done; err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	return testenv.Result{Stdout: stdout.String(), Stderr: stderr.String()}
}

func TestEveryRowRunsOrSaysWhy(t *testing.T) {
	dir := testenv.OpenDir(t)
	list := listOf(t, testenv.Run(t, command(t, "--format", "json", "--dir", dir)))
	if len(list.Results) != len(rows) {
		t.Fatalf("got %d rows, want %d", len(list.Results), len(rows))
	}
	// What a sound machine may lack.
	excuses := []string{"--dir", "huge page", "io_uring is not available", "needs two CPUs", "needs root"}
	for _, r := range list.Results {
		switch {
		case r.Skipped != "":
			if !slices.ContainsFunc(excuses, func(excuse string) bool { return strings.Contains(r.Skipped, excuse) }) {
				t.Errorf("%s: %s", r.Name, r.Skipped)
			}
		case !strings.HasPrefix(r.Name, "indirect/") && r.NS <= 0:
			t.Errorf("%s costs %v ns", r.Name, r.NS)
		}
	}
	for _, name := range []string{"indirect/syscall", "indirect/read", "indirect/switch"} {
		if r, _ := list.Find(name); len(r.Curve) != len(callSets) || r.NS != r.Curve[slices.Index(callSets, referenceSet)].NS {
			t.Errorf("%s has the curve %+v", name, r)
		}
	}
	// Each row measures the unit that it names. A busy machine can only add switches.
	for _, want := range []struct {
		row, metric string
		low, high   float64
	}{
		{"fault/anon", "faults", 0.95, 1.1}, {"fault/cow", "faults", 0.95, 1.1}, {"fault/prefaulted", "faults", 0, 0.1},
		{"switch/pipe-same-cpu", "switches", 1.95, 100}, {"switch/pipe-threads", "switches", 1.95, 100},
		{"clock/vdso", MetricSyscalls, 0, 1},
	} {
		r, _ := list.Find(want.row)
		if got, ok := r.Metrics[want.metric]; !ok || got < want.low || got > want.high {
			t.Errorf("%s has the metrics %v", want.row, r.Metrics)
		}
	}
	if r, ok := list.Find("remedy/zerocopy"); ok && !strings.Contains(strings.Join(r.Warnings, ""), "loopback copies anyway") {
		t.Errorf("zerocopy warns only %q", r.Warnings)
	}
	if r, ok := list.Find("remedy/uring-sqpoll"); ok && r.Metrics[pricelist.MetricCPU] <= 0 {
		t.Errorf("the poller's CPU time was not counted: %+v", r)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
}

func TestBypassRowsNeedRoot(t *testing.T) {
	cmd := command(t, "remedy/xdp*", "--format", "json")
	for _, r := range listOf(t, testenv.Run(t, cmd)).Results {
		if !strings.Contains(r.Skipped, "needs root") {
			t.Errorf("without privileges: %+v", r)
		}
	}
	testenv.Root(t)
	results := listOf(t, testenv.Run(t, exec.Command(cmd.Path, cmd.Args[1:]...))).Results
	if len(results) != 2 || results[0].NS <= 0 || results[1].NS <= 0 {
		t.Errorf("as root: %+v", results)
	}
}

func TestSavedListsCanBeComparedAndModelled(t *testing.T) {
	path := filepath.Join(testenv.OpenDir(t), "prices.json")
	if got := testenv.Run(t, command(t, "syscall/getppid", "-o", path, "--format", "go")); strings.Count(got.Stdout, "BenchmarkSyscall/getppid\t") != 1 {
		t.Fatalf("got %+v", got)
	}
	for want, args := range map[string][]string{"within noise": {"diff", path, path}, "measured: syscall/getppid": {"model", "rate", "--prices", path}} {
		if got := testenv.Run(t, exec.Command(testenv.Ringtoll(t), args...)); got.Status != 0 || !strings.Contains(got.Stdout, want) {
			t.Errorf("%s gave %+v", args[0], got)
		}
	}
}

func TestOnASingleCPU(t *testing.T) {
	allowed, err := pin.Allowed()
	if err != nil {
		t.Fatal(err)
	}
	list := listOf(t, runFrom(t, command(t, "switch/pipe-*-cpu", "--format", "json"), func() error { return pin.Take(allowed[0], nil) }))
	if same, cross := list.Results[0], list.Results[1]; same.NS <= 0 || !strings.Contains(cross.Skipped, "needs two CPUs") {
		t.Errorf("got %+v", list.Results)
	}
}

func TestWhereIOUringIsBlocked(t *testing.T) {
	list := listOf(t, runFrom(t, command(t, "syscall/getppid", "remedy/uring-8", "--format", "json"), func() error {
		return filterThread(load(offsetNumber), skipUnless(unix.SYS_IO_URING_SETUP, 1), deny, allow)
	}))
	if call, ring := list.Results[0], list.Results[1]; !strings.Contains(fmt.Sprint(call.Warnings), "seccomp") || !strings.Contains(ring.Skipped, "io_uring is not available") {
		t.Errorf("got %+v", list.Results)
	}
}

func TestBadInput(t *testing.T) {
	for args, want := range map[string]string{
		"syscall/getpid":         "did you mean syscall/getppid",
		"getppid":                "did you mean syscall/getppid",
		"sendfiel":               "did you mean remedy/sendfile",
		"clok":                   "did you mean clock",
		"zzzzzzzz":               "--list",
		"--samples 0":            "from 1 to 1000",
		"--sample-time -1s":      "above zero",
		"--sample-time 1us":      "from 1ms to 10s",
		"--cpu 8191":             "there is no CPU 8191",
		"--cpu -1":               "not a list of CPUs",
		"--dir /nonexistent":     "not a directory",
		"-o /nonexistent/p.json": "/nonexistent",
	} {
		if got := testenv.Run(t, command(t, strings.Fields(args)...)); got.Status != 125 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s gave %+v, want %q", args, got, want)
		}
	}
}

func TestChoose(t *testing.T) {
	entries, err := Catalogue("CLOCK/VDSO", "syscall/", "*/getppid", "clock/c*")
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	want := "syscall/getppid syscall/go syscall/seccomp-cached syscall/seccomp-args clock/vdso clock/cputime clock/cycles"
	if got := strings.Join(names, " "); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAnInterruptedRunKeepsItsSamples(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options := Quick("base/call", "base/mutex")
	options.Progress = func(done, _ int, _ string) {
		if done == 3 {
			cancel()
		}
	}
	list, err := Run(ctx, options)
	if err != nil || len(list.Results[0].Samples) != 2 || len(list.Results[1].Samples) != 1 || !strings.Contains(fmt.Sprint(list.Warnings), "interrupted") {
		t.Errorf("got %+v, %v", list, err)
	}
}

func TestTally(t *testing.T) {
	var tally tally
	for _, r := range []reading{{NS: 10, Warnings: []string{"often"}}, {Skipped: "no memory"}, {NS: 11, Warnings: []string{"often", "once"}}, {NS: 90}} {
		tally.add(r)
	}
	got := tally.result(row{})
	want := []string{"often", "1 of the samples failed: no memory", "unsteady: the interval is wider than half the median"}
	if got.NS != 11 || !slices.Equal(got.Warnings, want) {
		t.Errorf("got %+v", got)
	}
}

// Faults stand in for cache misses, because they can be planted and counted exactly on any CPU.
func TestExcessIsWhatInterleavingAdds(t *testing.T) {
	testenv.Root(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pmu := openCounters([]event{{"faults", unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_PAGE_FAULTS}, {"absent", 1 << 30, 0}})
	defer pmu.close()
	if len(pmu.fds) == 0 {
		t.Skip("this kernel does not allow perf_event_open")
	}
	new(rig).measure(func(r *rig) {
		set, own := r.smallPages(5*pageSize), r.smallPages(2*pageSize)
		work := func() { writePages(set, pageSize) }
		crossing := func() { // evicts the set, and has two faults of its own
			r.discard(set)
			r.discard(own)
			writePages(own, pageSize)
		}
		_, counts := r.excess(mix{work, crossing, func() { crossing(); work() }, 1}, 50*time.Millisecond, pmu)
		// Three batches on a starved machine leave room for a stray fault of the runtime's.
		if len(counts) != 1 || counts["faults"] < 4 || counts["faults"] > 6 {
			t.Errorf("got %v, want 5 faults", counts)
		}
	})
}

func TestAChainVisitsEveryLineOnce(t *testing.T) {
	c := packedChain(make([]byte, 100*lineSize))
	seen := map[uint32]bool{}
	for range 100 {
		c.follow(1)
		seen[c.at] = true
	}
	if len(seen) != 100 || c.at != 0 {
		t.Errorf("visited %d lines and ended at %d", len(seen), c.at)
	}
}

func TestCalibrateLeavesNoTrace(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	state := func() string {
		var action sigaction
		setAction(new(rig), nil, &action)
		cpus, _ := pin.Allowed()
		pipes := 0
		for fd := range 256 {
			if target, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd)); strings.HasPrefix(target, "pipe:") {
				pipes++
			}
		}
		return fmt.Sprint(action, cpus, pipes)
	}
	before := state()
	// A switch's price is a difference, which a busy moment can push to zero.
	testenv.Eventually(t, "every price measured", func() bool {
		p := Calibrate()
		return min(p.SyscallNS, p.FaultNS, p.SwitchNS, p.SignalNS, p.ClockNS, p.CopyKiBNS) > 0
	})
	if after := state(); after != before {
		t.Errorf("before: %s\nafter:  %s", before, after)
	}
}

func BenchmarkCalibrate(b *testing.B) {
	for b.Loop() {
		Calibrate()
	}
}

func TestTheDocsGiveEveryRowsMethod(t *testing.T) {
	testenv.HostOnly(t, "the docs are not carried in")
	page, err := os.ReadFile("../../../docs/prices.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		if !strings.Contains(string(page), "`"+row.name+"`") {
			t.Errorf("docs/prices.md does not describe %s", row.name)
		}
	}
}
