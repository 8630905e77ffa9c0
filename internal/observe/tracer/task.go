package tracer

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// A Task is one traced thread. It may be used only within a hook or Tracer.Do.
type Task struct {
	// TID changes when a thread other than the first calls exec.
	PID, TID int
	Name     string
	Exited   bool
	// Status is how it ended.
	Status syscall.WaitStatus
	// Data is the hooks' own.
	Data any

	tracer  *Tracer
	process *process
	// faultsBefore is what the kernel had counted when the tracing began.
	faults, faultsBefore profile.Faults

	call      Call
	phase     phase
	stackUsed int
	// attached is false until the first stop. resumed is the call that the attach cut short.
	attached bool
	resumed  int
	// listening says that job control has stopped the task.
	listening bool
	// released says that it runs on without stopping at calls, because the tracing is about to end.
	released bool
	// renaming is the task whose comm file this one has opened.
	renaming *Task
}

// A process is what the threads of one share.
type process struct {
	threads int
	space   *stacks.Space
	// remapped says that space may lack code which was mapped since it was read.
	remapped    bool
	descriptors map[int]openFile
	lastSignal  unix.Signal
}

// An openFile is a descriptor as one thread saw it. Another may have a table of its own.
type openFile struct {
	descriptor.Object
	seenBy int
}

// adopt makes the Task for a traced thread. For one that was running before, earlier faults do not count.
func (t *Tracer) adopt(tid int, wasRunning bool) *Task {
	status, present := readStatus(tid)
	if !present {
		status.Process = tid
		t.miss("/proc does not show the traced tasks, so their names, faults and lines are missing")
	}
	t.report.SeccompFilters = max(t.report.SeccompFilters, status.SeccompFilters)
	task := &Task{PID: status.Process, TID: tid, tracer: t, process: t.processes[status.Process], resumed: -1, attached: !wasRunning}
	stat, _ := proc.Live.Task(tid).Stat()
	task.Name, task.faults = stat.Name, profile.Faults{Minor: stat.MinorFaults, Major: stat.MajorFaults}
	if wasRunning {
		task.faultsBefore = task.faults
	}
	if task.process == nil {
		task.process = &process{descriptors: map[int]openFile{}}
		t.processes[task.PID] = task.process
		if parent := t.processes[status.Parent]; parent != nil && parent.space != nil && !wasRunning {
			task.process.space = parent.space.Fork(task.PID)
		} else if t.resolver != nil {
			task.process.space = t.resolver.NewSpace(task.PID)
		}
		task.readMappings()
	}
	task.process.threads++
	t.tasks[tid] = task
	if t.hooks.Begin != nil {
		t.hooks.Begin(task)
	}
	return task
}

func (t *Tracer) end(task *Task) {
	t.endCall(task)
	if t.hooks.End != nil {
		t.hooks.End(task)
	}
	delete(t.tasks, task.TID)
	if task.process.threads--; task.process.threads == 0 {
		delete(t.processes, task.PID)
	}
	task.process, task.renaming = nil, nil
}

// readStat brings the name and the faults up to date, if the task is still there.
func (task *Task) readStat() {
	if task.process == nil || task.Exited {
		return
	}
	stat, err := proc.Live.Task(task.TID).Stat()
	if err != nil {
		return
	}
	task.faults = profile.Faults{Minor: max(stat.MinorFaults, task.faults.Minor), Major: max(stat.MajorFaults, task.faults.Major)}
	if stat.Name != task.Name {
		task.Name = stat.Name
		if rename := task.tracer.hooks.Rename; rename != nil {
			rename(task)
		}
	}
}

// NowNS returns the time since Tracer.Started.
func (task *Task) NowNS() int64 { return task.tracer.now() }

// IsLast reports, within End, whether the task's process ends with it.
func (task *Task) IsLast() bool { return task.Exited && task.process.threads == 1 }

// Faults returns the task's page faults since the tracing began, as the kernel counts them now.
// It takes some microseconds, and also finds a new name that something outside the target gave the task.
func (task *Task) Faults() profile.Faults {
	task.readStat()
	return profile.Faults{Minor: task.faults.Minor - task.faultsBefore.Minor, Major: task.faults.Major - task.faultsBefore.Major}
}

func (task *Task) readMappings() {
	p := task.process
	if p.space == nil {
		return
	}
	p.remapped = false
	if err := p.space.Refresh(); errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) {
		task.tracer.warn("%s hides its memory from its owner (it is not dumpable), so its lines need root", task.Name)
	}
}

// mapped notes the code that an mmap has returned. Reading all mappings each time would make a
// program with many of them crawl.
func (task *Task) mapped(c *Call) {
	page := uint64(os.Getpagesize())
	m := stacks.Mapping{Start: uint64(c.Ret), End: uint64(c.Ret) + (c.Args[1]+page-1)&^(page-1), Offset: c.Args[5]}
	if c.Args[3]&unix.MAP_ANONYMOUS == 0 {
		var file unix.Stat_t
		link := proc.Live.Task(task.TID).Path(fmt.Sprint("fd/", int32(c.Args[4])))
		path, err := os.Readlink(link)
		if err != nil || unix.Stat(link, &file) != nil {
			task.readMappings()
			return
		}
		m.Path, m.Inode = path, file.Ino
	}
	if c.ABI != abi.Native {
		task.readMappings()
		return
	}
	task.process.space.Map(m)
}

// Stack unwinds the task within Enter, Exit or Signal, and returns the zero Trace where it
// cannot. By Exit, a successful exec has left no stack.
func (task *Task) Stack() stacks.Trace {
	var regs registers
	if task.process.space == nil || task.call.Launch && task.phase != outside || regs.read(task.TID) != nil {
		return stacks.Trace{}
	}
	sample := &task.tracer.sample
	*sample = stacks.Sample{Regs: stacks.RegsFromWords(regs[:]), Compat: regs.compat(), InSyscall: task.phase != outside, Memory: task, TID: task.TID}
	// One read of as much as the last stack needed is cheaper than a read for each page.
	n, _ := task.ReadAt(task.tracer.stack[:min(task.stackUsed, len(task.tracer.stack))], int64(sample.Regs.SP))
	sample.Stack = task.tracer.stack[:n]
	trace := task.unwind(sample)
	task.stackUsed = trace.Used
	return trace
}

func (task *Task) unwind(sample *stacks.Sample) stacks.Trace {
	trace := task.process.space.Unwind(sample)
	if trace.Unmapped && task.process.remapped {
		task.readMappings()
		trace = task.process.space.Unwind(sample)
	}
	return trace
}

// ReadAt reads the task's memory.
func (task *Task) ReadAt(into []byte, addr int64) (int, error) {
	return Memory(task.TID).ReadAt(into, addr)
}

// Descriptor names one of the task's descriptors as it is now.
func (task *Task) Descriptor(fd int) (descriptor.Object, bool) {
	if fd < 0 {
		return descriptor.Object{}, false
	}
	if known, ok := task.process.descriptors[fd]; ok && (known.seenBy == task.TID || shareDescriptors(known.seenBy, task.TID)) {
		return known.Object, true
	}
	object, ok := task.tracer.descriptors.Lookup(task.TID, fd)
	if ok {
		task.process.descriptors[fd] = openFile{object, task.TID}
	}
	return object, ok
}
