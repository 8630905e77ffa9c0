package tracer

import (
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
)

// A Syscall is one number of one ABI. Each has one address, but for made-up numbers beyond the
// first few thousand.
type Syscall struct {
	ABI  abi.ABI
	Nr   int
	Name string
	// Data is the hooks' own.
	Data any

	role role
}

// A Call is one syscall, from entry to exit. Its times count from Tracer.Started, and include
// what ptrace adds.
type Call struct {
	*Syscall
	Args    [6]uint64
	StartNS int64
	// Launch marks the execve that started the command. It has no arguments, stack or duration.
	Launch bool
	// Inherited marks a call that the task was asleep in when the tracer attached, where that is known.
	Inherited bool

	// The rest is set for Exit.
	EndNS int64
	// Ret is the raw result: an error or an ERESTART code is negative. It is 0 for exit and
	// exit_group, and for rt_sigreturn, whose result is another call's.
	Ret int64
	// Returned is false for a call that outlasted its task or the tracing.
	Returned bool
	// InterruptedBy is the signal that cut the call short, or 0.
	InterruptedBy int

	forked, shortened bool
}

// Errno returns why the call failed, or 0. A restart is no failure.
func (c *Call) Errno() int {
	const maxErrno = 4095
	if c.Ret < 0 && c.Ret >= -maxErrno && !abi.IsRestart(c.Ret) {
		return int(-c.Ret)
	}
	return 0
}

type phase uint8

const (
	outside phase = iota
	inside
	// interrupted is a call that has returned for a signal. Exit waits to see which.
	interrupted
	// resuming is a call that an ignored signal woke. Its next entry is no new call.
	resuming
)

// A role is what the tracer itself has to do about a syscall.
type role uint8

const (
	none role = iota
	exits
	returnsFromSignal
	resumes
	forks
	maps
	remaps
	changesDescriptor
	changesAnyDescriptor
	opens
	writes
	configures
	traces
	// waits marks the calls that fail with EINTR where others restart, and are safe to repeat.
	waits
)

var roles = map[string]role{
	"exit": exits, "exit_group": exits,
	"rt_sigreturn": returnsFromSignal, "sigreturn": returnsFromSignal,
	"restart_syscall": resumes,
	"fork":            forks, "vfork": forks, "clone": forks, "clone3": forks,
	"mmap": maps, "mmap2": maps,
	"mprotect": remaps, "pkey_mprotect": remaps, "mremap": remaps, "shmat": remaps,
	"close": changesDescriptor, "connect": changesDescriptor, "bind": changesDescriptor, "listen": changesDescriptor,
	"dup2": changesAnyDescriptor, "dup3": changesAnyDescriptor, "close_range": changesAnyDescriptor,
	"socketcall": changesAnyDescriptor, "io_uring_enter": changesAnyDescriptor, "unshare": changesAnyDescriptor,
	"open": opens, "openat": opens,
	"write": writes, "writev": writes,
	"prctl": configures, "seccomp": configures,
	"ptrace":     traces,
	"epoll_wait": waits, "epoll_pwait": waits, "epoll_pwait2": waits, "rt_sigtimedwait": waits, "semop": waits, "semtimedop": waits,
}

type syscallID struct {
	abi abi.ABI
	nr  int32
}

// maxSyscalls bounds memory against a program that tries every number.
const maxSyscalls = 4096

func (t *Tracer) syscall(convention abi.ABI, nr int) *Syscall {
	id := syscallID{convention, int32(nr)}
	s := t.syscalls[id]
	if s == nil {
		name := abi.Name(convention, nr)
		s = &Syscall{ABI: convention, Nr: nr, Name: name, role: roles[name]}
		if len(t.syscalls) < maxSyscalls || !strings.HasPrefix(name, "syscall_") {
			t.syscalls[id] = s
		}
	}
	return s
}

func (t *Tracer) atSyscall(task *Task) {
	var info syscallInfo
	switch err := info.read(task.TID); {
	case errors.Is(err, unix.EIO):
		t.miss("the ptrace backend needs Linux 5.3 or later to see syscalls")
	case err != nil: // killed meanwhile
	case info.op == unix.PTRACE_SYSCALL_INFO_ENTRY:
		t.atEntry(task, &info)
	case task.phase == inside:
		t.atExit(task, int64(info.number))
	}
}

