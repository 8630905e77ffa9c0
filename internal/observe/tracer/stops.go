package tracer

import (
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/observe/target"
)

// A Signal is one delivery. Code is its si_code, and Info the start of its siginfo, where that is known.
type Signal struct {
	Number, Code int
	TimeNS       int64
	Info         []byte
}

// handle deals with one report of wait4, and lets the task go on.
func (t *Tracer) handle(stop *stop) {
	tid, status := stop.tid, stop.status
	task := t.tasks[tid]
	if !status.Stopped() {
		t.reaped(tid, task, status)
		return
	}
	event, signal := int(status>>16), status.StopSignal()
	if event == unix.PTRACE_EVENT_EXEC {
		task = t.survivorOfExec(tid)
	}
	if task == nil {
		// A new task can stop before its parent says that it made one, or the parent can be killed first.
		task = t.adopt(tid, false)
	}

	task.listening = false
	switch {
	case signal == syscallStop:
		t.atSyscall(task)
	case event == 0:
		t.atSignal(task, signal)
		resume(unix.PTRACE_SYSCALL, tid, signal)
		return
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
		// The process is stopped by job control, and stays so until SIGCONT.
		t.atFirstStop(task, false)
		t.endCall(task)
		task.listening = true
		resume(unix.PTRACE_LISTEN, tid, 0)
		t.followIntoStop(task)
		return
	case event == unix.PTRACE_EVENT_STOP:
		t.atFirstStop(task, true)
	case event == unix.PTRACE_EVENT_EXEC:
		t.atExec(task)
	case event == unix.PTRACE_EVENT_EXIT:
		t.endCall(task)
		task.readStat()
		task.Exited = true
		if status, err := unix.PtraceGetEventMsg(tid); err == nil {
			task.Status = syscall.WaitStatus(status)
		}
		if space := task.process.space; space != nil && task.TID == task.PID {
			space.Exiting()
		}
	default:
		child, _ := unix.PtraceGetEventMsg(tid) // 0 if the task was killed meanwhile
		task.call.forked, stop.child = true, int(child)
	}
	if t.stop.Load() && task.phase != inside && !task.Exited {
		task.released = true
		resume(unix.PTRACE_CONT, tid, 0)
		return
	}
	resume(unix.PTRACE_SYSCALL, tid, 0)
}

// atFirstStop repairs what the attach did to the call that a task was asleep in.
func (t *Tracer) atFirstStop(task *Task, byAttach bool) {
	if task.attached {
		return
	}
	task.attached = true
	var regs registers
	var info syscallInfo
	if regs.read(task.TID) != nil || info.read(task.TID) != nil {
		return
	}
	task.resumed = regs.interruptedCall()
	if byAttach && t.syscall(conventionOf(info.arch, task.resumed), task.resumed).role == waits {
		regs.undoEINTR(task.TID)
	}
}

func (t *Tracer) atSignal(task *Task, signal unix.Signal) {
	if status, _ := readStatus(task.TID); ignores(status, signal) {
		t.hideInterruption(task)
		return
	}
	task.call.InterruptedBy = int(signal)
	t.endCall(task)
	t.deliver(task, signal, signalInfo(task.TID))
}

func (t *Tracer) deliver(task *Task, signal unix.Signal, info []byte) {
	task.process.lastSignal = signal
	if t.hooks.Signal != nil {
		t.hooks.Signal(task, Signal{int(signal), abi.SignalCode(info), t.now(), info})
	}
}

// survivorOfExec returns the task that called exec, which now has the id of its process.
func (t *Tracer) survivorOfExec(pid int) *Task {
	former, err := unix.PtraceGetEventMsg(pid)
	task := t.tasks[int(former)]
	if err != nil || task == nil || task.TID == pid {
		return t.tasks[pid]
	}
	// No wait4 ever reports the end of the first thread.
	if first := t.tasks[pid]; first != nil {
		first.Exited = true
		t.end(first)
	}
	delete(t.tasks, task.TID)
	task.TID, t.tasks[pid] = pid, task
	return task
}

func (t *Tracer) atExec(task *Task) {
	clear(task.process.descriptors)
	if t.resolver != nil {
		task.process.space = t.resolver.NewSpace(task.PID)
		task.readMappings()
	}
	task.readStat()
	t.warnOfLostPrivileges(task)
	if t.hooks.Mapped != nil {
		t.hooks.Mapped(task)
	}
}

func (t *Tracer) warnOfLostPrivileges(task *Task) {
	if unix.Geteuid() == 0 {
		return
	}
	var file unix.Stat_t
	program := proc.Live.Task(task.TID).Path("exe")
	if unix.Stat(program, &file) == nil && file.Mode&(unix.S_ISUID|unix.S_ISGID) != 0 {
		t.warn("%s is set-user-ID or set-group-ID, and under ptrace runs without those privileges; run ringtoll as root", task.Name)
	} else if _, err := unix.Getxattr(program, "security.capability", nil); err == nil {
		t.warn("%s has file capabilities, and under ptrace runs without those privileges; run ringtoll as root", task.Name)
	}
}

func (t *Tracer) reaped(tid int, task *Task, status unix.WaitStatus) {
	if task != nil {
		task.Exited, task.Status = true, syscall.WaitStatus(status)
		// The SIGSYS of a seccomp filter that kills passes no tracer. SIGKILL is never delivered.
		if status.Signal() == unix.SIGSYS && task.process.threads == 1 && task.process.lastSignal != unix.SIGSYS {
			t.endCall(task)
			t.deliver(task, status.Signal(), nil)
		}
		t.end(task)
	}
	t.noteExitStatus(tid, status)
}

func (t *Tracer) noteExitStatus(tid int, status unix.WaitStatus) {
	if t.target.Launched() && tid == t.report.PID && t.report.ExitStatus == nil {
		t.report.ExitStatus = new(target.Status(syscall.WaitStatus(status)))
		t.markDone()
	}
}
