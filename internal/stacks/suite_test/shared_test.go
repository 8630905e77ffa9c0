package suite_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/opencontainers/runtime-spec/specs-go"

	ringtoll "github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

// fewCalls is a rate at which nothing is sampled.
const fewCalls = 200

// place returns "FILE:LINE" for a marked line of a source file.
func place(t testing.TB, source, marker string) string {
	t.Helper()
	return placeOf(source, testenv.Line(t, source, "line:"+marker))
}

func placeOf(file string, line int) string { return fmt.Sprintf("%s:%d", filepath.Base(file), line) }

// byPlace adds up the calls of one name by the user's line.
func (p recording) byPlace(call string) map[string]int64 {
	counts := map[string]int64{}
	for _, site := range p.Sites {
		if site.Kind == ringtoll.KindSyscall && site.Name == call {
			counts[placeOf(site.File, site.Line)] += site.Count
		}
	}
	return counts
}

// splits checks that the two lines have their shares of the calls, to within so many points.
func (r rig) splits(counts map[string]int64, calls int, points float64) {
	r.Helper()
	for marker, percent := range map[string]float64{"thirty": 30, "seventy": 70} {
		at := place(r, r.source, marker)
		if got := 100 * float64(counts[at]) / float64(calls); math.Abs(got-percent) > points {
			r.Errorf("%s has %.1f%% of %d calls, want %.0f%%; all lines: %v", at, got, calls, percent, counts)
		}
	}
}

// shows checks that a command's output names the busier line.
func (r rig) shows(what, output string) {
	r.Helper()
	if at := place(r, r.source, "seventy"); !strings.Contains(output, at) {
		r.Errorf("%s lacks %s:\n%.4000s", what, at, output)
	}
}

func TestSplitIsExactWhenLaunched(t *testing.T) {
	forSubjects(t, subject.onVersions, bothBackends, func(r rig) {
		p := r.launch(r.fixture(strconv.Itoa(fewCalls))...)
		r.splits(p.byPlace("write"), fewCalls, 0)
		for _, site := range p.Sites {
			if placeOf(site.File, site.Line) == place(r, r.source, "thirty") && site.Function != r.function {
				r.Errorf("the function is %q, want %q", site.Function, r.function)
			}
		}
	})
}

func TestSplitIsExactWhenAlreadyRunning(t *testing.T) {
	forSubjects(t, subject.onVersions, bothBackends, func(r rig) {
		target := r.waiting(fewCalls)
		r.splits(r.attach(target.pid, target.proceed).byPlace("write"), fewCalls, 0)
	})
}

func TestSplitHoldsAtAHighRate(t *testing.T) {
	backends := onlyEBPF
	if testenv.AllRuntimes() {
		backends = bothBackends // ptrace takes many seconds over it
	}
	forSubjects(t, subject.onVersions, backends, func(r rig) {
		const calls, points = 400_000, 3
		p, placed := r.launch(r.fixture(strconv.Itoa(calls))...), calls
		// On a busy machine the reader lags, and a collector may move a frame first. Such a site says so.
		for _, site := range p.Sites {
			if site.Kind == ringtoll.KindSyscall && site.Name == "write" && site.Hint != "" && site.Function != r.function {
				placed -= int(site.Count)
			}
		}
		r.splits(p.byPlace("write"), max(placed, calls*3/4), points)
	})
}

func TestSplitIsExactInAContainer(t *testing.T) {
	forSubjects(t, subject.onOneVersion, bothBackends, func(r rig) {
		target, pid := r.container(r.fixture(strconv.Itoa(fewCalls), "wait")...)
		r.splits(r.attach(pid, target.proceed).byPlace("write"), fewCalls, 0)
	})
}

// container runs a command under runc, with PID and mount namespaces and a root of its own. It
// returns once the command has said "ready", with its pid as the host numbers it.
func (r rig) container(command ...string) (runc *process, pid int) {
	testenv.Root(r)
	program, bundle := testenv.Program(r, "runc", "runc"), r.TempDir()
	must(r, os.Mkdir(filepath.Join(bundle, "rootfs"), 0o755))
	mounts := []specs.Mount{
		{Destination: "/proc", Type: "proc", Source: "proc"},
		{Destination: "/dev", Type: "tmpfs", Source: "tmpfs"},
	}
	for _, dir := range []string{"/usr", "/lib", "/lib64", "/etc", os.TempDir(), r.installed.Prefix, absolute(r, "testdata")} {
		if _, err := os.Stat(dir); err == nil {
			mounts = append(mounts, specs.Mount{Destination: dir, Type: "bind", Source: dir, Options: []string{"bind", "ro"}})
		}
	}
	config, err := json.Marshal(specs.Spec{
		Version: "1.0.2",
		Root:    &specs.Root{Path: "rootfs"},
		Process: &specs.Process{Args: command, Cwd: "/", Env: []string{"PATH=/usr/bin"}},
		Mounts:  mounts,
		Linux:   &specs.Linux{Namespaces: []specs.LinuxNamespace{{Type: "pid"}, {Type: "mount"}, {Type: "network"}}},
	})
	must(r, err)
	must(r, os.WriteFile(filepath.Join(bundle, "config.json"), config, 0o600))
	state, pidFile := filepath.Join(bundle, "state"), filepath.Join(bundle, "pid")
	id := fmt.Sprintf("ringtoll-test-%s-%s-%s-%d", r.runtime.Name, r.installed.Version, r.backend, os.Getpid())
	r.Cleanup(func() { _ = exec.Command(program, "--root", state, "delete", "--force", id).Run() })
	runc = r.start(program, "--root", state, "run", "--bundle", bundle, "--pid-file", pidFile, id)
	runc.await("ready")
	testenv.Eventually(r, "runc has saved the pid", func() bool {
		text, _ := os.ReadFile(pidFile)
		pid, _ = strconv.Atoi(string(text))
		return pid != 0
	})
	return runc, pid
}

