package noise

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/machine/pin"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func lastCPU(t *testing.T) int {
	t.Helper()
	allowed, err := pin.Allowed()
	if err != nil || len(allowed) < 2 {
		testenv.Missing(t, "needs two CPUs (%v)", err)
	}
	return allowed[len(allowed)-1]
}

func command(t *testing.T, args ...string) *exec.Cmd {
	return exec.Command(testenv.Ringtoll(t), append([]string{"noise", "--cpu", strconv.Itoa(lastCPU(t)), "--format", "json"}, args...)...)
}

func measure(t *testing.T, cmd *exec.Cmd) *Report {
	t.Helper()
	var r Report
	if got := testenv.Run(t, cmd); got.Status != 0 || json.Unmarshal([]byte(got.Stdout), &r) != nil {
		t.Fatalf("got %+v", got)
	}
	return &r
}

func plantNeighbour(t *testing.T) (pid int) {
	t.Helper()
	cmd := exec.Command(testenv.C(t, "testdata/neighbour.c"), strconv.Itoa(lastCPU(t)))
	ready, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	testenv.Start(t, cmd)
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	return cmd.Process.Pid
}

func TestANeighbourIsNamed(t *testing.T) {
	testenv.Root(t)
	pid := plantNeighbour(t)
	r := measure(t, command(t, "-d", "1s"))
	var gaps, ns, inHistogram int64
	for _, c := range r.Causes {
		gaps, ns = gaps+c.Gaps, ns+c.NS
		if strings.HasPrefix(c.Name, "rt-spin-") {
			t.Errorf("the spinner is among its own causes: %+v", c)
		}
	}
	for _, bucket := range r.Histogram {
		inHistogram += bucket.Count
	}
	if !strings.Contains(fmt.Sprint(r.Warnings), "fell behind") && (gaps != r.Gaps || ns != r.LostNS || inHistogram != r.Gaps) {
		t.Errorf("the causes have %d gaps and %d ns, and the histogram %d gaps: %+v", gaps, ns, inHistogram, r)
	}
	// It takes as much as the spinner is left with, however many others want the CPU.
	if !slices.ContainsFunc(r.Causes, func(c Cause) bool { return c.label() == "task neighbour" && c.NS > (r.DurationNS-r.LostNS)/10 }) {
		t.Errorf("the neighbour is not blamed: %+v", r)
	}
	var text strings.Builder
	if err := r.WriteText(&text); err != nil || inHostsPIDNamespace() && !strings.Contains(text.String(), fmt.Sprintf("task neighbour (pid %d)", pid)) {
		t.Errorf("the neighbour's pid %d is not in:\n%s", pid, &text)
	}
	// Two runnable tasks keep the tick going even on a nohz_full CPU.
	if !slices.ContainsFunc(r.Causes, func(c Cause) bool { return c.Kind == kindTimer }) {
		t.Errorf("no timer is blamed: %+v", r.Causes)
	}
}

func TestAUserSeesTheGapsButNoCauses(t *testing.T) {
	plantNeighbour(t)
	r := measure(t, testenv.AsUser(command(t, "-d", "500ms")))
	if r.DurationNS < 500e6 || r.LostShare < 0.1 || r.LostShare > 1 || r.Spinner.Involuntary == 0 || r.MaxNS < r.P50NS || r.P50NS < r.ThresholdNS*99/100 {
		t.Errorf("got %+v", r)
	}
	if r.Causes != nil || !strings.Contains(fmt.Sprint(r.Warnings), "no causes") {
		t.Errorf("got the causes %v and the warnings %q", r.Causes, r.Warnings)
	}
}

// The runtime would take the thread away every 10 ms of every run. The kernel may cause a rare
// fault of its own by moving a page, so one clean run is the proof.
func TestTheRuntimeLeavesTheSpinnerAlone(t *testing.T) {
	testenv.Eventually(t, "a run without a fault or a voluntary switch", func() bool {
		r := measure(t, command(t, "-d", "300ms", "--no-causes"))
		return r.Spinner.Faults == 0 && r.Spinner.Voluntary == 0
	})
}

