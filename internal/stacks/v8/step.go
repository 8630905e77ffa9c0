package v8

import "github.com/ringtoll/ringtoll/internal/stacks/managed"

// A callee is a kind of frame, as far as it bears on the line of its caller.
type callee uint8

const (
	nativeCallee callee = iota // none, or one of C++
	// A handlerCallee may be the interpreter's own, in the middle of a bytecode. It brings the offset
	// in the function's frame up to date only before it calls other code of V8's.
	handlerCallee
	properCallee
)

// A frame is the slots that a function has beneath its frame pointer. Those not yet filled are 0.
type frame struct{ context, closure, bytecode, offset ref }

// instruction returns an address within the instruction at which the walk stands.
func instruction(w managed.Walk) uint64 {
	pc, exact := w.PC()
	if exact {
		return pc
	}
	return pc - 1
}

// Step leaves out the frames of V8's builtins, so that a stack is the same in every tier.
func (r *runtime) Step(w managed.Walk) managed.Outcome {
	kind := w.CodeAt(instruction(w))
	if kind == managed.CompiledCode {
		r.inner = nativeCallee
		return managed.Native
	}
	fp, known := w.FP()
	if !known || fp < w.SP() || fp%wordSize != 0 {
		w.Unsure(hintUnread)
		return managed.Native
	}
	callerFP, _ := w.Word(fp) // it lies beneath the next
	callerPC, ok := w.Word(fp + frameCallerPC)
	if !ok {
		return managed.Lost
	}
	slot := func(below uint64) ref {
		if fp-w.SP() < below {
			return 0
		}
		v, _ := w.Word(fp - below) // as above
		return ref(v)
	}
	f := frame{slot(frameContext), slot(frameClosure), slot(frameBytecode), slot(frameOffset)}
	inner, frameType := r.inner, uint64(f.context>>1)
	r.inner = properCallee
	switch {
	case f.context.isObject() && f.closure.isObject():
		if !r.addFunction(w, f, kind, inner) {
			w.Unsure(r.hintFor(w, f))
			return managed.Native
		}
	case frameType == r.wasmFrame:
		return managed.Native
	case frameType == r.stubFrame && inner == nativeCallee:
		r.inner = handlerCallee
	}
	w.Return(callerPC, fp+frameCallerSP, callerFP)
	return managed.Returned
}

func (r *runtime) hintFor(w managed.Walk, f frame) string {
	switch {
	case w.Still():
		return hintUnread
	case r.gone(f.closure):
		return hintGone
	}
	return hintMoved
}

// addFunction adds the frames of a function, and reports whether it could tell which that is.
func (r *runtime) addFunction(w managed.Walk, f frame, kind managed.Code, inner callee) bool {
	pc, exact := w.PC()
	_, isBuiltin := r.builtins[pc]
	home := inFile
	if kind == managed.GeneratedCode && !isBuiltin {
		switch c := r.codeAt(instruction(w), f.closure); {
		case c == nil:
			home = outsideCode
		case c.tier >= tiers:
			home = inCode
		case r.runs(c, f):
			return add(w, r.framesAt(c, pc, exact))
		case !exact:
			// The closure has moved. But an earlier frame has shown the code to be in place, as it still is.
			return c.closure != 0 && c.function != nil && add(w, r.framesAt(c, pc, exact))
		}
	}
	if exact || inner == nativeCallee {
		return r.addCaller(w, f)
	}
	return r.addInterpreted(w, f, home, inner)
}

// A home is where a builtin is.
type home uint8

const (
	inFile home = iota
	// V8 can copy its builtins to beside the generated code. Code that has just been freed looks alike.
	outsideCode
	// With --interpreted-frames-native-stack each function has its own copy of the interpreter's entry.
	inCode
)

func add(w managed.Walk, frames []managed.FrameID) bool {
	for _, id := range frames {
		w.Add(id)
	}
	return len(frames) > 0
}

// addInterpreted takes a frame that has made a call from a builtin, which may be the interpreter.
func (r *runtime) addInterpreted(w managed.Walk, f frame, home home, inner callee) bool {
	pc, _ := w.PC()
	interprets, known := r.builtins[pc]
	if known && !interprets {
		return true
	}
	note := func(interprets bool) {
		if !known && home != inCode {
			r.builtins[pc] = interprets
			r.bytes += entryBytes / 4
		}
	}
	hasSlots := f.bytecode.isObject() && f.offset.isInt()
	if running := r.running(f.closure, f.bytecode); running != nil {
		at := place{position: noPosition}
		switch {
		case !hasSlots, home == outsideCode && !r.resumesBytecode(pc):
			// It is compiled code that has gone. What took over a loop does not keep the offset up.
			w.Unsure(r.hintFor(w, f))
		case inner == properCallee:
			at.position = int(running.positions.at(f.offset.int() + objectTag - int(r.bytecodeData)).position)
			fallthrough
		default:
			note(true)
		}
		w.Add(r.frame(running, at))
		return true
	}
	if known || !r.isBuiltin(f.closure) {
		return false
	}
	if !hasSlots || w.Still() { // else the closure may have taken another's place
		note(false)
	}
	return true
}

// resumesBytecode recognises the interpreter by what it does when a bytecode's handler returns.
func (r *runtime) resumesBytecode(pc uint64) bool {
	const loadBytecode = "\x4c\x8b\x65\xe0" // mov -0x20(%rbp),%r12
	return string(r.copyOf(pc, len(loadBytecode))) == loadBytecode
}

// isBuiltin reports whether a closure is one of V8's own, such as Array.prototype.forEach.
func (r *runtime) isBuiltin(closure ref) bool {
	shared := r.sharedOf(closure)
	script := r.typeOf(r.field(shared, r.sharedScript))
	return r.typeOf(shared) == r.types.shared && script != noType && script != r.types.script && r.bytecodeIn(r.field(shared, sharedData)) == 0
}

// addCaller is for code that has no frame, or none yet or any more, so that f is its caller's.
func (r *runtime) addCaller(w managed.Walk, f frame) bool {
	// A prologue may have pushed the frame pointer, or called a builtin to do so.
	const mostPushed = 2
	for i := range uint64(mostPushed + 1) {
		pc, _ := w.Word(w.SP() + i*wordSize) // 0 is in no code
		kind := w.CodeAt(pc - 1)
		if _, isBuiltin := r.builtins[pc]; isBuiltin || kind == managed.BareCode {
			break
		}
		if kind != managed.GeneratedCode {
			continue
		}
		if c := r.codeAt(pc-1, f.closure); c != nil && c.tier < tiers && r.runs(c, f) {
			return add(w, r.framesAt(c, pc, false))
		}
	}
	running := r.running(f.closure, f.bytecode)
	if running == nil && w.Still() {
		running = r.functionAt(r.sharedOf(f.closure))
	}
	if running != nil {
		w.Add(r.frame(running, place{position: noPosition}))
	}
	return running != nil || f.offset == 0 && f.bytecode == 0 || r.isBuiltin(f.closure)
}
