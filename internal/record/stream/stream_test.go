package stream_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	source = "testdata/traced.c"
	// fixtureStatus is what the fixture ends with.
	fixtureStatus = 7
)

// A rig runs one test on one backend: ptrace as an ordinary user, eBPF as root.
type rig struct {
	*testing.T
	backend string
}

func onBoth(t *testing.T, test func(rig)) {
	t.Parallel()
	for _, backend := range []string{profile.BackendPtrace, profile.BackendEBPF} {
		t.Run(backend, func(t *testing.T) {
			if backend == profile.BackendEBPF {
				testenv.Root(t)
			}
			test(rig{t, backend})
		})
	}
}

func (r rig) command(program string, args ...string) *exec.Cmd {
	if r.backend == profile.BackendEBPF {
		return exec.Command(program, args...)
	}
	return testenv.AsUser(exec.Command(program, args...))
}

func (r rig) ringtoll(args ...string) *exec.Cmd {
	return r.command(testenv.Ringtoll(r), append([]string{"trace", "--backend", r.backend}, args...)...)
}

// trace runs a case of the fixture. Its directory is DIR in the events.
func (r rig) trace(name string, flags ...string) (events, stdout string) {
	r.Helper()
	dir, err := filepath.EvalSymlinks(testenv.OpenDir(r))
	must(r, err)
	result := testenv.Run(r, r.ringtoll(append(flags, "--", testenv.C(r, source), name, dir)...))
	if result.Status != fixtureStatus {
		r.Fatalf("status %d:\n%s", result.Status, result.Stderr)
	}
	return strings.ReplaceAll(result.Stderr, dir, "DIR"), result.Stdout
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var (
	frame   = regexp.MustCompile(`(?m)^\d\d:\d\d:\d\d\.\d{6} traced\[\d+\] | <[\d.]+ (ns|µs|ms|s)>$`)
	varying = regexp.MustCompile(`0x[0-9a-f]{6,}|:[1-9]\d{3,}`)
	inode   = regexp.MustCompile(`:\[\d+\]`)
	pid     = regexp.MustCompile(`(?m)^((?:clone|wait4).* = )\d+$`)
)

// steady drops what changes from run to run: times, pids, addresses, inodes and ports.
func steady(events string) []string {
	events = pid.ReplaceAllString(frame.ReplaceAllString(events, ""), "${1}PID")
	events = inode.ReplaceAllString(events, ":[#")
	return strings.Split(strings.TrimSpace(varying.ReplaceAllString(events, "#")), "\n")
}

func (r rig) expect(got []string, want string) {
	r.Helper()
	if diff := cmp.Diff(strings.Split(strings.TrimSpace(want), "\n"), got); diff != "" {
		r.Errorf("(-want +got):\n%s", diff)
	}
}

// marked returns the lines between the fixture's two calls of gettid.
func (r rig) marked(name string, flags ...string) []string {
	r.Helper()
	events, _ := r.trace(name, flags...)
	lines := steady(events)
	isMark := func(line string) bool { return strings.HasPrefix(line, "gettid()") }
	lines = lines[slices.IndexFunc(lines, isMark)+1:]
	return lines[:max(0, slices.IndexFunc(lines, isMark))]
}

func TestFileCallsAreDecoded(t *testing.T) {
	onBoth(t, func(r rig) {
		r.expect(r.marked("files", "-s", "6"), `
openat(AT_FDCWD, "missing.conf", O_RDONLY|O_CLOEXEC) = -1 ENOENT (no such file or directory)
openat(AT_FDCWD, "a \"b\"\n\x1b[31m\xff", O_RDWR|O_CREAT, 0600) = 3<DIR/a \"b\"\n\x1b[31m\xff>
close(3<DIR/a \"b\"\n\x1b[31m\xff>) = 0
openat(AT_FDCWD, "app.conf", O_RDWR|O_CREAT|O_TRUNC, 0600) = 3<DIR/app.conf>
write(3<DIR/app.conf>, "secret"..., 9) = 9
writev(3<DIR/app.conf>, [{"ab", 2}, {"cd", 2}], 2) = 4
pread64(3<DIR/app.conf>, "1\nabcd", 100, 7) = 6
fstat(3<DIR/app.conf>, {mode=S_IFREG|0600, size=13}) = 0
newfstatat(3<DIR/app.conf>, "", {mode=S_IFREG|0600, size=13}, AT_EMPTY_PATH) = 0
dup3(3<DIR/app.conf>, 11, O_CLOEXEC) = 11<DIR/app.conf>
symlinkat("app.conf", AT_FDCWD, "link") = 0
readlinkat(AT_FDCWD, "link", "app.conf", 100) = 8
openat(AT_FDCWD, 0x8 (unreadable), O_RDONLY) = -1 EFAULT (bad address)
faccessat(AT_FDCWD, "`+strings.Repeat("x", 200)+`", R_OK|X_OK) = -1 ENOENT (no such file or directory)
pipe2([4, 5], O_NONBLOCK) = 0
ppoll([{fd=4, events=POLLIN}], 1, {0.0015 s}, NULL, 8) = 0
close(99) = -1 EBADF (bad file descriptor)`)
	})
}

func TestNetworkCallsAreDecoded(t *testing.T) {
	onBoth(t, func(r rig) {
		lines := r.marked("network", "-s", "32")
		for i, line := range lines {
			// From outside, the kernel lists no socket that is only bound.
			if r.backend == profile.BackendPtrace && strings.HasPrefix(line, "bind") {
				lines[i] = strings.Replace(line, "socket:[#", "127.0.0.1#", 1)
			}
		}
		r.expect(lines, `
socket(AF_INET, SOCK_STREAM|SOCK_CLOEXEC, IPPROTO_IP) = 3<tcp:socket:[#>
socket(AF_INET, SOCK_STREAM, IPPROTO_IP) = 4<tcp:socket:[#>
bind(3<tcp:127.0.0.1#>, {AF_INET 127.0.0.1:0}, 16) = 0
listen(3<tcp:127.0.0.1#>, 1) = 0
getsockname(3<tcp:127.0.0.1#>, {AF_INET 127.0.0.1#}, [16]) = 0
setsockopt(4<tcp:socket:[#>, SOL_TCP, TCP_NODELAY, [1], 4) = 0
connect(4<tcp:127.0.0.1#->127.0.0.1#>, {AF_INET 127.0.0.1#}, 16) = 0
accept4(3<tcp:127.0.0.1#>, {AF_INET 127.0.0.1#}, [16], SOCK_CLOEXEC) = 5<tcp:127.0.0.1#->127.0.0.1#>
sendto(4<tcp:127.0.0.1#->127.0.0.1#>, "ping", 4, MSG_NOSIGNAL, NULL, 0) = 4
recvmsg(5<tcp:127.0.0.1#->127.0.0.1#>, {iov=[{"ping", 100}], iovlen=1}, MSG_PEEK) = 4
socket(AF_UNIX, SOCK_STREAM, 0) = 6<unix:socket:[#>
connect(6<unix:socket:[#>, {AF_UNIX "no.sock"}, 110) = -1 ENOENT (no such file or directory)`)
	})
}

func TestProcessCallsAreDecoded(t *testing.T) {
	onBoth(t, func(r rig) {
		lines := r.marked("process")
		slices.Sort(lines) // the child runs beside its parent
		r.expect(lines, `
+++ exited with 3 +++
clone(SIGCHLD, stack=NULL) = PID
execve("/no/such", ["such", "", "-x"]) = -1 ENOENT (no such file or directory)
exit_group(3) = ?
madvise(#, 4096, MADV_DONTNEED) = 0
mmap(NULL, 4096, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0) = #
rt_sigprocmask(SIG_BLOCK, [SIGUSR2 SIGTERM], NULL, 8) = 0
syscall_9999(0x1, 0x2, 0x3, 0x4, 0x5, 0x6) = -1 ENOSYS (function not implemented)
wait4(-1, [exited 3], 0, NULL) = PID`)

		events, _ := r.trace("none", "-qq", "-e", "execve")
		program := testenv.C(r, source)
		r.expect(steady(events), fmt.Sprintf(`execve(%q, [%[1]q, "none", "DIR"]) = 0`, program))
	})
}

type event struct {
	Kind, Name, Error, Address, Function string
	PID, TID, Line                       int
	DurationNS                           int64 `json:"duration_ns"`
	Count                                int64
	Args, Paths                          []string
	Result                               *int64
	Unfinished                           bool
	Signal, Data                         string
	Status, Calls, Errors                int
	SenderPID                            int `json:"sender_pid"`
}

func parse(t testing.TB, lines string) (events []event) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var e event
		if err := json.Unmarshal([]byte(line), &e); err != nil || e.Name == "" || e.Kind != "lost" && e.Kind != "summary" && (e.PID == 0 || e.TID == 0) {
			t.Fatalf("%q is no event: %v", line, err)
		}
		events = append(events, e)
	}
	return events
}

