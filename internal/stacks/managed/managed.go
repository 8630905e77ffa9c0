// Package managed is the interface between the unwinder and the runtimes that run a user's code
// themselves, such as CPython, HotSpot and V8.
//
// Each runtime is one package with one Detector, which is listed in package stacks. The unwinder
// shows the Detector every file of code that a process maps. The Runtime that it returns is then
// offered every frame in that file or in generated code.
//
// The target's memory is untrusted, and changes or goes away while it is read. A Runtime checks
// what it reads, and calls Walk.Unsure rather than give a name that may be wrong. Nothing here is
// safe for concurrent use.
package managed

import (
	"debug/elf"
	"io"
	"iter"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// A Detector returns the Runtime that a file holds, or nil. It runs for every file of every
// process, so it must refuse cheaply. The file may have been mapped only just now: the runtime
// need not have started, and the process may have ended since.
type Detector func(Process, File) Runtime

// A Runtime is the state of one runtime in one process, until that calls exec.
type Runtime interface {
	// Begin is called before the first frame of each walk in the process.
	Begin(Walk)
	// Step is offered each frame, innermost first, that is in generated code or in the runtime's file.
	Step(Walk) Outcome
	// End is called after the last frame, with whether outer frames are missing. It can still add some.
	End(w Walk, truncated bool)
	// Fork returns the state of a child, which began as a copy of the process, or nil.
	Fork(child Process) Runtime
}

// An Outcome says how a walk goes on after Step. Any frames that Step added stand first.
type Outcome uint8

// The outcomes of a step.
const (
	Native    Outcome = iota // the unwinder names the frame and finds its caller
	Replaced                 // the unwinder finds the caller, but leaves the frame out
	Returned                 // Step has called Walk.Return
	Outermost                // the stack is complete
	Lost                     // there is a caller, but it cannot be found
)

// A Process is one address space. It may be kept for as long as the Runtime.
type Process interface {
	// ReadAt reads the memory as it is now, by address, which can be long after a sample was taken.
	// It fails beyond MaxRead bytes at once, or MaxReads calls in one walk.
	io.ReaderAt
	// PID is that in ringtoll's PID namespace.
	PID() int
	// Intern returns the number of a frame, which is the same for equal frames in all processes.
	// It is slow beside Walk.Add, so keep the result.
	Intern(Frame) FrameID
}

// The bounds on Process.ReadAt.
const (
	MaxRead  = 1 << 20
	MaxReads = 1 << 15
)

// A File is an ELF file as one process has loaded it. All addresses are those in the process.
type File interface {
	// ReadAt reads the file's own bytes by address, before any relocation. It needs no live process.
	io.ReaderAt
	// Path is as the process sees it.
	Path() string
	Machine() elf.Machine
	// Bias is what the loader added to the addresses in the file.
	Bias() uint64
	// Exported finds a function or variable in .dynsym, cheaply enough for a Detector.
	Exported(name string) (Symbol, bool)
	// Symbols yields those of .dynsym and .symtab whose names have a prefix. One can come twice.
	Symbols(prefix string) iter.Seq[Symbol]
}

// A Symbol is a function or a variable.
type Symbol struct {
	Name       string
	Addr, Size uint64
}

// A Frame is one level of the user's program. Inlined marks one that was inlined into the next.
// Origin is OriginRuntime for the standard library, and OriginLibrary for a dependency.
type Frame struct {
	profile.Frame
	Language string // as in profile.Site
}

// A FrameID stands for a Frame.
type FrameID uint32

// A Walk is the unwinding of one stack, standing at one frame. It is valid only during the call
// that it was passed to.
type Walk interface {
	// PC is the frame's instruction if exact, and else the return address that follows its call.
	PC() (pc uint64, exact bool)
	SP() uint64
	FP() (fp uint64, known bool)
	// Register gives another one by its DWARF number. Few are known beyond the innermost frames.
	Register(number int) (value uint64, known bool)
	// Word reads the stack as it was when the sample was taken.
	Word(addr uint64) (value uint64, ok bool)
	// Generated reports whether the frame's code is in no file.
	Generated() bool
	// CodeAt says what kind of code, if any, holds an address.
	CodeAt(addr uint64) Code
	// Symbol names the native function of the frame, or is empty.
	Symbol() string

	// TID is the thread in ringtoll's PID namespace, or 0 if the sample does not say.
	TID() int
	// Still reports whether the thread is stopped or blocked where the sample was taken, so that
	// its frames can be read from the Process.
	Still() bool
	// Copied is what the hook in the kernel copied of the runtime's own frames, if anything.
	Copied() []byte

	// Add appends a frame to the stack, innermost first.
	Add(FrameID)
	// Return moves to the caller. An fp of 0 is unknown, as all other registers become.
	Return(pc, sp, fp uint64)
	// Unsure says that frames of the user's may be missing from this stack. The hint is a sentence
	// that tells the user what would show them; there should be few distinct ones.
	Unsure(hint string)
}

// A Code is a kind of executable memory.
type Code uint8

// The kinds of code.
const (
	NoCode        Code = iota
	GeneratedCode      // in no file
	CompiledCode       // in a file, with an unwind table
	BareCode           // in a file, without one
)
