package follow

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/observe/loader"
)

// Freeze ends the recording at one instant: from now on no call begins or returns, and no task is
// added. The hooks stay attached until Stop, so a task that ends meanwhile is still reported.
func (f *Follower) Freeze() {
	_ = f.shared.Frozen.Set(uint32(1)) // a write to mapped memory, which cannot fail
}

// Losses says, for each way in which it happened, that totals may be short.
func (f *Follower) Losses() []string {
	var losses []string
	if n := loader.Value[uint64](f.shared.LostTasks); n > 0 {
		losses = append(losses, "the kernel had no memory to follow a task "+units.Plural(n, "time"))
	}
	if n := loader.Value[uint64](f.shared.LostLifecycles); n > 0 {
		losses = append(losses, fmt.Sprintf("tasks came and went faster than ringtoll could read: %s lost", units.Plural(n, "record")))
	}
	for _, skip := range f.Programs.Skips() {
		// Among the optional hooks is one that interrupts itself as a rule, and no total depends on that.
		if !skip.Optional {
			losses = append(losses, fmt.Sprintf("the kernel skipped the hook on %s %s", skip.Tracepoint, units.Plural(skip.Times, "time")))
		}
	}
	return losses
}

// Warnings says what weakens names and stacks, but no total. Call it where the callbacks run.
func (f *Follower) Warnings() []string {
	warnings := f.Resolver.Warnings()
	if n := loader.Value[uint64](f.shared.LostMappings); n > 0 {
		warnings = append(warnings, fmt.Sprintf("%s of code went unseen, so some frames lack names", units.Plural(n, "mapping")))
	}
	return warnings
}