func (r rig) events(name string, flags ...string) []event {
	r.Helper()
	lines, _ := r.trace(name, append(flags, "--format", "json")...)
	return parse(r, lines)
}

func names(events []event) string {
	var all []string
	for _, e := range events {
		all = append(all, e.Name)
	}
	return strings.Join(all, " ")
}

func TestFilters(t *testing.T) {
	onBoth(t, func(r rig) {
		for _, c := range []struct{ fixture, flags, want string }{
			{"files", "-f -tt -e trace=writev,pipe2", "writev pipe2"},
			{"files", "--path *.conf -e !%stat", "openat openat write writev pread64 dup3 symlinkat"},
			{"files", "--path *.conf -e trace=file --failed", "openat"},
			{"files", "-Z -e close", "close"},
			{"files", "-z -P missing.conf -P link", "symlinkat readlinkat"},
			{"network", "-e trace=%network,!/sock", "bind listen connect accept4 sendto recvmsg connect"},
			{"network", "--path no.sock", "connect"},
			{"process", "-e 9999", "syscall_9999"},
			{"traps", "-e trace=none --signals", "SIGUSR1 SIGUSR2 exited"},
			{"traps", "-e trace=none -e signal=!usr1", "SIGUSR2"},
		} {
			if got := names(r.events(c.fixture, strings.Fields(c.flags)...)); got != c.want {
				r.Errorf("%s: got %q, want %q", c.flags, got, c.want)
			}
		}
	})
}

