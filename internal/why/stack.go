package why

import (
	"slices"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

// stackCopySize is how much of a stack is copied along with the registers, before the thread can
// move on. The unwinder fetches the outer frames, which change less, as it needs them.
const stackCopySize = 2048

// stack is one that has been named. Threads that have the same one share it.
type stack struct {
	id       stacks.ID
	frames   []profile.Frame
	language string
	// interrupted is the index of the frame that a running signal handler cut into, or 0.
	interrupted int
}

// insight is what the unwinder has found in a process.
type insight struct {
	stacks          []stack // of the first samples
	waits           []managed.ThreadWait
	goroutines      []goroutine
	goroutinesWhole bool
}

// readStacks fills in the stacks of those threads of p that were off their CPU, and what their
// runtime says of them. It returns the goroutines if they are asked for.
func (q *investigation) readStacks(p *process, threads []*Thread, withGoroutines bool) []goroutine {
	threads = slices.DeleteFunc(slices.Clone(threads), func(t *Thread) bool { return t.first.callErr != nil })
	samples := make([]stacks.Sample, len(threads))
	for i, t := range threads {
		call := t.first.call
		samples[i] = stacks.Sample{
			Regs: stacks.Regs{PC: call.PC, SP: call.SP}, Compat: p.image.narrow, InSyscall: call.Number >= 0,
			Stack: t.first.stackTop, Memory: p.image.memory, TID: t.TID,
		}
	}
	found := q.unwind(p, samples, withGoroutines)
	for i, s := range found.stacks {
		t := threads[i]
		t.runtimeWait = managed.ThreadWait{}
		t.Stack, t.stackID, t.language, t.interrupted = s.frames, s.id, s.language, s.interrupted
	}
	for _, wait := range found.waits {
		if t := q.threadKnownAs(p, wait.TID); t != nil {
			t.runtimeWait, p.locksRead = wait, true
		}
	}
	p.goroutinesWhole = p.goroutinesWhole || found.goroutinesWhole
	return found.goroutines
}

// unwind returns as much as there was time for.
//
// Naming a frame can mean reading hundreds of megabytes of DWARF, which cannot be interrupted. So
// the work runs on the side, and is abandoned while there is still time to follow the chain.
func (q *investigation) unwind(p *process, samples []stacks.Sample, withGoroutines bool) (found insight) {
	if p.image.memory == nil || q.unwinder == nil {
		return found
	}
	allowed := time.Until(q.deadline) * 2 / 3
	var goroutinesUntil time.Time
	if withGoroutines {
		goroutinesUntil = time.Now().Add(allowed * 3 / 4)
	}
	progress := make(chan insight, len(samples)+1)
	go unwindAll(q.unwinder, p.live, samples, goroutinesUntil, progress)

	timeout := time.After(allowed)
	for {
		select {
		case more, ok := <-progress:
			if !ok {
				return found
			}
			found = more
		case <-timeout:
			q.unwinder = nil
			q.note("Time ran out, so some stacks are missing. Allow more with --time-limit 10s.")
			return found
		}
	}
}

// unwindAll owns unwinder until it closes progress.
func unwindAll(unwinder *stacks.Resolver, pid int, samples []stacks.Sample, goroutinesUntil time.Time, progress chan<- insight) {
	defer close(progress)
	space, err := unwinder.SpaceOf(pid)
	if err != nil {
		return
	}
	named := map[stacks.ID]stack{}
	name := func(id stacks.ID) stack {
		if _, ok := named[id]; !ok {
			named[id] = stack{id, unwinder.Frames(id), unwinder.Language(id), unwinder.Interrupted(id)}
		}
		return named[id]
	}
	var found insight
	for runtime := range space.Runtimes() {
		if reader, ok := runtime.(managed.WaitReader); ok {
			found.waits, _ = reader.Waits() // the report says that they are missing
		}
	}
	for _, sample := range samples {
		found.stacks = append(found.stacks, name(space.Unwind(&sample).ID))
		progress <- found
	}
	if !goroutinesUntil.IsZero() {
		var list []stacks.LiveGoroutine
		list, found.goroutinesWhole, _ = space.Goroutines(goroutinesUntil) // as above
		for _, g := range list {
			found.goroutines = append(found.goroutines, goroutine{g, name(g.Stack).frames, name(g.Creator).frames})
		}
	}
	progress <- found
}
