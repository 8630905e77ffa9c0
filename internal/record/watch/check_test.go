package watch

import (
	"bufio"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile/scope"
	"github.com/ringtoll/ringtoll/internal/report/budget"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const loopSource = "testdata/loop.c"

func loop(t testing.TB) string { return testenv.C(t, loopSource, "-Wl,-z,now") }

// A backend runs ringtoll check: as root on eBPF, or without privileges on ptrace.
type backend string

func onBoth(t *testing.T, test func(*testing.T, backend)) {
	for _, b := range []backend{"ebpf", "ptrace"} {
		t.Run(string(b), func(t *testing.T) { test(t, b) })
	}
}

type result struct {
	budget.Verdict
	status int
	text   string
}

// check runs the command with flags, which spaces divide, and expects a status.
func (b backend) check(t *testing.T, status int, flags string, target ...string) result {
	t.Helper()
	output := filepath.Join(testenv.OpenDir(t), "verdict.json")
	cmd := exec.Command(testenv.Ringtoll(t), slices.Concat([]string{"check", "--backend", string(b), "-o", output}, strings.Fields(flags), target)...)
	if b == "ebpf" {
		testenv.Root(t)
	} else {
		testenv.AsUser(cmd)
	}
	ran := testenv.Run(t, cmd)
	r := result{status: ran.Status, text: ran.Stdout + ran.Stderr}
	if r.status != status {
		t.Fatalf("check %s %q: got status %d, want %d\n%s", flags, target, r.status, status, r.text)
	}
	if data, err := os.ReadFile(output); err == nil {
		if err := json.Unmarshal(data, &r.Verdict); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func (r result) wantCounts(t *testing.T, want ...int64) {
	t.Helper()
	var got []int64
	for _, rule := range r.Rules {
		for _, limit := range rule.Limits {
			got = append(got, *limit.Count)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the counts %v, want %v\n%s", got, want, r.text)
	}
}

// wantLine expects every stack of the first limit on the line with a sin, and a remedy.
func (r result) wantLine(t *testing.T, source, sin, remedy string) {
	t.Helper()
	line, sites := testenv.Line(t, source, "sin:"+sin), r.Rules[0].Limits[0].Sites
	if len(sites) == 0 || slices.ContainsFunc(sites, func(s scope.Site) bool { return s.Line != line }) {
		t.Errorf("want only line %d\n%s", line, r.text)
	}
	r.wantText(t, fmt.Sprintf("%s:%d", filepath.Base(source), line), remedy)
}

func (r result) wantText(t *testing.T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(r.text), " "), part) {
			t.Errorf("want %q in\n%s", part, r.text)
		}
	}
}

// rounds is how many harmless calls surround a sin.
func (b backend) rounds() string {
	if b == "ebpf" && !testenv.InGuest() {
		return "200000"
	}
	return "200"
}

func (b backend) needFaultStacks(t *testing.T) {
	t.Helper()
	if b == "ptrace" && !unprivilegedPerfEvents() {
		t.Skip("an ordinary user gets the stacks of faults only if kernel.perf_event_paranoid is 2 or less")
	}
}

func TestCleanLoopPasses(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		b.needFaultStacks(t)
		r := b.check(t, 0, "--in poll_loop --max syscalls=0 --max faults=0 --max signals=0", loop(t), "clean", b.rounds())
		r.wantCounts(t, 0, 0, 0)
		r.wantText(t, "PASS", "seen to run")
	})
}

func TestEachSinFailsAtItsLine(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		for _, c := range []struct{ sin, flags, remedy string }{
			{"printf", "--in poll_loop --max syscalls=0", "another thread"},
			{"malloc", "--in poll_loop --max syscalls=0", "Allocate before"},
			{"mutex", "--in poll_loop --max syscalls=0", "lock is contended"},
			{"touch", "--in poll_loop --max faults=0", "Prefault"},
			{"populate", "--in poll_loop --max faults=0", "Prefault"},
			{"inline", "--thread h?t --in folded --max syscalls=0", "Move the call"},
			{"raise", "--in poll_loop --max signals.usr1=0", "Block the signal"},
		} {
			t.Run(c.sin, func(t *testing.T) {
				if c.sin != "mutex" && c.sin != "touch" && c.sin != "raise" {
					testenv.HostOnly(t, "one sin of each kind is enough")
				}
				if c.sin == "touch" {
					b.needFaultStacks(t)
				}
				b.check(t, 1, c.flags, loop(t), c.sin, "200").wantLine(t, loopSource, c.sin, c.remedy)
			})
		}
	})
}

func TestBeneathAShell(t *testing.T) {
	testenv.HostOnly(t, "busybox has no unwind tables")
	onBoth(t, func(t *testing.T, b backend) {
		b.check(t, 0, "--in chores --max syscalls=20", "sh", "-c", `"$0" clean 10; "$0" clean 10; true`, loop(t)).wantCounts(t, 20)
	})
}

