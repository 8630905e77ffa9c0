// Package tally turns what a backend sees into the parts of a profile, in bounded memory.
//
// Backends fetch raw facts and this package alone interprets them, so that findings mean the same
// on each. Nothing here is safe for concurrent use, and no event is kept after the call that adds it.
package tally

import (
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// An Event is what all crossings have in common.
type Event struct {
	PID, TID int
	Thread   string
	TimeNS   int64
	Trace    stacks.Trace
	// Weight is how many events this one stands for. Above 1 it marks the site as estimated.
	// At 0 the event adds nothing but its duration, as a candidate for the site's longest.
	Weight int64
}

// A Call is one syscall, from entry to exit.
type Call struct {
	Event
	ABI  abi.ABI
	Nr   int
	Args [6]uint64
	// Ret is the raw result, with an error as a negative number. An Unfinished call has none.
	Ret        int64
	Unfinished bool
	// Timed says that CPUNS, WaitNS and Blocks were measured.
	Timed         bool
	CPUNS, WaitNS int64
	RunnableNS    int64
	// Held says that the calls alone show its wait not to be idle. Owed says that a request of the
	// thread's was unanswered, and SleptDeeply that no signal could have woken it.
	Held, Owed, SleptDeeply bool
	// Outbound says that it was on a connection that the target opened.
	Outbound bool
	Wake     Wake
	// Blocks counts the voluntary switches within the call.
	Blocks int64

	// Object, Path and Pointed are the arguments that abi.Operands names. Path is profile.UnreadablePath
	// when it could not be read. Pointed is best read at entry: select overwrites its timeout.
	Object  descriptor.Object
	Path    string
	Pointed [32]byte

	// Forwarded marks a write of the very buffer and length that the thread's last read returned.
	Forwarded bool
	// Repeated says that the thread's previous syscall had the same number and first argument.
	Repeated bool
	// Filtered says that the call ran a seccomp filter: the thread has one, and the kernel's cache
	// of calls that are allowed whatever their arguments lacks this one.
	Filtered bool
	// InterruptedBy is the signal that cut the call short, or 0.
	InterruptedBy int
	// ForbidsRestart says that this signal's handler was seen to lack SA_RESTART.
	ForbidsRestart bool
}

func (c *Call) succeeded() bool { return !c.Unfinished && (c.Ret >= 0 || c.Ret < -maxErrno) }

// maxErrno divides errors from addresses so high that they look negative.
const maxErrno = 4095

// A Fault is one page fault in user code.
type Fault struct {
	Event
	Address    uint64
	Major      bool
	WaitNS     int64
	FileBacked bool
}

// A Signal is one delivery. Code is its si_code.
type Signal struct {
	Event
	Number, Code int
}