func TestBuffersNeedAsking(t *testing.T) {
	onBoth(t, func(r rig) {
		if events, _ := r.trace("files"); strings.Contains(events, "secret") || !strings.Contains(events, "write(3<DIR/app.conf>, 0x") {
			r.Errorf("without -s:\n%s", events)
		}
	})
}

func TestSlowCallAndItsCaller(t *testing.T) {
	onBoth(t, func(r rig) {
		events := r.events("slow", "--slower-than", "250ms", "--stacks")
		// On a loaded machine, other calls can be slow too.
		if slices.ContainsFunc(events, func(e event) bool { return e.DurationNS < 250e6 }) {
			r.Errorf("a quick call is among %+v", events)
		}
		line := testenv.Line(r, source, "// the slow call")
		if !slices.ContainsFunc(events, func(e event) bool { return e.Name == "clock_nanosleep" && e.Function == "dawdle" && e.Line == line }) {
			r.Errorf("the sleep in dawdle is not among %+v", events)
		}
	})
}

func TestFaultsOnRequest(t *testing.T) {
	onBoth(t, func(r rig) {
		level, _ := os.ReadFile("/proc/sys/kernel/perf_event_paranoid")
		if n, err := strconv.Atoi(strings.TrimSpace(string(level))); r.backend == profile.BackendPtrace && (err != nil || n > 2) {
			r.Skip("this kernel gives ordinary users no perf events")
		}
		lines, page := r.trace("traps", "-e", "none", "--faults", "--format", "json")
		events := slices.DeleteFunc(parse(r, lines), func(e event) bool { return e.Address != page })
		if len(events) != 1 || events[0].Kind != "fault" || events[0].Name != "minor" {
			r.Errorf("faults at %s: %+v", page, events)
		}
	})
}

func readLine(t testing.TB, from io.Reader) string {
	t.Helper()
	line, err := bufio.NewReader(from).ReadString('\n')
	must(t, err)
	return line
}

