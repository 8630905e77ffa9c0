package follow

import (
	"bytes"
	"cmp"
	"fmt"
	"time"
	"unsafe"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// A Thread is a followed task, as of the record that is being handled.
type Thread struct {
	// Serial is unique within the recording.
	Serial   uint32
	PID, TID int
	Name     string
	// Trace is the stack that the thread last sent with send_stack.
	Trace stacks.Trace
	// Data is the caller's.
	Data any

	process      *process
	goroutine    stacks.Goroutine // goes with the next stack
	pythonFrames []byte           // as do these
	content      []byte           // goes with the next mapping
	descriptors  map[uint32]openFile
}

// A process is an address space. Its threads share it, and exec replaces its contents.
type process struct {
	pid int
	// name is that of its first thread.
	name  string
	space *stacks.Space
	// stale says that code was mapped which only /proc can tell of. It may be asked again at nextRefresh.
	stale       bool
	nextRefresh time.Time
	// runtimesTold is how many managed runtimes the hooks know of.
	runtimesTold int
	// announced says that it was read before any of its threads was followed.
	announced bool
}

// Space returns the thread's address space.
func (t *Thread) Space() *stacks.Space { return t.process.space }

// ProcessName returns the name of the process's first thread, as it was last seen.
func (t *Thread) ProcessName() string { return cmp.Or(t.process.name, t.Name) }

// Descriptor names the descriptor that the thread has just sent with send_descriptor.
func (t *Thread) Descriptor(fd int) descriptor.Object {
	if file := t.descriptors[uint32(fd)%rememberedFiles]; file.fd == uint32(fd) {
		return file.object
	}
	return descriptor.Object{}
}

// Threads returns the live threads by serial. Use it only where the callbacks run.
func (f *Follower) Threads() map[uint32]*Thread { return f.threads }

// ThreadOf returns the thread that a record is about, for records that an iterator wrote.
func (f *Follower) ThreadOf(record []byte) *Thread {
	head := As[probeRecordHead](record)
	thread := f.threads[head.Serial]
	if thread == nil {
		thread = &Thread{Serial: head.Serial, process: f.processOf(head)}
		f.threads[head.Serial] = thread
	}
	thread.PID, thread.TID = int(head.Pid), int(head.Tid)
	if name := CString(head.Name[:]); string(name) != thread.Name {
		thread.Name = string(name)
	}
	if thread.PID == thread.TID {
		thread.process.name = thread.Name
	}
	return thread
}

// processOf falls back on /proc for a process whose birth was not seen.
func (f *Follower) processOf(head *probeRecordHead) *process {
	known := f.processes[head.Process]
	if known == nil {
		known = &process{pid: int(head.Pid), space: f.Resolver.NewSpace(int(head.Pid))}
		if f.IsWatched(known.pid) {
			_ = known.space.Refresh() // one that has gone has no code
		}
		f.processes[head.Process] = known
		f.tellOfRuntimes(head.Process, known)
	}
	return known
}

// recordSizes has the least size of each record that the headers define.
var recordSizes = map[probeRecordKind]uintptr{
	probeRecordKindRECORD_MAPPED:      unsafe.Sizeof(probeMappingRecord{}),
	probeRecordKindRECORD_PYTHON_CODE: unsafe.Sizeof(probePythonCodeRecord{}),
	probeRecordKindRECORD_CONTENT:     unsafe.Sizeof(probeContentRecord{}),
	probeRecordKindRECORD_GOROUTINE:   unsafe.Sizeof(probeGoroutineRecord{}),
	probeRecordKindRECORD_STACK:       unsafe.Sizeof(probeStackRecord{}),
	probeRecordKindRECORD_DESCRIPTOR:  unsafe.Sizeof(probeDescriptorRecord{}),
}

func (f *Follower) handle(data []byte) {
	if len(data) < int(unsafe.Sizeof(probeRecordHead{})) || len(data) < int(recordSizes[probeRecordKind(As[probeRecordHead](data).Kind)]) {
		f.fail(fmt.Errorf("a record of %d bytes in the eBPF ring is cut short", len(data)))
		return
	}
	head := As[probeRecordHead](data)
	kind := probeRecordKind(head.Kind)
	if kind == probeRecordKindRECORD_FORKED && head.Detail != head.Process {
		f.forkProcess(head)
	}
	if kind == probeRecordKindRECORD_ANNOUNCED {
		f.processOf(head).announced = true
		return
	}
	if kind == probeRecordKindRECORD_PYTHON_CODE {
		if known := f.processes[head.Process]; known != nil {
			known.learnPythonCode(data)
		}
		return
	}
	thread := f.ThreadOf(data)
	switch kind {
	case probeRecordKindRECORD_FORKED:
	case probeRecordKindRECORD_ADOPTED:
		if p := thread.process; p.announced {
			_ = p.space.Refresh() // for what it has mapped since; one that has gone keeps the rest
			p.announced = false
			f.tellOfRuntimes(head.Process, p)
		}
	case probeRecordKindRECORD_EXECED:
		f.forgetFacts(head.Process, thread.process)
		*thread.process = process{pid: thread.PID, name: thread.Name, space: f.Resolver.NewSpace(thread.PID)}
		f.processes[head.Process], f.lastExec = thread.process, time.Now()
	case probeRecordKindRECORD_MAPPED:
		record := As[probeMappingRecord](data)
		if thread.mapped(record); record.Inode != 0 && f.config.Mapped != nil {
			f.config.Mapped(thread)
		}
		f.tellOfRuntimes(head.Process, thread.process)
	case probeRecordKindRECORD_PYTHON_FRAMES:
		thread.keepPythonFrames(data)
	case probeRecordKindRECORD_CONTENT:
		thread.addContent(As[probeContentRecord](data))
	case probeRecordKindRECORD_GOROUTINE:
		thread.goroutine = goroutineOf(data)
	case probeRecordKindRECORD_STACK:
		thread.unwind(data)
	case probeRecordKindRECORD_DESCRIPTOR:
		thread.remember(As[probeDescriptorRecord](data))
	case probeRecordKindRECORD_ENDED:
		delete(f.threads, head.Serial)
		if processEnded := head.Detail != 0; processEnded {
			f.forgetFacts(head.Process, thread.process)
			delete(f.processes, head.Process)
		}
		if f.config.Ended != nil {
			f.config.Ended(thread)
		}
	default:
		f.config.Record(head.Kind, thread, data)
	}
}

func (f *Follower) forkProcess(head *probeRecordHead) {
	if parent := f.processes[head.Detail]; parent != nil && f.IsWatched(int(head.Pid)) {
		f.processes[head.Process] = &process{pid: int(head.Pid), space: parent.space.Fork(int(head.Pid)), stale: parent.stale}
		// The fork may have come before the hooks were told of its parent.
		f.tellOfRuntimes(head.Process, f.processes[head.Process])
	} else {
		f.processes[head.Process] = &process{pid: int(head.Pid), space: f.Resolver.NewSpace(int(head.Pid))}
	}
}

func (t *Thread) unwind(data []byte) {
	record := As[probeStackRecord](data)
	stack := data[unsafe.Sizeof(*record):]
	stack = stack[min(len(stack), int(record.Skip)):]
	t.process.refreshIfStale()
	t.Trace = t.Space().Unwind(&stacks.Sample{
		Regs:          stacks.RegsFromWords(record.Registers[:]),
		Compat:        record.Compat != 0,
		InSyscall:     record.InSyscall != 0,
		Stack:         stack[:min(len(stack), int(record.Size))],
		Goroutine:     t.goroutine,
		TID:           t.TID,
		RuntimeFrames: t.pythonFrames,
	})
	t.goroutine, t.pythonFrames = stacks.Goroutine{}, t.pythonFrames[:0]
}

// CString returns what precedes the first zero byte.
func CString(field []byte) []byte {
	text, _, _ := bytes.Cut(field, []byte{0})
	return text
}

// upTo returns as much of a field as its record says is filled.
func upTo[N uint32 | uint64](field []byte, size N) []byte { return field[:min(N(len(field)), size)] }
