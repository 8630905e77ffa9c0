package tracer

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/observe/target"
)

// launch starts the command and seizes it before its first instruction.
//
// Go can only start a child with PTRACE_TRACEME, under which a stopped task cannot stay stopped
// and still hear SIGCONT. So the child is parked by SIGSTOP, seized and continued, unseen by itself.
func (t *Tracer) launch() error {
	pid := t.parked
	if pid == 0 {
		parked := make(chan error)
		// The parent is a thread that lives on: the end of this one would send the command its
		// parent-death signal.
		go func() {
			var err error
			pid, err = startParked(t.target.Command)
			parked <- err
		}()
		if err := <-parked; err != nil {
			return err
		}
	}
	if err := seizeParked(pid); err != nil {
		// The command has not run yet, and must not run unobserved.
		_ = unix.Kill(pid, unix.SIGKILL)
		return fmt.Errorf("tracing %s: %w", t.target.Name, err)
	}

	t.report.PID = pid
	t.deferStops()
	t.startSamplers([]int{pid})
	t.started = time.Now()
	task := t.adopt(pid, true)
	task.attached = true
	number, _ := abi.Number(abi.Native, "execve")
	task.call = Call{Syscall: t.syscall(abi.Native, number), Launch: true}
	t.beginCall(task)
	task.call.Returned, task.call.EndNS = true, task.call.StartNS
	t.endCall(task)
	t.warnOfLostPrivileges(task)
	resume(unix.PTRACE_SYSCALL, pid, 0)
	return nil
}

func startParked(command []string) (int, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pid, err := target.Launch(command, &syscall.SysProcAttr{Ptrace: true})
	if errors.Is(err, unix.EPERM) {
		return 0, errors.New("ptrace is not permitted here: ringtoll is itself being traced, " +
			"or kernel.yama.ptrace_scope or a seccomp profile forbids it")
	}
	if err != nil {
		return 0, err
	}
	if _, err := awaitStop(pid, 0); err != nil {
		return 0, err
	}
	return pid, Park(pid)
}

// Park leaves a command stopped, for Escort. The calling thread has launched it under ptrace, and
// it has not run yet.
func Park(pid int) error { return request(unix.PTRACE_DETACH, pid, 0, uintptr(unix.SIGSTOP)) }

// seizeParked returns with the task in the stop for a SIGCONT, which the caller discards.
func seizeParked(pid int) error {
	if _, err := awaitStop(pid, unix.WUNTRACED); err != nil {
		return err
	}
	if err := seize(pid); err != nil {
		return err
	}
	if _, err := awaitStop(pid, unix.WALL); err != nil {
		return err
	}
	// Other signals wait until the command runs, and this one must not be left pending.
	var mask uint64
	onlyContinue := ^signalBit(unix.SIGCONT)
	err := errors.Join(requestWith(unix.PTRACE_GETSIGMASK, pid, 8, &mask),
		requestWith(unix.PTRACE_SETSIGMASK, pid, 8, &onlyContinue), unix.Kill(pid, unix.SIGCONT))
	for err == nil {
		resume(unix.PTRACE_SYSCALL, pid, 0)
		var status unix.WaitStatus
		if status, err = awaitStop(pid, unix.WALL); err == nil && status.StopSignal() == unix.SIGCONT {
			return requestWith(unix.PTRACE_SETSIGMASK, pid, 8, &mask)
		}
	}
	return err
}

func awaitStop(pid, options int) (unix.WaitStatus, error) {
	for {
		_, status, err := waitBlocking(pid, options)
		if err == nil && !status.Stopped() {
			return 0, errors.New("the command was killed as it started")
		}
		if !errors.Is(err, unix.EINTR) {
			return status, err
		}
	}
}
