package ptrace

import (
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/observe/tracer"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/record/tally"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

const (
	longestPath = 4096
	// mostRows bounds a thread's table against a program that tries every syscall number.
	mostRows = 2048
)

type thread struct {
	syscalls []profile.Syscall
	rows     map[*tracer.Syscall]int
	signals  []profile.Signal
	faults   profile.Faults
	cgroup   string

	// call is the one under way, or the last. lastRead is where the last read left how many bytes.
	call     tally.Call
	lastRead [2]uint64
}

// otherSyscalls is the key of the row for all the calls that found no room.
var otherSyscalls = &tracer.Syscall{ABI: abi.Native, Name: profile.OtherSyscalls}

func (t *thread) rowOf(syscall *tracer.Syscall) *profile.Syscall {
	i, known := t.rows[syscall]
	if known {
		return &t.syscalls[i]
	}
	if len(t.rows) >= mostRows && strings.HasPrefix(syscall.Name, "syscall_") {
		return t.rowOf(otherSyscalls)
	}
	row := profile.Syscall{Name: syscall.Name}
	if syscall.ABI != abi.Native {
		row.ABI = syscall.ABI.String()
	}
	t.rows[syscall], t.syscalls = len(t.syscalls), append(t.syscalls, row)
	return &t.syscalls[len(t.syscalls)-1]
}

func (s *session) begin(task *tracer.Task) {
	t := &thread{syscalls: []profile.Syscall{}, signals: []profile.Signal{}, rows: map[*tracer.Syscall]int{}}
	t.call.Nr, t.cgroup = -1, proc.Live.Task(task.TID).CgroupPath()
	task.Data, s.live[task] = t, t
}

func (s *session) end(task *tracer.Task) {
	t := task.Data.(*thread)
	if !task.Exited {
		return // the tracing has stopped, and the thread is listed as live
	}
	s.ended.Ended(s.row(task, t))
	delete(s.live, task)
}

// row shares its lists with the thread.
func (s *session) row(task *tracer.Task, t *thread) profile.Thread {
	s.readFaults(task, t)
	return profile.Thread{
		PID: task.PID, TID: task.TID, Name: task.Name, Cgroup: t.cgroup,
		Counts: profile.Counts{Syscalls: t.syscalls, Signals: t.signals, Faults: &t.faults},
	}
}

func (s *session) readFaults(task *tracer.Task, t *thread) {
	now := task.Faults()
	s.running.Faults += now.Minor + now.Major - t.faults.Minor - t.faults.Major
	t.faults = now
}

func event(task *tracer.Task, timeNS int64, trace stacks.Trace) tally.Event {
	return tally.Event{PID: task.PID, TID: task.TID, Thread: task.Name, TimeNS: timeNS, Trace: trace, Weight: 1}
}

func (s *session) shapeOf(syscall *tracer.Syscall) *abi.Operands {
	if syscall.Data == nil {
		syscall.Data = new(abi.OperandsOf(syscall.Name))
		s.usesRing = s.usesRing || strings.HasPrefix(syscall.Name, "io_uring_")
	}
	return syscall.Data.(*abi.Operands)
}

func (s *session) enter(task *tracer.Task, c *tracer.Call) {
	t, shape := task.Data.(*thread), s.shapeOf(c.Syscall)
	t.rowOf(c.Syscall).Count++
	s.running.Syscalls++

	t.call = tally.Call{
		Event: event(task, 0, task.Stack()), ABI: c.ABI, Nr: c.Nr, Args: c.Args,
		Repeated:  c.Nr == t.call.Nr && c.Args[0] == t.call.Args[0],
		Forwarded: shape.Writes && c.Args[2] > 0 && t.lastRead == [2]uint64{c.Args[1], c.Args[2]},
	}
	if shape.FD >= 0 {
		t.call.Object, _ = task.Descriptor(int(int32(c.Args[shape.FD])))
	}
	if c.Launch {
		t.call.Path = s.target.Command[0]
	} else if shape.Path >= 0 && c.Args[shape.Path] != 0 {
		var readable bool
		if t.call.Path, readable = tracer.Memory(task.TID).String(c.Args[shape.Path], longestPath); !readable {
			t.call.Path = profile.UnreadablePath
		}
	}
	if shape.Pointed >= 0 && c.Args[shape.Pointed] != 0 {
		_, _ = task.ReadAt(t.call.Pointed[:], int64(c.Args[shape.Pointed])) // what is unreadable stays zero
	}
}

func (s *session) exit(task *tracer.Task, c *tracer.Call) {
	t, shape := task.Data.(*thread), s.shapeOf(c.Syscall)
	row := t.rowOf(c.Syscall)
	if !c.Returned || c.Inherited {
		row.Unfinished++
	}
	switch errno := c.Errno(); {
	case errno != 0:
		if row.Errnos == nil {
			row.Errnos = map[string]int64{}
		}
		row.Errors++
		row.Errnos[abi.ErrnoName(errno)]++
	case abi.IsRestart(c.Ret):
		row.Restarts++
	case shape.Reads:
		row.Bytes += c.Ret
		t.lastRead = [2]uint64{c.Args[1], uint64(c.Ret)}
	case shape.Writes:
		row.Bytes += c.Ret
	}
	t.call.TimeNS, t.call.Ret, t.call.Unfinished, t.call.InterruptedBy = c.StartNS, c.Ret, !c.Returned, c.InterruptedBy
	s.sites.AddCall(&t.call)
}

func (s *session) signal(task *tracer.Task, signal tracer.Signal) {
	t, name := task.Data.(*thread), abi.SignalName(signal.Number)
	i := slices.IndexFunc(t.signals, func(row profile.Signal) bool { return row.Name == name })
	if i < 0 {
		i, t.signals = len(t.signals), append(t.signals, profile.Signal{Name: name})
	}
	t.signals[i].Count++
	s.running.Signals++
	s.sites.AddSignal(&tally.Signal{Event: event(task, signal.TimeNS, task.Stack()), Number: signal.Number, Code: signal.Code})
}

func (s *session) fault(task *tracer.Task, f *tracer.Fault) {
	fault := tally.Fault{Event: event(task, f.TimeNS, f.Trace), Address: f.Address, Major: f.Major}
	fault.Weight = max(f.Lost, 1)
	s.sites.AddFault(&fault)
}
