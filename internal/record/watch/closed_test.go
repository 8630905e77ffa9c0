package watch

import (
	"bufio"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile/scope"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func gate(t testing.TB) string { return testenv.C(t, "testdata/gate.c") }

func plugin(t testing.TB, name string, calls int) string {
	return testenv.C(t, "testdata/plugin.c", "-shared", "-fPIC", "-DNAME="+name, fmt.Sprint("-DCALLS=", calls))
}

// withBreakpoints runs a test whose functions are too short to be seen without them.
func withBreakpoints(t *testing.T, test func(*testing.T, backend)) {
	testenv.HostOnly(t, "a guest is too slow to keep time")
	if !breakpointsWork(t) || !unprivilegedPerfEvents() {
		t.Skip("needs hardware breakpoints, and kernel.perf_event_paranoid of 2 or less")
	}
	t.Parallel()
	onBoth(t, test)
}

func TestWrappersAreFollowed(t *testing.T) {
	withBreakpoints(t, func(t *testing.T, b backend) {
		for _, wrapper := range [][]string{{}, {"env"}, {"taskset", "-c", "0"}, {"sh", "-c", `"$@"; true`, "sh"}} {
			for _, function := range []string{"brief", "step"} {
				flags := "--max syscalls=0 --in " + function + " --"
				b.check(t, 0, flags, append(wrapper, gate(t), "run")...)
				b.check(t, 1, flags, append(wrapper, gate(t), "run", "dirty")...).wantCounts(t, 1)
				b.check(t, 125, flags, append(wrapper, gate(t), "skip")...)
			}
		}
	})
}

func TestTheFunctionMustRunWithinTheScope(t *testing.T) {
	withBreakpoints(t, func(t *testing.T, b backend) {
		const flags = "--in brief --max syscalls=0 "
		b.check(t, 125, flags+"--after 300ms", gate(t), "early").wantText(t, "not seen to run after the warm-up")
		b.check(t, 0, flags+"--after 300ms", gate(t), "late")
		b.check(t, 125, flags+"--thread idles", gate(t), "threads").wantText(t, `on a thread named "idles"`)
		b.check(t, 0, flags+"--thread runs", gate(t), "threads")
		// glibc exports a step too.
		b.check(t, 125, "--in step --max syscalls=0", testenv.C(t, "testdata/gate.c", "-g0"), "run", "dirty")
	})
}

func TestDaemonsAreFollowedToTheirEnd(t *testing.T) {
	withBreakpoints(t, func(t *testing.T, b backend) {
		const flags = "--in brief --max syscalls=0"
		b.check(t, 0, flags, gate(t), "daemon")
		b.check(t, 1, flags, gate(t), "daemon", "dirty")
		b.check(t, 1, flags, "sh", "-c", `"$0" late dirty &`, gate(t))
		b.check(t, 125, flags, gate(t), "daemon-crash").wantText(t, "failed with status 134")
	})
}

func TestLibraries(t *testing.T) {
	withBreakpoints(t, func(t *testing.T, b backend) {
		const flags = "--in two --max syscalls=0"
		b.check(t, 1, flags, gate(t), "load", plugin(t, "one", 1000), "one", plugin(t, "two", 1000), "two").wantCounts(t, 1000)
		b.check(t, 0, flags, gate(t), "load", plugin(t, "one", 1000), "one", plugin(t, "two", 0), "two")
	})
}

func TestGoroutinesSwitchesCount(t *testing.T) {
	withBreakpoints(t, func(t *testing.T, b backend) {
		if b == "ptrace" {
			return
		}
		program := testenv.Go(t, "./testdata/parks")
		const flags = "--in main.hot --max switches.voluntary=0"
		b.check(t, 0, flags, program, "none")
		b.check(t, 1, flags, program, "mutex").wantCounts(t, 1)
		b.check(t, 1, flags, "env", program, "sleep").wantCounts(t, 1)
		r := b.check(t, 1, "--in main.hot --max switches.involuntary=0", program, "spin")
		if !slices.ContainsFunc(r.Rules[0].Limits[0].Sites, func(s scope.Site) bool { return strings.HasPrefix(s.Stack[0].Function, "runtime.m") }) {
			t.Errorf("want a preemption by Go's scheduler in\n%s", r.text)
		}
	})
}

func TestARunThatWasCutShortProvesNothing(t *testing.T) {
	testenv.HostOnly(t, "it does not depend on the kernel")
	testenv.Root(t)
	sleeper := testenv.Start(t, exec.Command("sleep", "60"))
	watcher := exec.Command(testenv.Ringtoll(t), "check", "--max", "syscalls=1e9", "-d", "30s", "-p", fmt.Sprint(sleeper.Process.Pid))
	announcements, err := watcher.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	testenv.Start(t, watcher)
	if _, err := bufio.NewReader(announcements).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(watcher.Process.Signal(syscall.SIGTERM), watcher.Wait()); watcher.ProcessState.ExitCode() != 125 {
		t.Errorf("got %v, want status 125", err)
	}
}

func TestWarmUpInATimeNamespace(t *testing.T) {
	testenv.HostOnly(t, "a guest is too slow to keep time")
	testenv.Root(t)
	t.Parallel()
	ran := testenv.Run(t, exec.Command("unshare", "-Tf", "--monotonic", "-1", testenv.Ringtoll(t), "check", "--after", "300ms",
		"--max", "syscalls.getppid=0", gate(t), "early", "dirty"))
	if ran.Status != 0 {
		t.Errorf("got %+v", ran)
	}
}
