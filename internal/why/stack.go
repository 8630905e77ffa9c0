package why

import (
	"slices"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// stackCopySize is how much of a stack is copied along with the registers, before the thread can
// move on. The unwinder fetches the outer frames, which change less, as it needs them.
const stackCopySize = 2048

// stack is one that has been named. Threads that have the same one share it.
type stack struct {
	id     stacks.ID
	frames []profile.Frame
	// interrupted is the index of the frame that a running signal handler cut into, or 0.
	interrupted int
}

// readStacks fills in the stacks of those threads of p that were off their CPU.
//
// Naming a frame can mean reading hundreds of megabytes of DWARF, which cannot be interrupted. So
// the work runs on the side, and is abandoned while there is still time to follow the chain.
func (q *investigation) readStacks(p *process, threads []*Thread) {
	if p.image.memory == nil || q.unwinder == nil {
		return
	}
	threads = slices.DeleteFunc(slices.Clone(threads), func(t *Thread) bool { return t.first.callErr != nil })
	samples := make([]stacks.Sample, len(threads))
	for i, t := range threads {
		call := t.first.call
		samples[i] = stacks.Sample{
			Regs: stacks.Regs{PC: call.PC, SP: call.SP}, Compat: p.image.narrow, InSyscall: call.Number >= 0,
			Stack: t.first.stackTop, Memory: p.image.memory, TID: t.TID,
		}
	}
	results := make(chan stack, len(samples))
	go unwindAll(q.unwinder, p.live, samples, results)

	timeout := time.After(time.Until(q.deadline) * 2 / 3)
	for i := 0; ; i++ {
		select {
		case s, ok := <-results:
			if !ok {
				return
			}
			threads[i].Stack, threads[i].stackID, threads[i].interrupted = s.frames, s.id, s.interrupted
		case <-timeout:
			q.unwinder = nil
			q.note("Time ran out, so some stacks are missing. Allow more with --time-limit 10s.")
			return
		}
	}
}

// unwindAll owns unwinder until it closes results.
func unwindAll(unwinder *stacks.Resolver, pid int, samples []stacks.Sample, results chan<- stack) {
	defer close(results)
	space, err := unwinder.SpaceOf(pid)
	if err != nil {
		return
	}
	named := map[stacks.ID]stack{}
	for _, sample := range samples {
		id := space.Unwind(&sample).ID
		s, ok := named[id]
		if !ok {
			s = stack{id, unwinder.Frames(id), unwinder.Interrupted(id)}
			named[id] = s
		}
		results <- s
	}
}