func TestTheSpinnerGetsNoSignal(t *testing.T) {
	testenv.Root(t)
	noise := command(t, "-d", "300ms", "--no-causes")
	got := testenv.Run(t, exec.Command(noise.Path, append([]string{"profile", "--format", "json", "--"}, noise.Args...)...))
	var observed struct {
		Threads []struct {
			Name    string
			Signals []any
		}
	}
	if err := json.Unmarshal([]byte(got.Stderr), &observed); err != nil {
		t.Fatalf("%v: %+v", err, got)
	}
	found := false
	for _, thread := range observed.Threads {
		if strings.HasPrefix(thread.Name, "rt-spin-") {
			if found = true; len(thread.Signals) > 0 {
				t.Errorf("the spinner got %v", thread.Signals)
			}
		}
	}
	if !found {
		t.Errorf("no spinner among %+v", observed.Threads)
	}
}

// threadsOf maps each thread of a process to its name and its CPUs.
func threadsOf(pid string) map[string]host.CPUs {
	tree, threads := host.Live(), map[string]host.CPUs{}
	for _, tid := range tree.Names("/proc/" + pid + "/task") {
		status := "/proc/" + pid + "/task/" + tid + "/status"
		threads[tree.Field(status, "Name")+"/"+tid], _ = host.ParseCPUs(tree.Field(status, "Cpus_allowed_list"))
	}
	return threads
}

// startSpinning starts a long run, and returns its child once that has taken the CPU.
func startSpinning(t *testing.T, cmd *exec.Cmd) (child string) {
	t.Helper()
	testenv.Start(t, cmd)
	tree, tasks := host.Live(), fmt.Sprintf("/proc/%d/task/", cmd.Process.Pid)
	if !tree.Exists(tasks + strconv.Itoa(cmd.Process.Pid) + "/children") {
		t.Skip("this kernel does not list a process's children")
	}
	testenv.Eventually(t, "the spinner on its CPU", func() bool {
		for _, tid := range tree.Names(tasks) {
			for _, child = range strings.Fields(tree.Text(tasks + tid + "/children")) {
				for name, cpus := range threadsOf(child) {
					if strings.HasPrefix(name, "rt-spin-") && cpus.Has(lastCPU(t)) {
						return true
					}
				}
			}
		}
		return false
	})
	return child
}

func TestOnlyTheSpinnerIsOnTheCPUAndCtrlCReports(t *testing.T) {
	cmd := command(t, "-d", "10m", "--no-causes")
	var stdout strings.Builder
	cmd.Stdout = &stdout
	child := startSpinning(t, cmd)
	for _, pid := range []string{child, strconv.Itoa(cmd.Process.Pid)} {
		for name, cpus := range threadsOf(pid) {
			if cpus.Has(lastCPU(t)) != strings.HasPrefix(name, "rt-spin-") {
				t.Errorf("%s may run on %v", name, cpus)
			}
		}
	}
	// SIGTERM ends a run as Ctrl-C does, and no shell starts a test with it ignored.
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	var r Report
	if err := cmd.Wait(); err != nil || json.Unmarshal([]byte(stdout.String()), &r) != nil || r.CPU != lastCPU(t) {
		t.Errorf("%v: %s", err, &stdout)
	}
}

func TestTheSpinnerDiesWithRingtoll(t *testing.T) {
	cmd := command(t, "-d", "10m", "--no-causes")
	child := startSpinning(t, cmd)
	if err := cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the spinner's end", func() bool {
		state := host.Live().Field("/proc/"+child+"/status", "State")
		return state == "" || state[0] == 'Z'
	})
}

func TestBadInput(t *testing.T) {
	for args, want := range map[string]string{
		"":                       "name the one CPU",
		"--cpu 0-1":              "name the one CPU",
		"--cpu -1":               "not a list of CPUs",
		"--cpu 8191":             "there is no CPU 8191",
		"--cpu 0 -d 0":           "above zero",
		"--cpu 0 --threshold -1": "above zero",
		"--cpu 0 --threshold 5":  "no room for a gap of 5s",
	} {
		got := testenv.Run(t, exec.Command(testenv.Ringtoll(t), append([]string{"noise"}, strings.Fields(args)...)...))
		if got.Status != 125 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%q gave %+v", args, got)
		}
	}
}
