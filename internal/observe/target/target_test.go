package target

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

// startNamed starts a process that lives until the test ends, under a name that no other has.
func startNamed(t *testing.T, name string) int {
	script := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(script, []byte("#!/bin/sh\necho\nread line\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(script)
	stdin, _ := cmd.StdinPipe()
	t.Cleanup(func() { stdin.Close() })
	stdout, _ := cmd.StdoutPipe()
	testenv.Start(t, cmd)
	if _, err := stdout.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	return cmd.Process.Pid
}

func TestProcessByPIDOrName(t *testing.T) {
	short, long := fmt.Sprint("rt", os.Getpid()), fmt.Sprint("rt", os.Getpid(), "-longer-than-comm")
	first, second := startNamed(t, short), startNamed(t, long)
	for word, want := range map[string]int{short: first, long: second, strconv.Itoa(first): first} {
		if got, err := Process(word); err != nil || got.PID != want {
			t.Errorf("%s: got %+v, %v; want pid %d", word, got, err, want)
		}
	}
	_, err := Process(short + "x")
	refused(t, err, "did you mean "+short)
	_, err = Process(long + "x")
	refused(t, err, "no process is named")

	startNamed(t, short)
	_, err = Process(short)
	refused(t, err, "2 processes are named")
}

func TestProcessThatCannotBeObserved(t *testing.T) {
	zombie := testenv.Start(t, exec.Command("/bin/sh", "-c", ":")).Process.Pid
	testenv.Eventually(t, "the child is a zombie", func() bool { _, err := byPID(zombie); return err != nil })
	threads, _ := proc.Live.Process(os.Getpid()).TIDs()
	thread := slices.Max(slices.DeleteFunc(threads, func(tid int) bool { return tid == os.Getpid() }))
	for word, want := range map[string]string{
		strconv.Itoa(zombie):      "is a zombie",
		strconv.Itoa(thread):      fmt.Sprint("use -p ", os.Getpid()),
		strconv.Itoa(os.Getpid()): "ringtoll itself",
		"4194305":                 "no process has pid",
		"4294967297":              "no process has pid",
		"99999999999999999999":    "not a pid",
		"0":                       "not a pid",
		"-1":                      "not a pid",
		"12,13":                   "one process",
		"":                        "needs a pid",
	} {
		_, err := Process(word)
		refused(t, err, want)
	}
	if name, _ := os.ReadFile("/proc/2/comm"); string(name) == "kthreadd\n" {
		_, err := Process("2")
		refused(t, err, "kernel thread")
	}
}

func TestFindUnit(t *testing.T) {
	mount := t.TempDir()
	for _, dir := range []string{
		"system.slice/web.service", "system.slice/_cpu.service", "system.slice/box.scope/system.slice/web.service",
		"user.slice/user@1.service/sync.service", "user.slice/user@1.service/bus.service", "user.slice/user@2.service/bus.service",
	} {
		if err := os.MkdirAll(filepath.Join(mount, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{
		"web": "system.slice/web.service", "cpu.service": "system.slice/_cpu.service",
		"box.scope": "system.slice/box.scope", "sync": "user.slice/user@1.service/sync.service",
	} {
		if got, err := findUnit(mount, name); err != nil || got != filepath.Join(mount, want) {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
	_, err := findUnit(mount, "bus")
	refused(t, err, "several units")
	_, err = findUnit(mount, "wbe")
	refused(t, err, "web.service")
}

func TestCgroupRefusals(t *testing.T) {
	mount, err := cgroupMount()
	if err != nil {
		t.Skip(err)
	}
	_, err = Cgroup("/no/such/cgroup")
	refused(t, err, "no cgroup")
	_, err = Cgroup(t.TempDir())
	refused(t, err, "not a cgroup v2 directory")
	if _, err := os.Stat(filepath.Join(mount, "cgroup.type")); err != nil {
		for _, root := range []string{"/", mount, mount + "/.", "0::/"} {
			_, err = Cgroup(root)
			refused(t, err, "whole host")
		}
	}
}

func TestLaunch(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	for name, c := range map[string]struct {
		text string
		mode os.FileMode
		want int
	}{
		"script":         {"#!/bin/sh\nexit $1\n", 0o755, 7},
		"bare-script":    {"exit $1\n", 0o755, 7},
		"killed":         {"#!/bin/sh\nkill -9 $$\n", 0o755, 137},
		"not-executable": {"#!/bin/sh\n", 0o644, 126},
		"garbage":        {"\x7fELF\x00\x00", 0o755, 126},
		"no-interpreter": {"#!/no/such/shell\n", 0o755, 127},
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(c.text), c.mode); err != nil {
			t.Fatal(err)
		}
		for _, program := range []string{name, filepath.Join(dir, name)} {
			if got := launchedStatus(t, program, "7"); got != c.want {
				t.Errorf("%s: status %d, want %d", program, got, c.want)
			}
		}
	}
}

func launchedStatus(t *testing.T, command ...string) int {
	pid, err := Launch(command, nil)
	if refusal, ok := errors.AsType[launchError](err); ok {
		return refusal.ExitStatus()
	}
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(pid, &status, 0, nil); err != nil {
		t.Fatal(err)
	}
	return Status(status)
}
