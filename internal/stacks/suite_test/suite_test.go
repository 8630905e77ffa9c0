// Package suite_test runs the ringtoll binary on programs in the managed runtimes, on both backends.
//
// By default it uses Debian's version of each runtime and the newest. To run every version:
//
//	.ci/fetch-runtimes all && sudo -E RINGTOLL_TEST_RUNTIMES=all go test ./internal/stacks/suite_test
//
// A runtime joins by calling register in a file of its own, which also holds the cases that only it has.
package suite_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A subject is a runtime with its version of the shared fixture, which takes the arguments N [wait].
//
// The fixture calls write N times, on one byte. Of every ten calls, three come from the line that
// holds "line:thirty" and seven from the one that holds "line:seventy", both in one function.
// With "wait", it first prints "ready" and reads a line of standard input, at "line:blocked";
// and after the calls it prints "done" and reads its input to the end.
type subject struct {
	runtime testenv.Runtime
	// source is the fixture's file, and function the name that frames give the function with the two lines.
	source, function string
	// command returns the words that run the fixture, without its arguments. Paths are absolute.
	command func(testing.TB, testenv.Installation) []string
}

var subjects []subject

func register(s subject) subject {
	subjects = append(subjects, s)
	return s
}

// A rig runs one test on one version of a runtime, and on one backend.
type rig struct {
	*testing.T
	subject
	installed testenv.Installation
	backend   string
}

var (
	bothBackends = []string{profile.BackendPtrace, profile.BackendEBPF}
	onlyEBPF     = []string{profile.BackendEBPF}
	// noBackend is for a command that has no choice of one.
	noBackend = []string{"proc"}
)

// onVersions runs a test on each version of the subject's runtime.
func (s subject) onVersions(t *testing.T, backends []string, test func(rig)) {
	s.runtime.Each(t, func(t *testing.T, installed testenv.Installation) { s.on(t, installed, backends, test) })
}

// onOneVersion is for a test that does not depend on the version. It takes Debian's, unless all are asked for.
func (s subject) onOneVersion(t *testing.T, backends []string, test func(rig)) {
	if testenv.AllRuntimes() {
		s.onVersions(t, backends, test)
		return
	}
	t.Run(testenv.DebianVersion, func(t *testing.T) { s.on(t, s.runtime.Debian(t), backends, test) })
}

func (s subject) on(t *testing.T, installed testenv.Installation, backends []string, test func(rig)) {
	for _, backend := range backends {
		t.Run(backend, func(t *testing.T) {
			if backend != profile.BackendPtrace {
				testenv.Root(t)
			}
			t.Parallel()
			test(rig{t, s, installed, backend})
		})
	}
}

// forSubjects runs onVersions or onOneVersion for every runtime.
func forSubjects(t *testing.T, on func(subject, *testing.T, []string, func(rig)), backends []string, test func(rig)) {
	t.Parallel()
	for _, s := range subjects {
		t.Run(s.runtime.Name, func(t *testing.T) { on(s, t, backends, test) })
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func absolute(t testing.TB, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	must(t, err)
	return path
}

// fixture returns the command that runs the shared fixture.
func (r rig) fixture(args ...string) []string { return append(r.command(r, r.installed), args...) }

// ringtoll returns the words of one of ringtoll's commands, on the rig's backend.
func (r rig) ringtoll(command string, args ...string) []string {
	return append([]string{testenv.Ringtoll(r), command, "--backend", r.backend}, args...)
}

func (r rig) try(words ...string) testenv.Result {
	r.Helper()
	return testenv.Run(r, exec.Command(words[0], words[1:]...))
}

func (r rig) run(words ...string) testenv.Result {
	r.Helper()
	result := r.try(words...)
	if result.Status != 0 {
		r.Fatalf("%q ended with %d:\n%s", words, result.Status, result.Stderr)
	}
	return result
}

// A recording is a profile with the file that it was saved in.
type recording struct {
	*profile.Profile
	path string
}

func (r rig) load(path string) recording {
	r.Helper()
	p, err := profile.Load(path)
	must(r, err)
	return recording{p, path}
}

// launch profiles a command that must succeed.
func (r rig) launch(command ...string) recording {
	r.Helper()
	saved := filepath.Join(r.TempDir(), "saved")
	r.run(append(r.ringtoll("profile", "-o", saved, "--"), command...)...)
	return r.load(saved)
}

// attach profiles a running process while during runs.
func (r rig) attach(pid int, during func()) recording {
	r.Helper()
	saved := filepath.Join(r.TempDir(), "saved")
	observer := r.start(r.ringtoll("profile", "-o", saved, "-p", strconv.Itoa(pid))...)
	observer.await("observing")
	during()
	observer.interrupt()
	return r.load(saved)
}

// A process is a running command that a test talks to. Its stdout and stderr share one pipe.
type process struct {
	t      testing.TB
	cmd    *exec.Cmd
	pid    int
	stdin  io.WriteCloser
	stdout *os.File
	lines  *bufio.Reader
}

func (r rig) start(words ...string) *process {
	r.Helper()
	cmd := exec.Command(words[0], words[1:]...)
	stdin, err := cmd.StdinPipe()
	must(r, err)
	stdout, output, err := os.Pipe()
	must(r, err)
	defer output.Close()
	r.Cleanup(func() { stdout.Close() })
	cmd.Stdout, cmd.Stderr = output, output
	testenv.Start(r, cmd)
	return &process{r, cmd, cmd.Process.Pid, stdin, stdout, bufio.NewReader(stdout)}
}

// await returns the next line of output that holds text.
func (p *process) await(text string) string {
	p.t.Helper()
	must(p.t, p.stdout.SetReadDeadline(time.Now().Add(testenv.Patience)))
	for skipped := ""; ; {
		line, err := p.lines.ReadString('\n')
		if strings.Contains(line, text) {
			return line
		}
		if skipped += line; err != nil {
			p.t.Fatalf("%s never said %q (%v), only:\n%s", p.cmd, text, err, skipped)
		}
	}
}

// proceed lets a waiting fixture make its calls, and returns once it has.
func (p *process) proceed() {
	p.t.Helper()
	_, err := io.WriteString(p.stdin, "\n")
	must(p.t, err)
	p.await("done")
}

// interrupt ends a process as Ctrl-C does, and returns the rest of its output.
func (p *process) interrupt() string {
	p.t.Helper()
	must(p.t, syscall.Kill(p.pid, syscall.SIGINT))
	must(p.t, p.stdout.SetReadDeadline(time.Now().Add(testenv.Patience)))
	rest, err := io.ReadAll(p.lines)
	must(p.t, err)
	_ = p.cmd.Wait() // what it wrote tells
	return string(rest)
}

// waiting starts the shared fixture, and returns once it is ready to make its calls.
func (r rig) waiting(calls int) *process {
	r.Helper()
	p := r.start(r.fixture(strconv.Itoa(calls), "wait")...)
	p.await("ready")
	return p
}
