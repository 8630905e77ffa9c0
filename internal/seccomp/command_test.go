package seccomp_test

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ringtoll/ringtoll/internal/seccomp"
	"github.com/ringtoll/ringtoll/internal/seccomp/seccomptest"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A desk is a directory in which an ordinary user runs ringtoll.
type desk struct {
	*testing.T
	dir string
}

func newDesk(t *testing.T, files map[string]string) desk {
	d := desk{t, testenv.OpenDir(t)}
	for name, text := range files {
		d.write(name, text)
	}
	return d
}

func (d desk) write(name, text string) {
	if err := os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o755); err != nil {
		d.Fatal(err)
	}
}

func (d desk) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Ringtoll(d), args...)
	cmd.Dir = d.dir
	return cmd
}

// expect runs `ringtoll seccomp` with the words of line and then more, and looks for a text in either stream.
func (d desk) expect(status int, text, line string, more ...string) testenv.Result {
	d.Helper()
	result := testenv.Run(d, testenv.AsUser(d.command(append(strings.Fields("seccomp "+line), more...)...)))
	if result.Status != status || !strings.Contains(result.Stdout+result.Stderr, text) {
		d.Errorf("%s: want status %d and %q, got %+v", line, status, text, result)
	}
	return result
}

func denying(action string, names ...string) string {
	return `{"defaultAction":"SCMP_ACT_ALLOW","syscalls":[{"action":"SCMP_ACT_` + action + `","names":["` + strings.Join(names, `","`) + `"]}]}`
}

func TestCompileAndVerify(t *testing.T) {
	d := newDesk(t, map[string]string{"docker.json": string(seccomptest.Docker()), "typo.json": denying("ERRNO", "mkdri")})
	d.expect(0, "verified", "compile docker.json -o docker.bpf")
	d.expect(0, "Equivalent", "verify docker.json docker.bpf")
	d.expect(1, "docker.bpf is strictly tighter than docker.json", "verify --cap sys_admin docker.json docker.bpf")
	d.expect(1, "both let the same calls through", "verify --runtime crun docker.json docker.bpf")
	// Without x32, the only harsher answer is to a number that no call has.
	d.write("few.json", `{"defaultAction":"SCMP_ACT_ERRNO","syscalls":[{"action":"SCMP_ACT_ALLOW","names":["read","close"]}]}`)
	d.expect(0, "verified", "compile --arch x86_64 few.json -o few.bpf")
	d.expect(1, "stat(0) on x86_64", "verify --arch x86_64 --runtime crun few.json few.bpf")
	d.expect(0, "0x40000000 (x32 read)", "compile -S few.bpf")
	d.expect(0, "jeq  arm64", "compile --arch aarch64 --disassemble docker.json")
	d.expect(0, "ld   arch", "compile -S docker.bpf")
	d.expect(0, `unknown syscall "mkdri"`, "compile typo.json -o typo.bpf")
	d.expect(0, "Layout matters only", "cost docker.bpf")
	for line, status := range map[string]int{"verify docker.json typo.bpf": 1, "lint docker.json": 0, "cost docker.json": 0, "compile -S docker.json": 0} {
		if result := d.expect(status, "", line+" --format json"); !json.Valid([]byte(result.Stdout)) {
			t.Errorf("%s: not JSON: %s", line, result.Stdout)
		}
	}
}

func TestBadInput(t *testing.T) {
	d := newDesk(t, map[string]string{
		"ok.json": denying("ERRNO", "mount"), "typo.json": denying("DENY", "mount"), "empty": "", "cut": "\x06\x00\x00",
		"huge.json": strings.Repeat(" ", seccomp.MaxFileBytes+1), "long.bpf": strings.Repeat("\x06\x00\x00\x00\x00\x00\xff\x7f", 4097),
	})
	for line, want := range map[string]string{
		"compile typo.json -o out":        `typo.json: line 1 (syscalls[0].action): unknown action "SCMP_ACT_DENY"`,
		"compile ok.json":                 "give -o OUT",
		"lint empty":                      "the file is empty",
		"lint huge.json":                  "the limit is 1 MiB",
		"lint absent":                     "cannot read absent",
		"verify ok.json cut":              "cut short",
		"cost long.bpf":                   "at most 4,096",
		"lint --cap sys_admni ok.json":    "did you mean CAP_SYS_ADMIN",
		"lint --arch sparc ok.json":       "use x86_64 or arm64",
		"gen ok.json":                     "ok.json",
		"gen":                             "usage:",
		"exec ok.json":                    "usage:",
		"lnit ok.json":                    "did you mean lint",
		"compile ok.json -o no/such/file": "no/such",
	} {
		d.expect(125, want, line)
	}
	if _, err := os.Stat(filepath.Join(d.dir, "out")); err == nil {
		t.Error("a failed compile left a file")
	}
}

