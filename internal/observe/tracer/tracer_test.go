package tracer

import (
	"bufio"
	"io"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

// What the hooks see is tested through the backend, in record/profiler/suite_test.

func TestMain(m *testing.M) { testenv.Main(m) }

// startVictim returns a running fixture, and a function that ends it and returns its verdict.
func startVictim(t *testing.T) (target.Target, func() string) {
	cmd := exec.Command(testenv.C(t, "testdata/victim.c"))
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	testenv.Start(t, cmd)
	lines := bufio.NewReader(stdout)
	if _, err := lines.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return target.Target{PID: cmd.Process.Pid}, func() string {
		stdin.Close()
		verdict, _ := io.ReadAll(lines)
		return string(verdict)
	}
}

func TestHundredAttachesLoseNoSignal(t *testing.T) {
	victim, finish := startVictim(t)
	send := func() {
		for range 5 {
			if err := syscall.Kill(victim.PID, 40); err != nil {
				t.Fatal(err)
			}
		}
	}
	var open int
	for range 100 {
		tracer, err := Start(victim, nil, Hooks{
			Begin: func(*Task) { open++ }, End: func(*Task) { open-- },
			Enter: func(*Task, *Call) { open++ }, Exit: func(*Task, *Call) { open-- },
		})
		if err != nil {
			t.Fatal(err)
		}
		send()
		stopped := make(chan struct{})
		go func() { tracer.Stop(); close(stopped) }()
		send()
		<-stopped
	}
	if got := finish(); got != "1000 signals\n" {
		t.Errorf("the target says %q", got)
	}
	if open != 0 {
		t.Errorf("hooks that should come in pairs are off by %d", open)
	}
}

func TestSecondTracerIsRefusedAndTheFirstGoesOn(t *testing.T) {
	victim, finish := startVictim(t)
	var exits atomic.Int64
	first, err := Start(victim, nil, Hooks{Enter: func(_ *Task, c *Call) {
		if c.Name == "exit_group" {
			exits.Add(1)
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer first.Stop()
	if _, err := Start(victim, nil, Hooks{}); err == nil || !strings.Contains(err.Error(), "already traced") {
		t.Errorf("second tracer: %v", err)
	}
	finish()
	<-first.Done()
	if exits.Load() != 1 {
		t.Errorf("saw exit_group %d times", exits.Load())
	}
}

func TestTargetThatHasGone(t *testing.T) {
	victim, finish := startVictim(t)
	finish()
	tracer, err := Start(victim, nil, Hooks{})
	if err == nil { // it was still on its way out
		<-tracer.Done()
		tracer.Stop()
	} else if !strings.Contains(err.Error(), "ended before") {
		t.Error(err)
	}
}
