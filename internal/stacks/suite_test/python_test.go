package suite_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/ringtoll/ringtoll/internal/testenv"
)

var python = register(subject{
	runtime: testenv.Python, source: "testdata/split.py", function: "split",
	command: func(t testing.TB, installed testenv.Installation) []string {
		return []string{installed.Program, absolute(t, "testdata/split.py")}
	},
})

const pythonKinds = "testdata/kinds.py"

func TestPythonThreadsTasksAndWorkers(t *testing.T) {
	t.Parallel()
	python.onVersions(t, bothBackends, func(r rig) {
		p := r.launch(r.installed.Program, absolute(r, pythonKinds))
		got, want := p.byPlace("getppid"), map[string]int64{}
		for marker, calls := range map[string]int64{"thread": 8, "task": 3, "worker": 2, "generator": 4, "method": 1, "wide": 1} {
			want[place(r, pythonKinds, marker)] = calls
		}
		if !maps.Equal(got, want) {
			r.Errorf("got %v, want %v", got, want)
		}
		for _, site := range p.Sites {
			if site.Name == "getppid" && site.Line == testenv.Line(r, pythonKinds, "line:wide") && site.Function != "größe_测" {
				r.Errorf("got the function %q", site.Function)
			}
			if site.Name == "fsync" || site.Name == "fdatasync" {
				if placeOf(site.File, site.Line) != place(r, pythonKinds, "commit") || site.Language != "python" {
					r.Errorf("a commit is at %s:%d, in %q", site.File, site.Line, site.Language)
				}
			}
		}
	})
}

func TestPythonCheckTellsLinesOfOneNativeStackApart(t *testing.T) {
	t.Parallel()
	python.onOneVersion(t, bothBackends, func(r rig) {
		for limit, status := range map[string]int{"4": 0, "3": 1} {
			words := r.ringtoll("check", "--in", "numbers", "--max", "syscalls.getppid="+limit, "--", r.installed.Program, absolute(r, pythonKinds))
			if result := r.try(words...); result.Status != status {
				r.Errorf("a limit of %s gave %d, want %d:\n%s", limit, result.Status, status, result.Stderr)
			}
		}
	})
}

// Among so many new stacks, some are being sent just as a timer tick looks at the thread.
func TestPythonCheckIsSureOfEveryStack(t *testing.T) {
	t.Parallel()
	const script = "import os\ndef once(): os.getppid()\nonce()\nfor i in range(3000): exec('\\n' * i + 'os.getppid()')"
	python.onOneVersion(t, onlyEBPF, func(r rig) {
		r.run(r.ringtoll("check", "--in", "once", "--max", "syscalls.getppid=1", "--", r.installed.Program, "-c", script)...)
	})
}

func TestPythonAgreesWithPySpy(t *testing.T) {
	t.Parallel()
	python.onOneVersion(t, noBackend, func(r rig) {
		if r.installed.Version == "3.15" {
			r.Skip("py-spy cannot read this version")
		}
		target := r.start(r.installed.Program, absolute(r, pythonKinds), "block")
		target.await("ready")
		testenv.Eventually(r, "both tools show the same stacks", func() bool {
			var threads []struct {
				TID    int `json:"os_thread_id"`
				Frames []struct {
					Filename string
					Line     int
				}
			}
			must(r, json.Unmarshal([]byte(r.run(testenv.FetchedProgram(r, "py-spy", "py-spy"), "dump", "--json", "-p", strconv.Itoa(target.pid)).Stdout), &threads))
			ours := r.stacksOf(target.pid)
			for _, thread := range threads {
				var got, want []string
				for _, f := range thread.Frames {
					want = append(want, placeOf(f.Filename, f.Line))
				}
				for _, f := range ours[thread.TID] {
					if f.IsScript() {
						got = append(got, placeOf(f.File, f.Line))
					}
				}
				if !slices.Equal(got, want) {
					r.Logf("got %v, want %v", got, want)
					return false
				}
			}
			return len(threads) == 3
		})
	})
}