func TestOneStrayCallAmongMany(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		file := filepath.Join(testenv.OpenDir(t), "budget.yaml")
		write(t, file, "rules:\n- {in: poll_loop, max: {syscalls: 0}}\n- {in: chores, max: {syscalls: 1e6}}\n")
		r := b.check(t, 1, "--budget "+file, loop(t), "inline", b.rounds())
		var rounds int64
		fmt.Sscan(b.rounds(), &rounds) //nolint:errcheck // a constant
		r.wantCounts(t, 1, rounds)
		r.wantLine(t, loopSource, "inline", "1 rule broke, 1 rule held")
	})
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestAThreadMatchesWhileItHasTheName(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		// Its calls are getegid, the harmless ones, and the prctl that gives the name up.
		b.check(t, 0, "--thread ho* --max syscalls=502,syscalls.getgid=0,syscalls.getegid=1", loop(t), "clean", "500").wantCounts(t, 502, 0, 1)
		testenv.HostOnly(t, "the rest does not depend on the kernel")
		b.check(t, 1, "--thread hot --max syscalls=501", loop(t), "clean", "500").wantText(t, "502, over the limit of 501")
		b.check(t, 0, "--thread hot --except getppid,prctl --max syscalls=1", loop(t), "clean", "500").wantCounts(t, 1)
		b.check(t, 0, "--thread hot --per 500 --max syscalls.getppid=1", loop(t), "clean", "500")
		b.check(t, 1, "--thread hot --per 500 --max syscalls.getppid=0.99", loop(t), "clean", "500")
	})
}

func TestFaultsFollowANameThatAnotherThreadGives(t *testing.T) {
	testenv.HostOnly(t, "it does not depend on the kernel")
	onBoth(t, func(t *testing.T, b backend) {
		b.check(t, 0, "--thread hot --max faults=2000", testenv.C(t, "testdata/renamed.c")).wantCounts(t, 2000)
	})
}

func TestWarmUp(t *testing.T) {
	testenv.HostOnly(t, "a guest is too slow to keep time")
	onBoth(t, func(t *testing.T, b backend) {
		t.Parallel()
		b.check(t, 0, "--after 3s --max syscalls.getuid=10 --max syscalls.getgid=7", testenv.C(t, "testdata/phases.c"), "3100").wantCounts(t, 0, 7)
	})
}

func TestSchedulerAndInterrupts(t *testing.T) {
	const b = backend("ebpf")
	b.check(t, 1, "--in poll_loop --max switches.voluntary=0", loop(t), "sleep", "10").wantText(t, fmt.Sprint("loop.c:", testenv.Line(t, loopSource, "sin:sleep")), "blocked")
	b.check(t, 1, "--in poll_loop --max interrupts.timer=0", loop(t), "spin", "10").wantText(t, "timer interrupt in", "nohz_full")
	b.check(t, 0, "--in poll_loop --max migrations=0", loop(t), "sleep", "10").wantCounts(t, 0)
	b.check(t, 125, "--max interrupts.irq:nosuchdevice=0", loop(t), "clean").wantText(t, "no interrupt")
	if runtime.NumCPU() > 1 {
		b.check(t, 1, "--in poll_loop --max migrations=0", loop(t), "move", "1").wantText(t, fmt.Sprint("loop.c:", testenv.Line(t, loopSource, "sin:move")), "Pin")
	}
}

func TestGoProgram(t *testing.T) {
	const source = "testdata/goloop/main.go"
	onBoth(t, func(t *testing.T, b backend) {
		program := testenv.Go(t, "./testdata/goloop", "-ldflags=-s -w")
		b.check(t, 0, "--in main.poll --max syscalls.getppid=0", program, "clean").wantCounts(t, 0)
		b.check(t, 1, "--in poll --max syscalls.mmap=0", program, "allocate").wantLine(t, source, "allocate", "Allocate before")
	})
}

func TestNeverAFalsePass(t *testing.T) {
	testenv.HostOnly(t, "it does not depend on the kernel")
	onBoth(t, func(t *testing.T, b backend) {
		for flags, why := range map[string]string{
			"--thread hto":  `no thread was named "hto"`,
			"--in poll_lop": "did you mean poll_loop",
			"--after 1h":    "outlasted the run",
		} {
			b.check(t, 125, flags+" --max syscalls=1e6", loop(t), "clean", "10").wantText(t, "CANNOT TELL", why)
		}
		b.check(t, 125, "--max syscalls=1e6", loop(t), "no such sin", "10").wantText(t, "failed with status 1")
		b.check(t, 125, "--in poll_loop --max syscalls=1e6", testenv.C(t, loopSource, "-s"), "clean", "10").wantText(t, "no function")
		b.check(t, 127, "--max syscalls=0", "/no/such/program")
	})
	backend("ptrace").check(t, 125, "--max switches=1e6", loop(t), "clean", "10").wantText(t, "ptrace cannot count switches")
}