func TestCallUnderWayAtTheEnd(t *testing.T) {
	onBoth(t, func(r rig) {
		target := r.command(testenv.C(r, source), "stuck")
		stdin, _ := target.StdinPipe()
		defer stdin.Close()
		stdout, _ := target.StdoutPipe()
		testenv.Start(r, target)
		readLine(r, stdout)
		asleep := func() bool {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", target.Process.Pid))
			return strings.Contains(string(stat), ") S ")
		}
		testenv.Eventually(r, "the target blocks", asleep)

		saved := filepath.Join(testenv.OpenDir(r), "events")
		tracing := r.ringtoll("-p", strconv.Itoa(target.Process.Pid), "--format", "json", "--stacks", "-o", saved)
		notices, _ := tracing.StderrPipe()
		testenv.Start(r, tracing)
		readLine(r, notices)
		testenv.Eventually(r, "the target blocks again", asleep)
		must(r, tracing.Process.Signal(syscall.SIGTERM))
		must(r, tracing.Wait())

		lines, err := os.ReadFile(saved)
		must(r, err)
		events := parse(r, string(lines))
		if len(events) != 1 || events[0].Name != "read" || !events[0].Unfinished || events[0].Result != nil ||
			events[0].Function != "stuck" || !strings.HasPrefix(events[0].Args[0], "0<pipe:[") {
			r.Errorf("got %s", lines)
		}
	})
}

func TestSlowReaderLosesEventsButStallsNothing(t *testing.T) {
	onBoth(t, func(r rig) {
		testenv.HostOnly(r, "it takes tens of megabytes")
		// On eBPF, this many also overflow the kernel's ring.
		writes := map[string]int64{profile.BackendPtrace: 2000, profile.BackendEBPF: 100_000}[r.backend]
		cmd := r.ringtoll("-e", "write", "-P", "/dev/null", "-s", "4096", "--format", "json", "--",
			testenv.C(r, source), "flood", "/", strconv.FormatInt(writes, 10))
		stdout, _ := cmd.StdoutPipe()
		stderr, _ := cmd.StderrPipe()
		testenv.Start(r, cmd)
		readLine(r, stdout) // the target has finished, and not one event has been read

		lines, err := io.ReadAll(stderr)
		must(r, err)
		var next, lost int64
		for _, e := range parse(r, string(lines)) {
			if e.Name == "lost" {
				next, lost = next+e.Count, lost+e.Count
			} else if next++; *e.Result != 4096+next-1 {
				r.Fatalf("write %d stands where the counts of losses put write %d", *e.Result-4096, next-1)
			}
		}
		// The write of "done" can be lost before its path is looked at.
		if lost == 0 || next < writes || next > writes+1 {
			r.Errorf("%d events, of which %d were lost; want %d, and some lost", next, lost, writes)
		}
	})
}

func TestFullDiskEndsTheTrace(t *testing.T) {
	onBoth(t, func(r rig) {
		result := testenv.Run(r, r.ringtoll("-o", "/dev/full", "--", testenv.C(r, source), "none"))
		if result.Status != 125 || !strings.Contains(result.Stderr, "no space left") {
			r.Errorf("got %+v", result)
		}
	})
}

func TestBadInput(t *testing.T) {
	for flags, want := range map[string]string{
		"-e trace=opnat":       "did you mean openat",
		"-e trace=%nets":       "%network",
		"-e trace=":            "empty",
		"-e inject=read":       "injects nothing",
		"--inject=read":        "does not have strace's --inject",
		"-a40":                 "does not have strace's -a",
		"-i":                   "--stacks",
		"-e nonsense=1":        "trace=, signal=",
		"-e write=stdout":      "no descriptor",
		"-c --format perfetto": "leave out one",
		"-e signal=SIGTREM":    "SIGTERM",
		"-e trace=/(":          "regexp",
		"-s -1":                "0 or more",
		"-z -Z":                "--failed or --successful",
		"-o /no/such/file":     "no such file",
		"-o |cat":              "pipe from -o -",
		"-e %%stat,opnat":      "did you mean openat",
		"-p 1":                 "one target",
	} {
		args := slices.Concat([]string{"trace"}, strings.Fields(flags), []string{"--", testenv.Ringtoll(t)})
		if result := testenv.Run(t, exec.Command(testenv.Ringtoll(t), args...)); result.Status != 125 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: got %+v, want 125 and %q", flags, result, want)
		}
	}
}