func (t *Tracer) atEntry(task *Task, info *syscallInfo) {
	if task.phase == resuming {
		task.shortenTimeout()
		task.phase, task.call.Returned = inside, false
		return
	}
	t.endCall(task)
	nr := int(int32(info.number))
	task.call = Call{Syscall: t.syscall(conventionOf(info.arch, nr), nr), Args: info.args}
	c := &task.call
	if c.ABI == abi.I386 || c.ABI == abi.ARM {
		for i, arg := range c.Args {
			c.Args[i] = uint64(uint32(arg))
		}
	}
	if task.resumed >= 0 && (c.role == resumes || c.Nr == task.resumed) {
		c.Syscall, c.Inherited = t.syscall(c.ABI, task.resumed), true
	}
	task.attached, task.resumed = true, -1
	t.beginCall(task)
	if c.role == exits {
		c.Returned, c.EndNS = true, c.StartNS
		t.endCall(task)
	}
}

func (t *Tracer) beginCall(task *Task) {
	task.phase = inside
	if t.hooks.Enter != nil {
		t.hooks.Enter(task, &task.call)
	}
	if !task.call.Launch {
		task.call.StartNS = t.now()
	}
}

func (t *Tracer) atExit(task *Task, ret int64) {
	c := &task.call
	task.restoreTimeout()
	if c.role == returnsFromSignal {
		ret = 0
	}
	c.Ret, c.Returned, c.EndNS = ret, true, t.now()
	if abi.IsRestart(ret) || ret == -int64(unix.EINTR) {
		task.phase = interrupted
		return
	}
	if c.role != none {
		t.noteEffects(task, c)
	}
	t.endCall(task)
}

// endCall reports the call that the task is in, if any, as it stands.
func (t *Tracer) endCall(task *Task) {
	if task.phase == outside {
		return
	}
	if c := &task.call; !c.Returned {
		c.Ret, c.EndNS = 0, t.now()
	}
	if t.hooks.Exit != nil {
		t.hooks.Exit(task, &task.call)
	}
	task.phase = outside
}

// hideInterruption joins the two halves of a call that only ptrace let an ignored signal cut.
func (t *Tracer) hideInterruption(task *Task) {
	if task.phase != interrupted {
		return
	}
	var regs registers
	if abi.IsRestart(task.call.Ret) || task.call.canResume() && regs.read(task.TID) == nil && regs.undoEINTR(task.TID) {
		task.phase = resuming
	} else {
		t.endCall(task)
	}
}

// noteEffects keeps what the tracer knows of a task in step with a call that has returned.
func (t *Tracer) noteEffects(task *Task, c *Call) {
	p := task.process
	switch failed := c.Errno() != 0; {
	case c.role == changesDescriptor:
		delete(p.descriptors, int(int32(c.Args[0])))
	case c.role == changesAnyDescriptor:
		clear(p.descriptors)
	case c.role == traces && c.Errno() == int(unix.EPERM):
		t.warn("%s could not use ptrace, which allows one tracer: debuggers and LeakSanitizer need --backend ebpf", task.Name)
	case failed:
	case c.role == forks && !c.forked:
		t.miss("%s made a task with CLONE_UNTRACED, which ptrace cannot follow", task.Name)
	case c.role == maps && c.Args[2]&unix.PROT_EXEC != 0:
		if p.space != nil {
			task.mapped(c)
		}
		if t.hooks.Mapped != nil && c.Args[3]&unix.MAP_ANONYMOUS == 0 {
			t.hooks.Mapped(task)
		}
	case c.role == maps || c.role == remaps:
		p.remapped = true
	case c.role == opens:
		t.noteOpen(task, c)
	case c.role == writes && task.renaming != nil:
		task.renaming.readStat()
		task.renaming = nil
	case c.role == configures:
		t.noteConfiguration(task, c)
	}
}

// noteOpen looks out for pthread_setname_np, which writes to a thread's comm file.
func (t *Tracer) noteOpen(task *Task, c *Call) {
	delete(task.process.descriptors, int(c.Ret))
	flags := c.Args[2]
	if c.Name == "open" {
		flags = c.Args[1]
	}
	if flags&unix.O_ACCMODE == unix.O_RDONLY {
		return
	}
	file, _ := task.Descriptor(int(c.Ret))
	if dir, ok := strings.CutSuffix(file.Name, "/comm"); ok && strings.HasPrefix(dir, "/proc/") {
		tid, _ := strconv.Atoi(dir[strings.LastIndexByte(dir, '/')+1:])
		task.renaming = t.tasks[tid]
	}
}

func (t *Tracer) noteConfiguration(task *Task, c *Call) {
	switch {
	case c.Name == "seccomp" || c.Args[0] == unix.PR_SET_SECCOMP:
		status, _ := readStatus(task.TID)
		t.report.SeccompFilters = max(t.report.SeccompFilters, status.SeccompFilters)
	case c.Args[0] == unix.PR_SET_NAME:
		task.readStat()
	}
}
