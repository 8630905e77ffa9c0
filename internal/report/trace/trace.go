// Package trace chooses, decodes and prints single crossings.
//
// It never touches a target. A Signature tells a backend which descriptors to name and which
// memory to copy for a call, and a Printer turns what was copied into a line.
package trace

import (
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// An Event is what all crossings have in common.
type Event struct {
	PID, TID int
	Thread   string
	// TimeNS is when it began, counted from the start of the trace.
	TimeNS int64
	Stack  stacks.ID
}

// Result is the index in Call.Descriptors of the descriptor that a call returned.
const Result = 6

// A Call is one syscall.
type Call struct {
	Event
	*Signature
	Args [6]uint64
	// Ret is the raw result, with an error as a negative number. An Unfinished call has none.
	Ret        int64
	DurationNS int64
	// Unfinished says that the call outlasted its thread or the trace, and Inherited that it
	// began before the trace did. Either way it took longer than DurationNS.
	Unfinished, Inherited bool

	// Descriptors and Memory are indexed by argument. Memory is nil where nothing could be read.
	Descriptors [Result + 1]descriptor.Object
	Memory      [6][]byte
}

const maxErrno = 4095

// Succeeded reports whether the call returned something other than an error or a restart.
func (c *Call) Succeeded() bool { return !c.Unfinished && (c.Ret >= 0 || c.Ret < -maxErrno) }

// A Signal is one delivery. Code is its si_code.
type Signal struct {
	Event
	Number, Code int
}

// A Fault is one page fault in user code.
type Fault struct {
	Event
	Address uint64
	Major   bool
}
