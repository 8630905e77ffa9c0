// Package suite_test holds the cases that tracers get wrong. Each runs the ringtoll binary on a
// fixture that knows its own answer, once on every backend that can see the answer.
package suite_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// unsupported is the status of a fixture whose case this kernel cannot run.
const unsupported = 77

// A rig runs one test on one backend: ptrace as an ordinary user, eBPF as root.
type rig struct {
	*testing.T
	backend string
}

func onBoth(t *testing.T, test func(rig)) { on(t, test, profile.BackendPtrace, profile.BackendEBPF) }
func onEBPF(t *testing.T, test func(rig)) { on(t, test, profile.BackendEBPF) }

func on(t *testing.T, test func(rig), backends ...string) {
	t.Parallel()
	for _, backend := range backends {
		t.Run(backend, func(t *testing.T) {
			if backend == profile.BackendEBPF {
				testenv.Root(t)
			}
			test(rig{t, backend})
		})
	}
}

func (r rig) each(name string, test func(rig)) {
	r.Run(name, func(t *testing.T) { test(rig{t, r.backend}) })
}

func (r rig) isEBPF() bool { return r.backend == profile.BackendEBPF }

func (r rig) c(name string, flags ...string) string {
	r.Helper()
	return testenv.C(r, "testdata/"+name+".c", flags...)
}

// command runs as the user that the backend is tested with.
func (r rig) command(words ...string) *exec.Cmd {
	cmd := exec.Command(words[0], words[1:]...)
	if r.isEBPF() {
		return cmd
	}
	return testenv.AsUser(cmd)
}

// ringtoll returns the words of a command that profiles target, and the file that it saves to.
func (r rig) ringtoll(target ...string) (words []string, saved string) {
	saved = filepath.Join(testenv.OpenDir(r), "saved")
	return append([]string{testenv.Ringtoll(r), "profile", "--backend", r.backend, "-o", saved}, target...), saved
}

// An outcome is how a run of ringtoll ended, and what it saved.
type outcome struct {
	testenv.Result
	*profile.Profile
	t testing.TB
}

// try profiles a command, whatever becomes of it.
func (r rig) try(command ...string) outcome {
	r.Helper()
	words, saved := r.ringtoll(append([]string{"--"}, command...)...)
	return r.load(testenv.Run(r, r.command(words...)), saved)
}

// launch profiles a command that must succeed.
func (r rig) launch(command ...string) outcome {
	r.Helper()
	return r.try(command...).succeeded()
}

func (r rig) load(result testenv.Result, saved string) outcome {
	r.Helper()
	if result.Status == unsupported {
		r.Skip("this kernel or architecture cannot run the case")
	}
	p, err := profile.Load(saved)
	if err != nil {
		r.Fatalf("%v; ringtoll ended with %d and said:\n%s", err, result.Status, result.Stderr)
	}
	o := outcome{result, p, r}
	o.addsUp()
	return o
}

func (o outcome) succeeded() outcome {
	o.t.Helper()
	if o.Status != 0 || !o.Complete {
		o.t.Fatalf("status %d, complete %t, warnings %q:\n%s", o.Status, o.Complete, o.Warnings, o.Stderr)
	}
	return o
}

