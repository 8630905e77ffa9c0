// Package collect says what every backend offers. The backends are the packages beneath it.
package collect

import (
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// Options are what a backend needs beside its target.
type Options struct {
	// DebugDirs and Own are handed to the stack resolver.
	DebugDirs []string
	Own       []string
	// Live says that snapshots will be frequent and the run long, so few ended threads are listed.
	Live bool
}

// NewResolver returns a stack resolver that names frames as the options say.
func (o Options) NewResolver() *stacks.Resolver {
	return stacks.New(stacks.Options{DebugDirs: o.DebugDirs, Own: o.Own})
}

// A Session is a recording in progress. Its methods may be called from any goroutine.
//
// Its profiles lack Host and Prices, which are measured before a backend starts.
type Session interface {
	// Snapshot returns everything recorded so far, in memory that the caller owns.
	// No total is lower than in an earlier snapshot.
	Snapshot() (*profile.Profile, error)
	// Done is closed once the target has ended: a launched command when its first process has,
	// an attached one when all of its tasks have. A cgroup never ends.
	Done() <-chan struct{}
	// Stop lets go of the target, which runs on unharmed, and returns the final profile.
	Stop() (*profile.Profile, error)
}
