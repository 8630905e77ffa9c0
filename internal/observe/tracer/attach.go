package tracer

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

// rescanEvery is how often a cgroup is searched for processes that were moved into it.
const rescanEvery = 250 * time.Millisecond

func (t *Tracer) attach() error {
	t.report.PID = t.target.PID
	tids, err := t.seizeAll()
	if err != nil {
		return err
	}
	if len(tids) == 0 && t.target.PID != 0 {
		return fmt.Errorf("process %d ended before ringtoll could attach", t.target.PID)
	}
	if len(tids) == 0 && t.report.Incomplete {
		return errors.New(t.report.Warnings[0])
	}
	t.startSamplers(tids)
	t.started = time.Now()
	t.interrupt(tids)
	return nil
}

// seizeAll takes every task of the target that is not traced yet. A task that is made meanwhile
// either has a seized parent, and so is traced from birth, or is found by the next pass.
func (t *Tracer) seizeAll() (seized []int, err error) {
	tried := map[int]bool{}
	for found := true; found; {
		found = false
		pids, err := t.target.Processes()
		if err != nil {
			return seized, err
		}
		for _, pid := range pids {
			tids, _ := proc.Live.Process(pid).TIDs() // none once it has gone
			for _, tid := range tids {
				if tried[tid] || t.tasks[tid] != nil {
					continue
				}
				tried[tid] = true
				ok, err := t.seizeTask(pid, tid)
				switch {
				case ok:
					seized, found = append(seized, tid), true
				case err != nil && slices.Contains(t.target.PIDs(), pid):
					return nil, err
				case err != nil:
					t.miss("%v", err)
				}
			}
		}
	}
	return seized, nil
}

// seizeTask returns neither true nor an error for a task that needs no seizing.
func (t *Tracer) seizeTask(pid, tid int) (bool, error) {
	err := seize(tid)
	if err == nil {
		return true, nil
	}
	status, present := readStatus(tid)
	switch {
	case !present || status.Dead || status.Tracer == t.thread:
		return false, nil
	case status.Tracer != 0:
		return false, fmt.Errorf("process %d is already traced by %d, and ptrace allows one tracer; --backend ebpf can run beside it", pid, status.Tracer)
	case errors.Is(err, unix.EPERM):
		return false, fmt.Errorf("no permission to trace process %d: %s", pid, wayToPermission())
	}
	return false, fmt.Errorf("tracing process %d: %w", pid, err)
}

func wayToPermission() string {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	if level := strings.TrimSpace(string(scope)); level != "" && level != "0" {
		return "kernel.yama.ptrace_scope is " + level + "; run as root, or let ringtoll launch the command"
	}
	return "run as its owner, as root or with CAP_SYS_PTRACE"
}

// interrupt stops seized tasks, which until now have run on, so that their calls can be traced.
func (t *Tracer) interrupt(tids []int) {
	for _, tid := range tids {
		t.adopt(tid, true)
	}
	for _, tid := range tids {
		resume(unix.PTRACE_INTERRUPT, tid, 0)
	}
}

func (t *Tracer) askForRescans() {
	ticker := time.NewTicker(rescanEvery)
	defer ticker.Stop()
	for {
		select {
		case <-t.finished:
			return
		case <-ticker.C:
			t.rescan.Store(true)
			t.wakeUntil(func() bool { return !t.rescan.Load() })
		}
	}
}

func (t *Tracer) admitNewcomers() {
	tids, _ := t.seizeAll() // a cgroup that was removed has none
	if len(tids) > 0 {
		t.miss("processes joined the cgroup from outside, and ptrace missed up to %v of each", rescanEvery)
		t.interrupt(tids)
	}
}
