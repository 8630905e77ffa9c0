package suite_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func says(t testing.TB, output string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(output, want) {
			t.Errorf("%q is missing from:\n%s", want, output)
		}
	}
}

func TestTwoCapabilitiesAtDebiansParanoia(t *testing.T) {
	const setting = "/proc/sys/kernel/perf_event_paranoid"
	program := testenv.C(t, "testdata/stress.c")
	if !testenv.InGuest() {
		t.Skip("only a guest's settings may be changed")
	}
	before, err := os.ReadFile(setting)
	must(t, errors.Join(err, os.WriteFile(setting, []byte("3"), 0)))
	defer func() { must(t, os.WriteFile(setting, before, 0)) }()
	r := rig{t, profile.BackendEBPF}
	words, saved := r.ringtoll("--", program, "deep_stack", "1")
	cmd := testenv.AsUser(exec.Command(words[0], words[1:]...))
	cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_BPF, unix.CAP_PERFMON}
	o := r.load(testenv.Run(r, cmd), saved).succeeded()
	o.inFunction("getppid", "mark", 1)
	if o.CPU == nil {
		says(r, strings.Join(o.Warnings, " "), "needs CAP_SYS_ADMIN")
	}
}

func TestLeastCapabilities(t *testing.T) {
	onEBPF(t, func(r rig) {
		try := func(capabilities ...uintptr) (testenv.Result, string) {
			words, saved := r.ringtoll("--", r.c("stress"), "deep_stack", "1")
			cmd := testenv.AsUser(exec.Command(words[0], words[1:]...))
			cmd.SysProcAttr.AmbientCaps = capabilities
			return testenv.Run(r, cmd), saved
		}
		r.load(try(unix.CAP_BPF, unix.CAP_PERFMON)).succeeded().inFunction("getppid", "mark", 1)
		for _, alone := range []uintptr{unix.CAP_BPF, unix.CAP_PERFMON} {
			result, _ := try(alone)
			equal(r, "status", result.Status, 125)
			says(r, result.Stderr, "CAP_BPF and CAP_PERFMON")
		}
	})
}

func TestOnlyALaunchedCommandFallsBackToPtrace(t *testing.T) {
	on(t, func(r rig) {
		r.backend = "auto"
		o := r.launch(r.c("stress"), "deep_stack", "1")
		equal(r, "backend", o.Backend, profile.BackendPtrace)
		says(r, strings.SplitN(o.Stderr, "\n", 2)[0], "using ptrace")

		target := r.start(r.c("stress"), "on_request", "1").expect("ready")
		words, _ := r.ringtoll("-p", strconv.Itoa(target.pid))
		result := testenv.Run(r, r.command(words...))
		equal(r, "status", result.Status, 125)
		says(r, result.Stderr, "sudo", "--backend ptrace")
	}, profile.BackendPtrace)
}

func TestKernelWithoutBTF(t *testing.T) {
	testenv.HostOnly(t, "needs util-linux")
	onEBPF(t, func(r rig) {
		r.backend = "auto"
		words, saved := r.ringtoll("--", r.c("stress"), "deep_stack", "1")
		// The library also looks for a kernel image with debug information.
		hide := `for dir in /sys/kernel/btf /boot /lib/modules /usr/lib/debug; do
			[ ! -d $dir ] || mount -t tmpfs tmpfs $dir; done; exec "$@"`
		cmd := exec.Command("sh", append([]string{"-c", hide, "sh"}, words...)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		o := r.load(testenv.Run(r, cmd), saved).succeeded()
		equal(r, "backend", o.Backend, profile.BackendPtrace)
		says(r, o.Stderr, "no BTF")
		o.calls("getppid", tally{count: 1})
	})
}

func TestBadInputIsFoundBeforeTheRun(t *testing.T) {
	dir := testenv.OpenDir(t)
	evidence, data := filepath.Join(dir, "ran"), filepath.Join(dir, "data")
	must(t, os.WriteFile(data, nil, 0o644))
	for _, c := range []struct {
		args   []string
		status int
		says   string
	}{
		{nil, 125, "name a target"},
		{[]string{"--", "no-such-program"}, 127, "no-such-program"},
		{[]string{"--", data}, 126, data},
		{[]string{"-p", "4194305"}, 125, "4194305"},
		{[]string{"-o", dir + "/missing/out", "--", "touch", evidence}, 125, "cannot write"},
		{[]string{"-o", dir, "--", "touch", evidence}, 125, "is a directory"},
		{[]string{"-o", "", "--", "touch", evidence}, 125, "cannot write"},
		{[]string{"-d", "0", "--", "touch", evidence}, 125, "above zero"},
		{[]string{"--stakcs", "--", "touch", evidence}, 125, "--stacks"},
		{[]string{"--cgroup", dir}, 125, "cgroup"},
	} {
		result := testenv.Run(t, exec.Command(testenv.Ringtoll(t), append([]string{"profile"}, c.args...)...))
		if result.Status != c.status || strings.Count(result.Stderr, "\n") != 1 || !strings.Contains(result.Stderr, c.says) {
			t.Errorf("%q: status %d and %q, want %d and one line with %q", c.args, result.Status, result.Stderr, c.status, c.says)
		}
	}
	if _, err := os.Stat(evidence); err == nil {
		t.Error("the command ran")
	}
}

func TestCtrlCStillReportsAndSaves(t *testing.T) {
	onBoth(t, func(r rig) {
		words, saved := r.ringtoll("--", r.c("stress"), "on_request", "1")
		p := r.start(words...).expect("ready")
		// A terminal signals the whole process group.
		must(r, syscall.Kill(-p.pid, syscall.SIGINT))
		for line := ""; !strings.HasPrefix(line, "Findings"); {
			line = p.line()
		}
		o := r.load(p.finish(), saved)
		// A shell leaves a loop only if its command was killed by the signal.
		equal(r, "ringtoll's end", p.cmd.ProcessState.String(), "signal: interrupt")
		o.signals("SIGINT", 1)
	})
}
