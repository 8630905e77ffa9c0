package why

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func command(t *testing.T, pid int, more ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(testenv.Ringtoll(t), append([]string{"why", "--time-limit", "1m", "-p", strconv.Itoa(pid)}, more...)...)
}

func TestJSON(t *testing.T) {
	t.Parallel()
	pid := stage(t, "nap")
	await(t, pid, "* is sleeping: *")
	result := testenv.Run(t, command(t, pid, "--format", "json"))
	var got struct {
		Summary   string
		Deadlocks json.RawMessage
		Threads   []struct {
			TID   int
			State string
		}
	}
	if err := json.Unmarshal([]byte(result.Stdout), &got); err != nil || result.Status != 0 {
		t.Fatalf("%v: %+v", err, result)
	}
	if got.Summary == "" || string(got.Deadlocks) != "[]" || fmt.Sprint(got.Threads) != fmt.Sprintf("[{%d sleeping}]", pid) {
		t.Error(result.Stdout)
	}
}

func TestNamesStayText(t *testing.T) {
	t.Parallel()
	got := text(await(t, stage(t, "hostile_name"), "a) \x1b[2J\nb (pid #) is sleeping*"))
	if strings.Contains(got, "\x1b") || strings.Contains(got, "\nb") {
		t.Errorf("%q", got)
	}
}

func TestThreadGivenAsPID(t *testing.T) {
	t.Parallel()
	pid := stage(t, "mutex")
	tid := threadNamed(t, await(t, pid, "* held by thread # (holder)*"), "holder").TID
	expectText(t, testenv.Run(t, command(t, tid)).Stdout,
		fmt.Sprintf("stage (pid %d) is stuck", pid), fmt.Sprintf("%d is a thread of pid %d", tid, pid))
}

func TestBadArguments(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"":                  "ringtoll why -p PID",
		"123":               "ringtoll why -p PID",
		"-p 0":              "0 is not a pid",
		"-p 99999999":       "no process has pid 99999999",
		"-p 99999999999":    "no process has pid 99999999999",
		"-p no-such-name-1": "no process is named",
	} {
		result := testenv.Run(t, exec.Command(testenv.Ringtoll(t), strings.Fields("why "+args)...))
		if result.Status != 125 || !strings.Contains(result.Stderr, want) {
			t.Errorf("why %s: %+v", args, result)
		}
	}
}

func TestProcessThatVanishes(t *testing.T) {
	t.Parallel()
	cmd := testenv.Start(t, scene(t, "nap"))
	q := newInquiry(proc.Live, Options{TimeLimit: testenv.Patience})
	defer q.close()
	if err := q.firstLook(cmd.Process.Pid); err != nil {
		t.Fatal(err)
	}
	signal(t, cmd.Process.Pid, syscall.SIGKILL)
	_ = cmd.Wait() // reports the signal
	if _, err := q.secondLook(); err == nil || !strings.Contains(err.Error(), "exited while ringtoll was looking") {
		t.Error(err)
	}
}

func TestTimeLimitIsOwnedUpTo(t *testing.T) {
	t.Parallel()
	pid := stage(t, "tcp_chain")
	await(t, pid, "* "+lockChain)
	for range fewestProcesses {
		stage(t, "nap")
	}
	report, err := Explain(pid, Options{TimeLimit: 1})
	if err != nil {
		t.Fatal(err)
	}
	expectText(t, text(report), "waits for data on TCP", "Time ran out, so not every process was searched")
}

func TestAsAnOrdinaryUser(t *testing.T) {
	t.Run("own process", func(t *testing.T) {
		t.Parallel()
		pid := testenv.Start(t, testenv.AsUser(scene(t, "tcp_chain"))).Process.Pid
		await(t, pid, "* "+lockChain)
		expectText(t, testenv.Run(t, testenv.AsUser(command(t, pid))).Stdout, lockChain, "stage.c:#")
	})
	t.Run("own process in another network namespace", func(t *testing.T) {
		t.Parallel()
		testenv.Root(t)
		cmd := scene(t, "isolated")
		cmd.Env = append(os.Environ(), "BECOME=65534")
		pid := testenv.Start(t, cmd).Process.Pid
		await(t, pid, "* "+lockChain)
		expectText(t, testenv.Run(t, testenv.AsUser(command(t, pid))).Stdout, loopback+" "+lockChain)
	})
	t.Run("another's process", func(t *testing.T) {
		t.Parallel()
		testenv.Root(t)
		pid := stage(t, "flocked")
		await(t, pid, "* held by pid # (holder), "+napping)
		expectText(t, testenv.Run(t, testenv.AsUser(command(t, pid))).Stdout,
			"waits for a lock on inode # of device *, held by pid # (holder)", "sudo would show them")
	})
	t.Run("hidepid", func(t *testing.T) {
		t.Parallel()
		testenv.Root(t)
		script := `mount -t proc -o hidepid=2 proc /proc && exec "$0" --reuid 65534 --regid 65534 --clear-groups "$@"`
		cmd := exec.Command("sh", append([]string{"-c", script, testenv.Program(t, "setpriv", "util-linux")}, command(t, stage(t, "nap")).Args...)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		if result := testenv.Run(t, cmd); result.Status != 125 || !strings.Contains(result.Stderr, "hides pid") {
			t.Errorf("%+v", result)
		}
	})
}
