// Package stream hands each crossing of a target to an event.Sink, on either backend.
package stream

import (
	"strings"

	"github.com/ringtoll/ringtoll/internal/observe"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

// A Config says what to trace. The Sink belongs to the Stream until Stop returns.
type Config struct {
	Target  target.Target
	Options observe.Options
	Request event.Request
	Sink    event.Sink
	// Launch, if it is not nil, starts the command for StartEBPF.
	Launch func() (pid int, err error)
}

// A Stream is a trace in progress.
type Stream interface {
	// Done is closed once the target has ended, as live.Session describes.
	Done() <-chan struct{}
	// PID is the launched or attached process.
	PID() int
	// HasTasks reports whether any task of the target still runs, as a daemon does after Done.
	HasTasks() bool
	// Stop prints the calls that are under way and lets go of the target. Call it once.
	Stop() (Outcome, error)
}

// An Outcome is how a trace went.
type Outcome struct {
	Target   profile.Target
	Warnings []string
}

func (c *Config) outcome(pid int, status *int, warnings []string) Outcome {
	return Outcome{profile.Target{Name: c.Target.Name, PID: pid, Launched: c.Target.Launched(), ExitStatus: status}, warnings}
}

func (c *Config) keepsPaths(call *event.Call) bool {
	return c.Request.KeepsPaths == nil || c.Request.KeepsPaths(call)
}

func isUnnamed(name string) bool { return strings.HasPrefix(name, "syscall_") }