// addsUp checks what holds for every profile.
func (o outcome) addsUp() {
	o.t.Helper()
	for _, kind := range profile.Kinds {
		var sum int64
		for _, thread := range o.Threads {
			n, _ := thread.Total(kind)
			sum += n
		}
		total, _ := o.Totals.Total(kind)
		equal(o.t, "the threads' sum of kind "+string(kind), sum, total)
	}
	for _, row := range o.Totals.Syscalls {
		if row.Name == "" || row.Errors+row.Restarts > row.Count {
			o.t.Errorf("impossible row %+v", row)
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func between[T int64 | float64](t testing.TB, what string, got, low, high T) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	}
}

type tally struct{ count, errors, restarts int64 }

func tallyOf(row profile.Syscall) tally { return tally{row.Count, row.Errors, row.Restarts} }

func (o outcome) calls(name string, want tally) {
	o.t.Helper()
	equal(o.t, name, tallyOf(o.Totals.Syscall(name)), want)
}

// signals checks that one signal arrived, so many times, and no other.
func (o outcome) signals(name string, count int64) {
	o.t.Helper()
	if want := []profile.Signal{{Name: name, Count: count}}; !slices.Equal(o.Totals.Signals, want) {
		o.t.Errorf("signals: got %v, want %v", o.Totals.Signals, want)
	}
}

func (o outcome) thread(name string) profile.Thread {
	o.t.Helper()
	i := slices.IndexFunc(o.Threads, func(thread profile.Thread) bool { return thread.Name == name })
	if i < 0 {
		o.t.Fatalf("no thread is named %q:\n%s", name, o.Stderr)
	}
	return o.Threads[i]
}

func number(t testing.TB, text string) int64 {
	t.Helper()
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

// A process is a running command that a test talks to.
type process struct {
	t      testing.TB
	cmd    *exec.Cmd
	pid    int
	stdin  io.WriteCloser
	stdout *os.File
	lines  *bufio.Reader
}

// start runs a command with its stdout and stderr on one pipe.
func (r rig) start(words ...string) *process {
	r.Helper()
	cmd := r.command(words...)
	stdin, err := cmd.StdinPipe()
	must(r, err)
	// Wait would close a pipe that belonged to cmd, even with a child of the command still on it.
	stdout, output, err := os.Pipe()
	must(r, err)
	defer output.Close()
	r.Cleanup(func() { stdout.Close() })
	cmd.Stdout, cmd.Stderr = output, output
	testenv.Start(r, cmd)
	return &process{r, cmd, cmd.Process.Pid, stdin, stdout, bufio.NewReader(stdout)}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p *process) line() string {
	p.t.Helper()
	must(p.t, p.stdout.SetReadDeadline(time.Now().Add(testenv.Patience)))
	line, err := p.lines.ReadString('\n')
	if err != nil {
		p.t.Fatalf("%s: %v after %q", p.cmd, err, line)
	}
	return strings.TrimSuffix(line, "\n")
}

func (p *process) expect(want string) *process {
	p.t.Helper()
	if got := p.line(); got != want {
		p.t.Fatalf("%s said %q, want %q", p.cmd, got, want)
	}
	return p
}

func (p *process) nudge() *process {
	p.t.Helper()
	_, err := p.stdin.Write([]byte{'x'})
	must(p.t, err)
	return p
}

// finish closes stdin and waits for the end. The result's Stderr holds the rest of both streams.
func (p *process) finish() testenv.Result {
	p.t.Helper()
	p.stdin.Close()
	must(p.t, p.stdout.SetReadDeadline(time.Now().Add(testenv.Patience)))
	rest, err := io.ReadAll(p.lines)
	must(p.t, err)
	_ = p.cmd.Wait() // the status tells
	return testenv.Result{Stderr: string(rest), Status: p.cmd.ProcessState.ExitCode()}
}

// An observer is a ringtoll that has attached to a process.
type observer struct {
	*process
	rig   rig
	saved string
}

func (r rig) attach(pid int, flags ...string) observer {
	r.Helper()
	words, saved := r.ringtoll(append(flags, "-p", strconv.Itoa(pid))...)
	p := r.start(words...)
	for line := p.line(); !strings.Contains(line, "observing"); line = p.line() {
		r.Log(line)
	}
	return observer{p, r, saved}
}

// wait returns once ringtoll has ended by itself.
func (o observer) wait() outcome {
	o.t.Helper()
	return o.rig.load(o.finish(), o.saved).succeeded()
}

func (o observer) interrupt() outcome {
	o.t.Helper()
	must(o.t, syscall.Kill(o.pid, syscall.SIGINT))
	return o.wait()
}

// statusField returns one value from a task's status file, or "" when the task has gone.
func statusField(tid int, name string) string {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(tid) + "/status")
	_, rest, _ := strings.Cut(string(status), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// awaitState waits until a task is in one of the states that letters lists.
func awaitState(t testing.TB, tid int, letters string) {
	t.Helper()
	testenv.Eventually(t, "the task is in state "+letters, func() bool {
		state := statusField(tid, "State")
		return state != "" && strings.Contains(letters, state[:1])
	})
}
