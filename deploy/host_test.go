package deploy

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/window"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

// churn runs short processes that make ten calls each, and returns how many calls that was.
func churn(t *testing.T, processes int) (calls int64) {
	for range processes {
		cmd := exec.Command(workerProgram(t))
		cmd.Stdin = strings.NewReader("10\n")
		check(cmd.Run())
	}
	return int64(10 * processes)
}

func TestProfileOfAHost(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "saved")
	cmd := exec.Command(ringtollInside(t), "profile", "--host", "-o", saved)
	early := startWorker(t, inUnit(t, "early.service"))
	awaitWord(t, cmd, "observing")
	late := startWorker(t, exec.Command(workerProgram(t)))
	const busy, quiet = 2_000_000, 7
	early.call(busy)
	late.call(quiet)
	want := busy + quiet + churn(t, 20)
	check(cmd.Process.Signal(os.Interrupt))
	check(cmd.Wait())

	p := must(profile.Load(saved))
	if got := p.Totals.Syscall("getsid").Count; got != want || !p.Complete {
		t.Errorf("%d calls, want %d; warnings %q", got, want, p.Warnings)
	}
	if top := window.Groups(p, window.ByProcess)[0]; top.PID != early.Process.Pid || top.Process != "worker" || top.Unit != "early.service" {
		t.Errorf("the costliest is %+v", top)
	}
	if !slices.ContainsFunc(p.Sites, func(s profile.Site) bool { return s.Name == "getsid" && s.Function == "work" }) {
		t.Errorf("the costliest has no stacks; %v were watched", p.Target.Watched)
	}
	// Ids in the namespace are given out in order, so a thread from outside would be beyond them, or have none.
	next := startWorker(t, exec.Command(workerProgram(t))).Process.Pid
	for _, thread := range p.Threads {
		if thread.TID <= 0 || thread.TID >= next {
			t.Errorf("a thread from outside: %s (%d)", thread.Name, thread.TID)
		}
	}
}

func TestTopOfAHost(t *testing.T) {
	cmd := exec.Command(ringtollInside(t), "top", "--host", "-i", "100ms", "--format", "json")
	busy := startWorker(t, inUnit(t, "busy.service"))
	windows := json.NewDecoder(bufio.NewReader(must(cmd.StdoutPipe())))
	awaitWord(t, cmd, "observing")
	busy.call(1000)
	want := 1000 + churn(t, 250) // more than are listed one by one
	var total, byThread, inUnit int64
	// Two more windows show that no call is counted again.
	for silent := 0; silent < 2 || total < want; {
		var w profile.Profile
		check(windows.Decode(&w))
		calls := w.Totals.Syscall("getsid").Count
		if total += calls; total >= want && calls == 0 {
			silent++
		}
		for _, thread := range w.Threads {
			if byThread += thread.Syscall("getsid").Count; strings.HasSuffix(thread.Cgroup, "/busy.service") {
				inUnit += thread.Syscall("getsid").Count
			}
		}
		if w.Started.Add(testenv.Patience).Before(time.Now()) || len(w.Sites) > 0 || total > want {
			t.Fatalf("%d calls and %d sites", total, len(w.Sites))
		}
	}
	if total != want || byThread != total || inUnit != 1000 {
		t.Errorf("%d calls, %d by thread and %d in the unit; want %d", total, byThread, inUnit, want)
	}
}

// keepCalling has a worker call until stop is.
func keepCalling(w worker) (stop func()) {
	done, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Millisecond):
				w.call(20_000)
			}
		}
	}()
	return func() { close(done); <-ended }
}

// stacksOf asks as Parca and Pyroscope do, and returns the profile with the user's functions in it.
func stacksOf(t *testing.T, address, query string) (p *pprof.Profile, functions []string) {
	t.Helper()
	status, body := get(address, "/debug/pprof/profile?seconds=0.3"+query)
	if status != http.StatusOK {
		t.Fatal(body)
	}
	p = must(pprof.Parse(bytes.NewReader([]byte(body))))
	for _, f := range p.Function {
		functions = append(functions, f.Name)
	}
	return p, functions
}

func TestExportOfAHost(t *testing.T) {
	address := serve(t, exec.Command(ringtollInside(t), "export", "--host", "--listen", "0"))
	busy := startWorker(t, inUnit(t, "busy.service"))
	testenv.Start(t, inUnit(t, "patient.service", "converse"))
	before := scrape(t, address, "ringtoll_unit_syscalls_total", `unit="busy.service"`)
	busy.call(1000)
	want := float64(1000 + churn(t, 20))
	if got := scrape(t, address, "ringtoll_syscalls_total", `"getsid"`); got != want {
		t.Errorf("%v calls, want %v", got, want)
	}
	// It also reads its order and writes its answer; the read under way may count at either scrape.
	if got := scrape(t, address, "ringtoll_unit_syscalls_total", `unit="busy.service"`) - before; got < 1002 || got > 1003 {
		t.Errorf("%v calls in the unit", got)
	}
	testenv.Eventually(t, "the client is held up", func() bool {
		return scrape(t, address, "ringtoll_process_held_seconds_total", `process="worker"`, "patient.service") > 0.02
	})

	defer keepCalling(busy)()
	for query, want := range map[string]string{fmt.Sprint("&pid=", busy.Process.Pid): "work", "&unit=patient.service&process=worker": "ask"} {
		if _, functions := stacksOf(t, address, query); !slices.Contains(functions, want) || slices.Contains(functions, "work") && slices.Contains(functions, "ask") {
			t.Errorf("%s gives %q", query, functions)
		}
	}
	stacksOf(t, address, "") // the next goes by what was paid since
	p, _ := stacksOf(t, address, "")
	cpu, err := p.SampleIndexByName("cpu")
	if err != nil || p.SampleType[cpu].Unit != "nanoseconds" || p.PeriodType.Type != "cpu" || p.TimeNanos == 0 || p.DurationNanos < 3e8 {
		t.Errorf("%v in %.400s", err, p)
	}
	if labels := p.Sample[0].Label; fmt.Sprint(labels["process"], labels["unit"]) != "[worker] [busy.service]" {
		t.Errorf("the costliest is %v", labels)
	}
	if status, _ := get(address, "/debug/pprof/profile?process=nobody"); status != http.StatusNotFound {
		t.Errorf("status %d for no process", status)
	}
}
