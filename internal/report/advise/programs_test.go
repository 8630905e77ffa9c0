package advise_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/advise"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

const repository = "../../.."

func TestMain(m *testing.M) { testenv.Main(m) }

// findingsOf profiles a command. A high priority keeps other work on the machine from starving it.
func findingsOf(t *testing.T, backend string, command ...string) []advise.Finding {
	t.Helper()
	testenv.HostOnly(t, "thresholds are for real hardware")
	if backend == profile.BackendEBPF {
		testenv.Root(t)
	}
	dir := t.TempDir()
	args := []string{"-n", "-20", testenv.Ringtoll(t), "profile", "--backend", backend, "-o", "profile", "--"}
	cmd := exec.Command("nice", append(args, command...)...)
	cmd.Dir = dir
	if result := testenv.Run(t, cmd); result.Status != 0 {
		t.Fatalf("%s: status %d\n%s", cmd, result.Status, result.Stderr)
	}
	p, err := profile.Load(filepath.Join(dir, "profile"))
	if err != nil {
		t.Fatal(err)
	}
	return advise.Findings(p)
}

// inAnyOfAFewRuns profiles a command until its findings are right. Other work on the machine
// changes what a program really does, such as how often it wakes, so one run may differ.
func inAnyOfAFewRuns(t *testing.T, right func([]advise.Finding) bool, command ...string) {
	t.Helper()
	for range 4 {
		findings := findingsOf(t, profile.BackendEBPF, command...)
		if right(findings) {
			return
		}
		t.Logf("%s: %+v", command, findings)
	}
	t.Errorf("%s never got the right findings", command)
}

// ownDoing drops the findings that the rest of the machine can bring about.
func ownDoing(findings []advise.Finding) []advise.Finding {
	return slices.DeleteFunc(findings, func(f advise.Finding) bool { return f.Rule == "cpu-starved" || f.Rule == "interrupted" })
}

func indexOf(findings []advise.Finding, rule string) int {
	return slices.IndexFunc(findings, func(f advise.Finding) bool { return f.Rule == rule })
}

func pairs(t *testing.T) (rules []string) {
	sources, err := filepath.Glob(repository + "/examples/findings/*.c")
	if err != nil || len(sources) == 0 {
		testenv.HostOnly(t, "needs the repository")
		t.Fatalf("no programs: %v", err)
	}
	for _, source := range sources {
		rules = append(rules, strings.TrimSuffix(filepath.Base(source), ".c"))
	}
	return rules
}

func TestEachProgramGetsItsRuleAndItsTwinDoesNot(t *testing.T) {
	for _, rule := range pairs(t) {
		t.Run(rule, func(t *testing.T) {
			if rule == "interrupted" && runtime.NumCPU() < 2 {
				t.Skip("the fix needs a second CPU")
			}
			source := repository + "/examples/findings/" + rule + ".c"
			program := testenv.C(t, source)
			inAnyOfAFewRuns(t, func(findings []advise.Finding) bool {
				i := indexOf(findings, rule)
				if i < 0 || rule == "cpu-starved" || rule == "interrupted" {
					return i >= 0
				}
				return filepath.Base(findings[i].File) == rule+".c" && findings[i].Line == testenv.Line(t, source, "// blamed")
			}, program)
			inAnyOfAFewRuns(t, func(findings []advise.Finding) bool {
				// On a busy machine one thread does starve, and then other work must get the blame.
				i := indexOf(findings, rule)
				return i < 0 || rule == "cpu-starved" && strings.HasPrefix(findings[i].Fix, "Other work")
			}, program, "fixed")
		})
	}
}

func TestEachRuleHasAProgramAndAnEntryInTheDocs(t *testing.T) {
	testenv.HostOnly(t, "needs the repository")
	docs, err := os.ReadFile(repository + "/docs/findings.md")
	if err != nil {
		t.Fatal(err)
	}
	corpus, err := os.ReadFile(repository + "/benchmarks/advice/corpus.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, rule := range advise.Rules() {
		if !slices.Contains(pairs(t), rule) && !strings.Contains(string(corpus), `rule: "`+rule+`"`) {
			t.Errorf("no program shows %s", rule)
		}
		if !strings.Contains(string(docs), "\n### `"+rule+"`\n") {
			t.Errorf("docs/findings.md has no heading for %s", rule)
		}
	}
}

func TestHealthyProgramsGetNoFinding(t *testing.T) {
	goPairs := testenv.Go(t, "./testdata/gopairs")
	for name, command := range map[string][]string{
		"idle Go":        {goPairs, "idle"},
		"busy Go":        {goPairs, "compute"},
		"Go workers":     {goPairs, "workers"},
		"C workers":      {testenv.C(t, "testdata/workers.c")},
		"a walk of /usr": {"find", "/usr/include", "-name", "no such file"},
	} {
		t.Run(name, func(t *testing.T) {
			inAnyOfAFewRuns(t, func(findings []advise.Finding) bool { return len(ownDoing(findings)) == 0 }, command...)
		})
	}
}

func TestAGoTickerIsFoundButNoLineIsBlamed(t *testing.T) {
	inAnyOfAFewRuns(t, func(findings []advise.Finding) bool {
		i := indexOf(findings, "timer-wakeups")
		return i >= 0 && findings[i].Function == "" && strings.Contains(findings[i].Fix, "channel")
	}, testenv.Go(t, "./testdata/gopairs"), "ticker")
}

func TestGoDialsThatFailAreToldFromThoseThatChurn(t *testing.T) {
	for mode, rules := range map[string][2]string{"refused": {"failing-calls", "connection-churn"}, "dial": {"connection-churn", "failing-calls"}} {
		inAnyOfAFewRuns(t, func(findings []advise.Finding) bool {
			i := indexOf(findings, rules[0])
			return i >= 0 && findings[i].Function == "main.dial" && indexOf(findings, rules[1]) < 0
		}, testenv.Go(t, "./testdata/gopairs"), mode)
	}
}

func TestRefusedConnectsWithATimeoutAreNoChurn(t *testing.T) {
	const script = `
import socket
closed = socket.socket()
closed.bind(("127.0.0.1", 0))
for _ in range(5000):
    with socket.socket() as s:
        s.settimeout(1)
        s.connect_ex(closed.getsockname())`
	inAnyOfAFewRuns(t, func(findings []advise.Finding) bool {
		return indexOf(findings, "failing-calls") >= 0 && indexOf(findings, "connection-churn") < 0
	}, testenv.Python.Debian(t).Program, "-c", script)
}

func TestCountsAloneFindSmallCallsUnderPtrace(t *testing.T) {
	findings := findingsOf(t, profile.BackendPtrace, "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=3000")
	if len(findings) != 2 || indexOf(findings, "small-reads") < 0 || indexOf(findings, "small-writes") < 0 {
		t.Errorf("%+v", findings)
	}
}
