package cpython

import "github.com/ringtoll/ringtoll/internal/stacks/managed"

// A Runtime is CPython in one process.
type Runtime struct {
	*shared
	process managed.Process
	facts   *Facts // nil for a build that cannot be read
	cFrame  uint16
	// copiedCodes are those that the hook has sent, and readCodes those read from the process.
	copiedCodes map[uint64]*code
	readCodes   map[codeHeader]*code
	threads     []thread

	// These belong to one walk.
	firstSP uint64
	// frames are still to be added, innermost first.
	frames, buffer []frame
	loaded, begun  bool
}

// shared is what a process has in common with its forks.
type shared struct {
	codes     map[source]*code
	keptBytes int
}

// A frame is a line, or else only the mark of where a call of the C interpreter began.
type frame struct {
	id              managed.FrameID
	named, endsCall bool
}

// maxFrames is how many of a stack's are read.
const maxFrames = 1024

const (
	unknownBuild = "Python's frames are read from CPython 3.10 to 3.15, but not from its free-threaded builds. From 3.12 on, `python -X perf` names its functions."
	notCopied    = "Python's frames were not at hand here. Under ptrace, faults have none: run as root, for eBPF."
)

// Facts returns nil for a build that cannot be read.
func (r *Runtime) Facts() *Facts { return r.facts }

// Begin implements managed.Runtime.
func (r *Runtime) Begin(w managed.Walk) {
	r.firstSP, r.frames, r.loaded, r.begun = w.SP(), nil, false, false
	if copied := w.Copied(); r.facts != nil && len(copied) > 0 {
		r.load(w, r.fromCopy(copied))
	}
}

func (r *Runtime) load(w managed.Walk, whole bool) {
	if r.frames, r.loaded = r.buffer, true; !whole {
		w.Unsure("")
	}
}

// Step implements managed.Runtime. Each call of the C interpreter gives way to the frames that it
// runs. The C between two of them says nothing to a Python programmer, and is left out.
func (r *Runtime) Step(w managed.Walk) managed.Outcome {
	if w.Generated() {
		if r.begun { // a trampoline of -X perf, which names the same function again
			return managed.Replaced
		}
		return managed.Native
	}
	if w.Symbol() != evaluator {
		if r.begun {
			return managed.Replaced
		}
		return managed.Native
	}
	switch {
	case r.loaded:
	case r.facts == nil:
		w.Unsure(unknownBuild)
	case !w.Still():
		w.Unsure(notCopied)
	default:
		r.load(w, r.fromProcess(w.SP()))
	}
	if len(r.frames) == 0 && !r.begun {
		return managed.Native
	}
	r.addFrames(w, true)
	return managed.Replaced
}

func (r *Runtime) addFrames(w managed.Walk, ofOneCall bool) {
	for len(r.frames) > 0 {
		f := r.frames[0]
		if r.frames, r.begun = r.frames[1:], true; f.named {
			w.Add(f.id)
		}
		if f.endsCall && ofOneCall {
			return
		}
	}
}

// End implements managed.Runtime. It adds the frames whose calls of the interpreter lay beyond the
// copy of the stack, or in a part of it that has no symbol.
func (r *Runtime) End(w managed.Walk, _ bool) { r.addFrames(w, false) }

// Fork implements managed.Runtime.
func (r *Runtime) Fork(child managed.Process) managed.Runtime {
	return &Runtime{shared: r.shared, process: child, facts: r.facts, cFrame: r.cFrame}
}

// add appends a frame from what either reader has found of it. c is nil for one that only marks a call.
func (r *Runtime) add(c *code, offset int, endsCall bool) {
	f := frame{endsCall: endsCall}
	if f.named = c != nil && !c.isShim(); f.named {
		f.id = c.frameAt(r.process, offset)
	}
	r.buffer = append(r.buffer, f)
}
