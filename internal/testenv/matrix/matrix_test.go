package matrix

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/testenv"
	"github.com/ringtoll/ringtoll/internal/testenv/guest"
)

func TestKernels(t *testing.T) {
	chosen, onNewer := suites, suites
	switch asked := os.Getenv("RINGTOLL_MATRIX"); asked {
	case "":
		t.Skip("takes minutes: set RINGTOLL_MATRIX=1")
	case "1":
		onNewer = glance
	case "all":
	default:
		pkg, run, _ := strings.Cut(asked, ":")
		chosen = []suite{{pkg, []string{run}}}
		onNewer = chosen
	}
	testenv.Root(t)
	fixtures := rehearse(t, chosen)
	// With t.Parallel, two cores would leave the third guest to run alone at the end.
	var guests sync.WaitGroup
	for kernel, chosen := range map[guest.Kernel][]suite{guest.OldARM64: chosen, guest.OldAMD64: chosen, guest.NewAMD64: onNewer} {
		guests.Go(func() {
			t.Run(kernel.String(), func(t *testing.T) { runOn(t, kernel, chosen, fixtures) })
		})
	}
	guests.Wait()
}

func runOn(t *testing.T, kernel guest.Kernel, chosen []suite, fixtures []testenv.Fixture) {
	result := guest.Run(t, machine(t, kernel, chosen, fixtures))
	outputs := strings.Split(result.Stdout, separator+"\n")
	if len(outputs) != len(chosen)+1 || result.Stderr != "" {
		t.Fatalf("the script went wrong, and ended with status %d:\n%s%s", result.Status, result.Stdout, result.Stderr)
	}
	for i, s := range chosen {
		t.Run(s.pkg, func(t *testing.T) { judge(t, s, outputs[i]) })
	}
}

// dir is the package's directory, on the host and in a guest alike.
func (s suite) dir(t *testing.T) string {
	dir, err := filepath.Abs(filepath.Join("../../..", s.pkg))
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// rehearse runs the suites on the host, and returns the fixtures that they asked for.
func rehearse(t *testing.T, chosen []suite) (fixtures []testenv.Fixture) {
	record, err := os.Create(filepath.Join(t.TempDir(), "fixtures"))
	if err != nil {
		t.Fatal(err)
	}
	defer record.Close()
	for _, s := range chosen {
		cmd := exec.Command("go", "test", "-count=1", "-short", "-vet=off", "-run", s.pattern())
		cmd.Dir = s.dir(t)
		cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", testenv.RecordVariable+"="+record.Name())
		// The host's own test run judges the host. Here a failure can only cost a fixture.
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Logf("rehearsing %s: %v\n%s", s.pkg, err, output)
		}
	}
	for decoder := json.NewDecoder(record); decoder.More(); {
		var f testenv.Fixture
		if err := decoder.Decode(&f); err != nil {
			t.Fatal(err)
		}
		fixtures = append(fixtures, f)
	}
	return fixtures
}

const separator = "=== end of a suite"

func machine(t *testing.T, kernel guest.Kernel, chosen []suite, fixtures []testenv.Fixture) guest.Machine {
	testenv.Program(t, testenv.Compiler(kernel.Arch), "gcc-aarch64-linux-gnu")
	prebuilt := t.TempDir()
	m := guest.Machine{
		Kernel: kernel,
		OneCPU: true,
		// A kernel that distrusts the emulated TSC turns every clock read into a syscall, and
		// Debian's default denies ptrace the perf events that give faults their lines.
		Options: []string{"tsc=reliable", "sysctl.kernel.perf_event_paranoid=2"},
		Files:   map[string]string{"/prebuilt": prebuilt},
		Script:  fmt.Sprintf("export CI=true %s=/prebuilt\n", testenv.PrebuiltVariable),
	}
	for _, f := range fixtures {
		if _, err := os.Stat(f.Path(prebuilt)); err == nil {
			continue
		}
		// Some are for one architecture only. A test that does ask for a missing one fails.
		if err := f.Build(prebuilt, kernel.Arch); err != nil {
			t.Logf("left out: %.200s", err)
		}
	}
	for i, s := range chosen {
		binary := fmt.Sprintf("suite%d.test", i)
		cmd := exec.Command("go", "test", "-c", "-vet=off", "-ldflags=-w", "-o", filepath.Join(prebuilt, binary))
		cmd.Dir = s.dir(t)
		cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOARCH="+kernel.Arch)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("building the tests of %s: %v\n%s", s.pkg, err, output)
		}
		m.Files[s.dir(t)] = s.dir(t)
		m.Script += fmt.Sprintf("cd %s && /prebuilt/%s -test.v -test.short -test.parallel=1 -test.timeout=12m -test.run=%s 2>&1\necho \"status $?\"\necho %s\n",
			termtext.Shell(s.dir(t)), binary, termtext.Shell(s.pattern()), termtext.Shell(separator))
	}
	return m
}

func judge(t *testing.T, s suite, output string) {
	var verdicts []string
	for line := range strings.Lines(output) {
		if !strings.HasPrefix(line, "=== ") {
			verdicts = append(verdicts, line)
		}
	}
	t.Logf("\n%s", strings.Join(verdicts, ""))
	if !strings.HasSuffix(output, "\nstatus 0\n") {
		t.Error("the tests failed")
	}
	if !strings.Contains(output, "--- PASS") {
		t.Error("no test passed")
	}
	// A test that is renamed must not drop out of the matrix unnoticed.
	for _, name := range s.tests {
		if !regexp.MustCompile(`(?m)^=== RUN   .*` + strings.ReplaceAll(name, "/", ".*/")).MatchString(output) {
			t.Errorf("no test matches %s", name)
		}
	}
}
