package stacks

import "github.com/ringtoll/ringtoll/internal/stacks/managed"

// managedWalk implements managed.Walk.
type managedWalk struct{ *walker }

// offer lets the runtimes of the process take the current frame, which is in reg.
func (w *walker) offer(reg *region) managed.Outcome {
	for _, h := range w.space.runtimes {
		if reg.image != nil && reg.image != h.image {
			continue
		}
		if outcome := h.Step(managedWalk{w}); outcome != managed.Native {
			return outcome
		}
	}
	return managed.Native
}

func (w managedWalk) PC() (uint64, bool) { return w.values[w.arch.pc], w.exact }
func (w managedWalk) SP() uint64         { return w.values[w.arch.sp] }
func (w managedWalk) FP() (uint64, bool) { return w.Register(int(w.arch.fp)) }
func (w managedWalk) TID() int           { return w.tid }
func (w managedWalk) Still() bool        { return w.still }
func (w managedWalk) Copied() []byte     { return w.runtimeFrames }

func (w managedWalk) Generated() bool {
	reg := w.space.find(w.instruction())
	return reg != nil && reg.image == nil
}

func (w managedWalk) CodeAt(addr uint64) managed.Code {
	switch reg := w.space.find(addr); {
	case reg == nil:
		return managed.NoCode
	case reg.image == nil:
		return managed.GeneratedCode
	case w.space.locationIn(reg, addr).way == byGuess:
		return managed.BareCode
	}
	return managed.CompiledCode
}

func (w managedWalk) Symbol() string {
	if reg := w.space.find(w.instruction()); reg == nil || reg.image == nil {
		return ""
	}
	here := w.space.locationAt(w.instruction())
	return here.symbol.get(here.findSymbol)
}

func (s *location) findSymbol() (name string) {
	if s.image.usable() {
		s.image.guard(func() {
			if fn, ok := s.image.goTable.Find(s.addr); ok {
				name = fn.Name()
			} else if symbol, ok := s.image.symbolAt(s.addr); ok {
				name = readable(symbol.Name)
			}
		})
	}
	return name
}

func (w managedWalk) Add(id managed.FrameID) {
	r := w.space.resolver
	if int(id) >= len(r.locations) || !r.locations[id].isManaged {
		w.guessed = true // it is past the limit on frames, and has no name
		w.push(r.unknown)
		return
	}
	w.push(r.locations[id])
}

func (w managedWalk) Return(pc, sp, fp uint64) {
	w.resumeAt(pc, sp)
	if fp != 0 {
		w.set(w.arch.fp, fp)
	}
}

func (w managedWalk) Unsure(hint string) {
	w.guessed = true
	if w.hint == "" {
		w.hint = hint
	}
}

// hintLocation returns the mark that ends each stack with a hint. It has no frame.
func (r *Resolver) hintLocation(hint string) *location {
	if r.hints[hint] == nil {
		r.hints[hint] = r.addLocation(&location{hint: hint})
	}
	return r.hints[hint]
}

// Hint returns a sentence on what would show the frames of a managed runtime that may be missing
// from a stack, or "".
func (r *Resolver) Hint(id ID) string {
	if all := r.decode(id); len(all) > 0 {
		return all[len(all)-1].hint
	}
	return ""
}