func TestExec(t *testing.T) {
	d := newDesk(t, map[string]string{
		"errno.json": denying("ERRNO", "mkdir", "mkdirat"), "kill.json": denying("KILL_PROCESS", "mkdir", "mkdirat"),
		"noexec.json": denying("ERRNO", "execve"), "garbage": "\x00\x01", "bare": "exit $1", "orphan": "#!/no/such/shell",
		"only-exec.json": `{"defaultAction":"SCMP_ACT_ERRNO","syscalls":[{"action":"SCMP_ACT_ALLOW","names":["execve"]}]}`,
	})
	d.expect(1, "mkdir", "exec errno.json -- mkdir made")
	d.expect(159, "SIGSYS", "exec kill.json -- mkdir made")
	if _, err := os.Stat(filepath.Join(d.dir, "made")); err == nil {
		t.Error("a denied call took place")
	}
	d.expect(7, "", "exec errno.json -- sh -c", "exit 7")
	d.expect(128+15, "", "exec errno.json -- sh -c", "kill $$")
	d.expect(0, "NoNewPrivs:\t1\nSeccomp:\t2", "exec errno.json -- cat /proc/self/status")
	d.expect(0, "SigBlk:\t0000000000000000", "exec errno.json -- cat /proc/self/status")
	d.expect(127, "not found", "exec errno.json -- no-such-command")
	d.expect(126, "exec format error", "exec only-exec.json -- ./garbage")
	d.expect(9, "", "exec errno.json -- ./bare 9")
	d.expect(127, "interpreter", "exec errno.json -- ./orphan")
	d.expect(126, "execve", "exec noexec.json -- true")

	limited := exec.Command("sh", "-c", `ulimit -Sn 100; exec "$0" seccomp exec errno.json -- sh -c "ulimit -Sn"`, testenv.Ringtoll(t))
	limited.Dir = d.dir
	if got := testenv.Run(t, limited); got.Stdout != "100\n" {
		t.Errorf("the limit on open files changed: %+v", got)
	}
}

func TestExecForwardsSignals(t *testing.T) {
	d := newDesk(t, map[string]string{"p.json": denying("ERRNO", "mount")})
	cmd := d.command("seccomp", "exec", "p.json", "--", "sh", "-c", "echo ready; exec sleep 60")
	out, _ := cmd.StdoutPipe()
	testenv.Start(t, cmd)
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Process.Signal(syscall.SIGTERM)
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 128+15 {
		t.Errorf("got %v", cmd.ProcessState)
	}
}

func TestFromRecordingToExec(t *testing.T) {
	busybox := testenv.Program(t, "busybox", "busybox-static")
	d := newDesk(t, nil)
	for name, applet := range map[string]string{"echo.profile": "echo", "mkdir.profile": "mkdir"} {
		if result := testenv.Run(t, testenv.AsUser(d.command("profile", "-o", name, "--", busybox, applet, "first"))); result.Status != 0 {
			t.Fatalf("%+v", result)
		}
	}
	d.write("echo.json", d.expect(0, "recorded:", "gen echo.profile").Stdout)
	d.expect(0, "0 errors, 0 warnings", "lint --profile echo.profile echo.json")
	d.expect(1, "would be denied with ERRNO(ENOSYS): 1 call recorded", "lint --profile mkdir.profile echo.json")
	d.expect(0, "nothing worth changing", "cost --profile echo.profile echo.json")
	d.expect(0, "second", "exec echo.json --", busybox, "echo", "second")
	d.expect(1, "not implemented", "exec echo.json --", busybox, "mkdir", "second")
	d.expect(0, "", "gen echo.profile mkdir.profile -o both.json")
	d.expect(0, "", "exec both.json --", busybox, "mkdir", "second")
	d.expect(1, "echo.json is strictly tighter", "verify both.json echo.json")
}
