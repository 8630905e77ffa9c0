// Package observe holds what every recorder needs beside its target. The packages beneath it find
// a target and follow it, with eBPF or with ptrace.
package observe

import (
	"time"

	"github.com/ringtoll/ringtoll/internal/stacks"
)

// Options are the user's choices that every recorder honours.
type Options struct {
	// DebugDirs and Own are handed to the stack resolver.
	DebugDirs []string
	Own       []string
	// Live says that snapshots will be frequent and the run long, so few ended threads are listed.
	Live bool
	// Stall is the shortest stall worth keeping, or 0 for the default.
	Stall time.Duration
}

// NewResolver returns a stack resolver that names frames as the options say.
func (o Options) NewResolver() *stacks.Resolver {
	return stacks.New(stacks.Options{DebugDirs: o.DebugDirs, Own: o.Own})
}
