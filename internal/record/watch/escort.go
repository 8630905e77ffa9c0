package watch

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/observe/tracer"
	"golang.org/x/sys/unix"
)

// Breakpoints must lie on a function before it runs, which can be microseconds after it is mapped.
// So a command is held as it starts. If it is a wrapper, or the function is in a library, the
// command is then escorted with ptrace until the function has turned up.

// An escort slows every call, so it gives up after so long. Breakpoints are then laid a moment late.
const longestEscort = 2 * time.Second

// holds reports whether the command can be held. That takes ptrace, under which a program would
// not gain the privileges of its file.
func (s *ebpfSession) holds() bool {
	path, err := target.LookPath(s.target.Command[0])
	if err != nil || rulesThat(s.ledger.rules, namesFunction) == 0 {
		return false
	}
	info, err := os.Stat(path)
	_, noCapabilities := unix.Getxattr(path, "security.capability", nil)
	return os.Geteuid() == 0 || err == nil && info.Mode()&(os.ModeSetuid|os.ModeSetgid) == 0 && noCapabilities != nil
}

func (s *ebpfSession) launch() (int, error) {
	if s.began != 0 {
		return target.Launch(s.target.Command, nil)
	}
	pid, err := target.Launch(s.target.Command, &syscall.SysProcAttr{Ptrace: true})
	if errors.Is(err, unix.EPERM) {
		s.begin()
		return target.Launch(s.target.Command, nil)
	} else if err != nil {
		return 0, err
	}
	for errors.Is(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
	// Only root can trace whatever a wrapper may run without taking privileges from it.
	if s.ledger.wires.lay(pid, nil, atStart) || os.Geteuid() != 0 || target.CheckProc() != nil {
		s.begin()
		_ = unix.PtraceDetach(pid) // this fails only if it was killed, which its status will show
		return pid, nil
	}
	if err := tracer.Park(pid); err != nil {
		return pid, err
	}
	s.escorting.Store(true)
	s.escort, err = tracer.Escort(s.target, pid, tracer.Hooks{
		Begin: func(*tracer.Task) {
			if s.began == 0 {
				s.begin()
			}
		},
		Mapped: func(task *tracer.Task) {
			s.Do(func() {}) // so that the hooks know of an interpreter before it runs
			if s.ledger.wires.lay(task.PID, nil, inTime) {
				task.Release()
			}
		},
	})
	if err == nil {
		go s.endEscort()
	}
	return pid, err
}

func (s *ebpfSession) endEscort() {
	select {
	case <-s.escort.Finished():
	case <-time.After(longestEscort):
	}
	s.escorting.Store(false)
	s.escort.Stop()
}

// mapped lays breakpoints on code that no escort has seen.
func (s *ebpfSession) mapped(thread *follow.Thread) {
	if !s.escorting.Load() && len(s.ledger.wires.wires) > 0 {
		select {
		case s.unarmed <- thread.PID:
		default: // its function may go unseen
		}
	}
}

func (s *ebpfSession) armLate() {
	for {
		select {
		case pid := <-s.unarmed:
			s.ledger.wires.lay(pid, nil, late)
		case <-s.ledger.wires.stopping:
			return
		}
	}
}
