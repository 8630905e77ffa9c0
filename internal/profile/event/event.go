// Package event holds the single crossings that a recorder hands to a report, as plain data.
//
// The report makes a Request, whose Signatures tell the recorder which descriptors to name and which
// memory to copy for each call. The recorder gives what it copied to a Sink, and interprets none of it.
package event

import (
	"syscall"
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// A Sink takes events from one goroutine at a time. It must neither block nor keep them.
type Sink interface {
	// Begin comes before any event. It says from when their times count, and how to name their stacks.
	Begin(started time.Time, frames func(StackID) []profile.Frame)
	Call(*Call)
	Signal(*Signal)
	Fault(*Fault)
	Exit(*Exit)
	// Lost counts events that found no room. A count of 0 says that the target is quiet.
	Lost(timeNS, count int64)
}

// A StackID stands for a stack within one recording, and is 0 for none.
type StackID uint32

// An Event is what all crossings have in common.
type Event struct {
	PID, TID int
	Thread   string
	// TimeNS is when it began, counted from the start of the trace.
	TimeNS int64
	Stack  StackID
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

	// Descriptors is indexed by argument, and Memory as Fetches is. Memory is nil where nothing could be read.
	Descriptors [Result + 1]descriptor.Object
	Memory      [MaxFetches][]byte
}

const maxErrno = 4095

// Succeeded reports whether the call returned something other than an error or a restart.
func (c *Call) Succeeded() bool { return !c.Unfinished && (c.Ret >= 0 || c.Ret < -maxErrno) }

// A Signal is one delivery. Info is the start of its siginfo, or nil where that is unknown.
type Signal struct {
	Event
	Number int
	Info   []byte
}

// An Exit is the end of a process.
type Exit struct {
	Event
	Status syscall.WaitStatus
}

// A Fault is one page fault in user code.
type Fault struct {
	Event
	Address uint64
	Major   bool
}