func TestInlinedCopiesNeedDebugInformation(t *testing.T) {
	testenv.HostOnly(t, "it does not depend on the kernel")
	const b, flags = backend("ptrace"), "--in chores --max syscalls=10"
	b.check(t, 125, flags, testenv.C(t, loopSource, "-g0"), "clean", "10").wantText(t, "inlined copy of chores", "with -g")
	b.check(t, 0, flags, testenv.C(t, loopSource, "-gsplit-dwarf"), "clean", "10")
}

func TestAFunctionThatNeverRan(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		if b == "ptrace" && !unprivilegedPerfEvents() || !breakpointsWork(t) {
			b.check(t, 125, "--in never_called --max syscalls=0", loop(t), "clean", "10").wantText(t, "not seen to run")
			return
		}
		b.check(t, 125, "--in never_called --max syscalls=0", loop(t), "clean", "10").wantText(t, "never ran")
		b.check(t, 0, "--in poll_loop --max syscalls=0", loop(t), "clean", "1").wantText(t, "poll_loop was seen to run")
	})
}

func TestAttach(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); b == "ptrace" && len(scope) > 0 && scope[0] != '0' {
			t.Skip("Yama forbids attaching")
		}
		cmd := testenv.AsUser(exec.Command(testenv.C(t, "testdata/phases.c")))
		ready, err := cmd.StdoutPipe()
		if err != nil {
			t.Fatal(err)
		}
		testenv.Start(t, cmd)
		if _, err := bufio.NewReader(ready).ReadString('\n'); err != nil {
			t.Fatal(err)
		}
		target := fmt.Sprint(" -d 1s -p ", cmd.Process.Pid)
		b.check(t, 0, "--in tick --max syscalls=5000/s --max syscalls.write=0"+target).wantText(t, "tick was seen to run")
		b.check(t, 1, "--max syscalls=1/min"+target).wantText(t, "phases.c")

		testenv.HostOnly(t, "the rest does not depend on the kernel")
		watcher := exec.Command(testenv.Ringtoll(t), "check", "--backend", string(b), "--max", "syscalls=1e9", "-p", fmt.Sprint(cmd.Process.Pid))
		output, err := watcher.StdoutPipe()
		if err != nil {
			t.Fatal(err)
		}
		watcher.Stderr = watcher.Stdout
		testenv.Start(t, watcher)
		lines := bufio.NewReader(output)
		if _, err := lines.ReadString('\n'); err != nil { // it is observing
			t.Fatal(err)
		}
		if err := cmd.Process.Kill(); err != nil {
			t.Fatal(err)
		}
		text, _ := io.ReadAll(lines)
		result{text: string(text)}.wantText(t, "CANNOT TELL", "failed with status 137")
	})
}

func TestWriteBudgetThenKeepIt(t *testing.T) {
	testenv.HostOnly(t, "it does not depend on the kernel")
	onBoth(t, func(t *testing.T, b backend) {
		dir := testenv.OpenDir(t)
		file, junit := dir+"/budget.yaml", dir+"/check.xml"
		b.check(t, 125, "--write-budget "+file, loop(t), "no such sin")
		if _, err := os.Stat(file); err == nil {
			t.Error("a failed run gave a budget")
		}
		b.check(t, 0, "--in chores --per 100 --write-budget "+file, loop(t), "clean", "100")
		if text, _ := os.ReadFile(file); !strings.Contains(string(text), "syscalls.getppid: 1.2 # saw 100") || !strings.Contains(string(text), "20% headroom") {
			t.Errorf("got\n%s", text)
		}
		b.check(t, 0, "--budget "+file, loop(t), "clean", "120")
		b.check(t, 0, "--per 1000 --budget "+file, loop(t), "clean", "1000")
		b.check(t, 1, "--junit "+junit+" --budget "+file, loop(t), "clean", "121")
		var report struct {
			Failures int `xml:"failures,attr"`
		}
		text, _ := os.ReadFile(junit)
		if err := xml.Unmarshal(text, &report); err != nil || report.Failures != 2 {
			t.Errorf("got %v in\n%s", err, text)
		}
	})
}

func TestBadFlagsAreRefusedBeforeTheRun(t *testing.T) {
	testenv.HostOnly(t, "it does not depend on the kernel")
	for flags, want := range map[string]string{
		"":                                   "give a limit",
		"--max syscals=0":                    "did you mean syscalls",
		"--max syscalls":                     "not KEY=N",
		"--max syscalls=0 --except wrte":     "write",
		"--max syscalls=0 --in=":             "--in is empty",
		"--max syscalls=0 --junit /no/x.xml": "/no",
		"--max syscalls=0 --in a --in b":     "several rules go in one --budget file",
		"--thread a --thread b":              "given already",
		"--budget /no/budget --thread x":     "does not go with",
	} {
		r := backend("ptrace").check(t, 125, flags, loop(t), "printf")
		if r.wantText(t, want); strings.Contains(r.text, "tick") {
			t.Errorf("%s: the command ran", flags)
		}
	}
}