func TestTraceNamesTheLineOfEachCall(t *testing.T) {
	forSubjects(t, subject.onOneVersion, bothBackends, func(r rig) {
		trace := r.ringtoll("trace", "-k", "-e", "trace=write", "--format", "json", "-o", "-", "--")
		counts := map[string]int64{}
		for line := range strings.Lines(r.run(append(trace, r.fixture(strconv.Itoa(fewCalls))...)...).Stdout) {
			var event ringtoll.Frame
			must(r, json.Unmarshal([]byte(line), &event))
			counts[placeOf(event.File, event.Line)]++
		}
		r.splits(counts, fewCalls, 0)
	})
}

func TestEveryFormatNamesTheLine(t *testing.T) {
	forSubjects(t, subject.onOneVersion, onlyEBPF, func(r rig) {
		saved := r.launch(r.fixture("5000")...).path
		report := func(format string) string {
			return r.run(testenv.Ringtoll(r), "report", "--format", format, "-o", "-", saved).Stdout
		}
		r.shows("the text", r.run(testenv.Ringtoll(r), "report", "--top", "50", saved).Stdout)
		r.shows("pprof's format", pprofPlaces(r, strings.NewReader(report("pprof"))))
		for _, format := range []string{"json", "html", "folded"} {
			if !strings.Contains(report(format), r.function) {
				r.Errorf("the format %s lacks %s", format, r.function)
			}
		}
	})
}

// pprofPlaces lists the lines that a profile in pprof's format knows.
func pprofPlaces(t testing.TB, from io.Reader) string {
	p, err := profile.Parse(from)
	must(t, err)
	var places []string
	for _, location := range p.Location {
		for _, line := range location.Line {
			places = append(places, placeOf(line.Function.Filename, int(line.Line)))
		}
	}
	return strings.Join(places, "\n")
}

func TestTopNamesTheLine(t *testing.T) {
	forSubjects(t, subject.onOneVersion, onlyEBPF, func(r rig) {
		target := r.waiting(fewCalls)
		top := r.start(r.ringtoll("top", "--interval", "100ms", "-p", strconv.Itoa(target.pid))...)
		top.await("") // the first summary
		target.proceed()
		top.await(place(r, r.source, "seventy"))
	})
}

func TestExportNamesTheLine(t *testing.T) {
	forSubjects(t, subject.onOneVersion, onlyEBPF, func(r rig) {
		target := r.waiting(fewCalls)
		export := r.start(r.ringtoll("export", "--listen", "0", "-p", strconv.Itoa(target.pid))...)
		address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(export.await("127.0.0.1:"))
		target.proceed()
		response, err := http.Get("http://" + address + "/debug/pprof/profile")
		must(r, err)
		defer response.Body.Close()
		r.shows("the exported profile", pprofPlaces(r, response.Body))
	})
}

// stacksOf returns what `why` takes for the stack of each thread.
func (r rig) stacksOf(pid int) map[int][]ringtoll.Frame {
	r.Helper()
	var report struct {
		Threads []struct {
			TID   int
			Stack []ringtoll.Frame
		}
	}
	output := r.run(testenv.Ringtoll(r), "why", "--format", "json", "--time-limit", "1m", "-p", strconv.Itoa(pid)).Stdout
	must(r, json.Unmarshal([]byte(output), &report))
	stacks := map[int][]ringtoll.Frame{}
	for _, thread := range report.Threads {
		stacks[thread.TID] = thread.Stack
	}
	return stacks
}

func TestWhyNamesTheBlockedLine(t *testing.T) {
	forSubjects(t, subject.onVersions, noBackend, func(r rig) {
		target, want := r.waiting(0), place(r, r.source, "blocked")
		testenv.Eventually(r, "why shows a thread at "+want, func() bool {
			for _, stack := range r.stacksOf(target.pid) {
				if slices.ContainsFunc(stack, func(f ringtoll.Frame) bool { return placeOf(f.File, f.Line) == want }) {
					return true
				}
			}
			return false
		})
	})
}
