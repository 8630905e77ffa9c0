// Package audit counts the calls of a running program that a filter does not simply allow.
//
// It judges each call by running the filter on it here, so it finds the same calls whether the
// filter is loaded or not.
package audit

import (
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/event"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
	"github.com/ringtoll/ringtoll/internal/seccomp/workload"
)

// mostRows bounds memory. Further calls are counted without their place.
const mostRows = 1000

// An Auditor is the event.Sink for its own Request.
type Auditor struct {
	program filter.Program
	space   *meaning.Space
	// notAllowed is the set of calls that are worth a look.
	notAllowed meaning.Node
	frames     func(event.StackID) []profile.Frame
	rows       map[rowKey]*row
	lost       int64
}

type rowKey struct {
	arch, nr uint32
	answer   filter.Action
	place    string
}

type row struct {
	rowKey
	// name has the first call's arguments too, where they decide.
	name  string
	count int64
}

// New returns an Auditor for a filter.
func New(program filter.Program) *Auditor {
	a := &Auditor{program: program, space: meaning.NewSpace(), rows: map[rowKey]*row{}}
	a.notAllowed = a.space.Where(a.space.OfProgram(program), func(answer filter.Action) bool { return answer != filter.Allow })
	if a.space.Err() != nil {
		a.notAllowed = meaning.All
	}
	return a
}

// Request leaves out the calls that are always allowed, so that on eBPF they cost next to nothing.
func (a *Auditor) Request() event.Request {
	return event.Request{Unnamed: true, Stacks: true, Signature: func(convention abi.ABI, name string) *event.Signature {
		call, _ := filter.Spelled(convention, name)
		if a.space.For(a.notAllowed, call) == meaning.None {
			return nil
		}
		return &event.Signature{ABI: convention, Name: name, Data: call}
	}}
}

// Begin implements event.Sink.
func (a *Auditor) Begin(_ time.Time, frames func(event.StackID) []profile.Frame) { a.frames = frames }

// Call implements event.Sink.
func (a *Auditor) Call(c *event.Call) {
	call := c.Data.(filter.Call)
	call.Args = c.Args
	key := rowKey{arch: call.Arch, nr: call.Nr, answer: a.program.Run(call).Action.Effect()}
	if key.answer == filter.Allow {
		return
	}
	if c.Stack != 0 {
		if frames := a.frames(c.Stack); len(frames) > 0 {
			own := frames[profile.OwnIndex(frames)]
			key.place = workload.Where(own.Function, own.File, own.Line)
		}
	}
	if a.rows[key] == nil && len(a.rows) >= mostRows {
		if key.place = ""; !abi.Exists(c.Name) {
			a.lost++
			return
		}
	}
	if a.rows[key] == nil {
		a.rows[key] = &row{rowKey: key, name: a.nameOf(c, call)}
	}
	a.rows[key].count++
}

func (a *Auditor) nameOf(c *event.Call, call filter.Call) string {
	name := c.Name
	if a.space.For(a.notAllowed, call) != meaning.All {
		if declared, known := abi.SignatureOf(c.ABI, c.Name); known && !c.ABI.Is32Bit() {
			clear(call.Args[len(declared.Params):]) // whatever the other registers held
		}
		name = call.Signature()
	}
	if c.ABI != abi.Native {
		name += "@" + c.ABI.String()
	}
	return name
}

// Lost implements event.Sink.
func (a *Auditor) Lost(_, count int64) { a.lost += count }

// Signal implements event.Sink. None is asked for.
func (*Auditor) Signal(*event.Signal) {}

// Fault implements event.Sink. None is asked for.
func (*Auditor) Fault(*event.Fault) {}

// Exit implements event.Sink. None is asked for.
func (*Auditor) Exit(*event.Exit) {}
