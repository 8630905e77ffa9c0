package hotspot

import (
	"math"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

const (
	maxFrames = 4096
	// maxFrameSize is more than the locals and operands that a method can have.
	maxFrameSize = 2 << 20
)

// A frame is one of generated code. Its sp is as it was at the call, before any adapter moved it.
type frame struct {
	pc, sp, fp uint64
	exact      bool // as for Walk.PC
	first      bool // the walk's registers are this frame's
}

// callerAt returns the caller of a frame whose return address is in a slot.
func (f frame) callerAt(w managed.Walk, slot uint64) frame {
	pc, _ := w.Word(slot) // 0 is in no code
	return frame{pc: pc, sp: slot + wordSize, fp: f.fp}
}

// callerAbove returns the caller of a frame that has saved the frame pointer in a slot, next to
// the return address.
func callerAbove(w managed.Walk, slot uint64) (frame, bool) {
	fp, _ := w.Word(slot)
	pc, ok := w.Word(slot + wordSize)
	return frame{pc: pc, sp: slot + 2*wordSize, fp: fp}, ok
}

func (f frame) callerByFP(w managed.Walk) (frame, bool) {
	if f.fp-f.sp > maxFrameSize || f.fp%wordSize != 0 {
		return frame{}, false
	}
	return callerAbove(w, f.fp)
}

func (f frame) callerBySize(w managed.Walk, b *blob) (frame, bool) {
	if b.frameSize < 2*wordSize {
		return frame{}, false
	}
	return callerAbove(w, f.sp+b.frameSize-2*wordSize)
}

func (e exit) caller(w managed.Walk, f frame) frame {
	caller := frame{sp: f.sp + e.sp, fp: f.fp}
	if e.pcInRegister {
		caller.pc, _ = w.Register(int(e.pc))
	} else {
		caller.pc, _ = w.Word(f.sp + e.pc)
	}
	if e.spInRegister {
		caller.sp, _ = w.Register(int(e.sp))
	}
	if e.popsFP {
		caller.fp, _ = w.Word(f.sp + e.fp)
	}
	return caller
}

// walk adds frames until it comes to the native code that called Java.
func (j *jvm) walk(w managed.Walk, f frame) managed.Outcome {
	for range maxFrames {
		var s *site
		if f.pc != j.code.callStubReturn && !j.code.interpreter.holds(f.pc) {
			s = j.siteOf(w, f)
		}
		var caller frame
		var ok bool
		switch {
		case j.inCallStub(f), s != nil && s.blob.kind == upcallBlob && s.stage == inBody:
			if caller, ok = f.callerByFP(w); !ok {
				return managed.Lost
			}
			w.Return(caller.pc, caller.sp, caller.fp)
			return managed.Returned
		case s != nil && s.blob.kind == startBlob:
			return managed.Lost
		case s != nil && returnToNative(w, f, s):
			return managed.Returned
		case j.code.interpreter.holds(f.pc):
			caller, ok = j.stepInterpreted(w, f)
		case s == nil || !w.Still() && j.inDoubt(&s.lease):
			caller, ok = j.stepUnknown(w, f)
		case s.blob.isMethod():
			caller, ok = j.stepCompiled(w, f, s)
		default:
			caller, ok = j.stepStub(w, f, s)
		}
		if !ok {
			return managed.Lost
		}
		f = caller
	}
	return managed.Lost
}

// inCallStub reports whether a frame is the one through which native code calls Java.
func (j *jvm) inCallStub(f frame) bool {
	// It has its frame for at least so many bytes around the call.
	const before, after = 64, 32
	return f.pc == j.code.callStubReturn || f.exact && f.pc-(j.code.callStubReturn-before) < before+after
}

// returnToNative leaves a stub that was called by the JVM's own code or by JNI, if it was.
func returnToNative(w managed.Walk, f frame, s *site) bool {
	const largestFrame = 8 * wordSize
	if !f.exact || s.blob.kind != stubBlob || s.blob.frameSize != 0 {
		return false
	}
	caller := f.callerAt(w, f.sp)
	byFP, _ := f.callerByFP(w)
	// A stub that has a frame may have an old return address on top of it.
	if w.CodeAt(byFP.pc) == managed.GeneratedCode {
		return false
	}
	if w.CodeAt(caller.pc) == managed.NoCode && f.fp-f.sp < largestFrame {
		caller = byFP
	}
	if w.CodeAt(caller.pc) != managed.CompiledCode {
		return false
	}
	w.Return(caller.pc, caller.sp, caller.fp)
	return true
}

// siteOf returns the site of a frame that is not known to be interpreted, or nil.
func (j *jvm) siteOf(w managed.Walk, f frame) *site {
	s := j.siteAt(f.pc, f.exact)
	switch {
	case s == nil:
	case s.blob.kind == interpreterBlob && j.code.interpreter.code == nil:
		j.loadInterpreter()
	case !f.exact && s.blob.deoptimized(f.pc):
		pc, _ := w.Word(f.sp + s.blob.originalPC)
		if original := j.siteAt(pc, false); original != nil && original.blob.start == s.blob.start && original.frames != nil {
			return original
		}
		return nil
	}
	return s
}

func (j *jvm) stepCompiled(w managed.Walk, f frame, s *site) (frame, bool) {
	for _, id := range s.frames {
		w.Add(id)
	}
	if s.hint != "" {
		w.Unsure(s.hint)
	}
	if s.stage != inBody {
		return j.firstPlausible(w, f, s.callerAtEdge(w, f))
	}
	bySize, ok := f.callerBySize(w, s.blob)
	if !f.first || !ok {
		return bySize, ok
	}
	// A native method's wrapper moves the stack pointer around its slow paths. In a compiled
	// method, so do the stubs that follow its return and the barriers of some collectors.
	if s.blob.kind == nativeBlob {
		byFP, _ := f.callerByFP(w)
		return j.firstPlausible(w, f, bySize, byFP)
	}
	if f.exact {
		return j.firstPlausible(w, f, bySize)
	}
	return bySize, true
}

// callerAtEdge returns the caller of a site in a prologue or an epilogue.
func (s *site) callerAtEdge(w managed.Walk, f frame) frame {
	if s.stage == inEpilogue {
		return s.exit.caller(w, f)
	}
	caller := f.callerAt(w, f.sp+s.depth)
	if s.depth > 0 && f.fp == f.sp+s.depth-wordSize { // it has been pushed and set
		caller.fp, _ = w.Word(f.fp)
	}
	return caller
}

// stepStub leaves code that belongs to no method. Stubs follow no one rule, so each way is tried.
func (j *jvm) stepStub(w managed.Walk, f frame, s *site) (frame, bool) {
	if s.stage != inBody {
		return j.firstPlausible(w, f, s.callerAtEdge(w, f))
	}
	var frameless, moved, byFP, barrier frame
	bySize, inCopy := f.callerBySize(w, s.blob)
	if !f.exact && s.blob.frameSize != 0 && !inCopy {
		return frame{}, false
	}
	if f.exact {
		frameless = f.callerAt(w, f.sp)
	}
	if f.exact && s.blob.kind == adapterBlob {
		// It keeps the return address in rax and the caller's stack pointer in r13, while it moves the arguments.
		inRegister, _ := w.Register(rax)
		moved = frameless
		moved.sp, _ = w.Register(r13)
		popped := frame{pc: inRegister, sp: f.sp, fp: f.fp}
		return j.firstPlausible(w, f, moved, frameless, frame{pc: inRegister, sp: moved.sp, fp: f.fp}, popped)
	}
	if j.ownsFP(w, f) {
		byFP, _ = f.callerByFP(w)
		// The barrier at the entry of a compiled method pushes a word before it makes its frame.
		if cookie := byFP.pc; cookie == math.MaxUint64 {
			barrier = byFP.callerAt(w, byFP.sp)
		}
	}
	if f.exact {
		return j.firstPlausible(w, f, frameless, byFP, barrier, bySize)
	}
	return j.firstPlausible(w, f, bySize, byFP, barrier)
}

// ownsFP reports whether the frame pointer may be a stub's own. Compiled code can leave that of an
// outer interpreted frame in the register, which would pass over the frames between.
func (j *jvm) ownsFP(w managed.Walk, f frame) bool {
	if f.fp-f.sp < bytecodeSlot {
		return true
	}
	sp, _ := w.Word(f.fp - callerSPSlot)
	if sp-f.fp > maxFrameSize {
		return true
	}
	f.first = false
	m, _ := j.interpretedPlace(w, f)
	return m == nil
}

// stepUnknown goes on from code that has been freed, or whose process has ended. Only a frame
// pointer can help: that of the frame itself, or of an outer interpreted one.
func (j *jvm) stepUnknown(w managed.Walk, f frame) (frame, bool) {
	if !j.code.holds(f.pc) {
		w.Unsure(j.whyUnread(hintStub))
		return frame{}, false
	}
	if j.isReturnBarrier(f) {
		w.Unsure(hintVirtual)
		return frame{}, false
	}
	w.Add(j.unnamed)
	w.Unsure(j.whyUnread(hintChanged))
	if caller, ok := f.callerByFP(w); ok && j.ownsFP(w, f) && j.code.interpreter.holds(caller.pc) {
		return caller, true
	}
	return frame{}, false
}

// isReturnBarrier recognises the stub that a virtual thread returns to for more of its frames. No
// other return address leads to the start of a stub.
func (j *jvm) isReturnBarrier(f frame) bool {
	if j.version < java21 || f.exact {
		return false
	}
	s := j.siteAt(f.pc, true)
	return s != nil && s.blob.kind == stubBlob
}

// firstPlausible chooses among the possible callers of a frame.
func (j *jvm) firstPlausible(w managed.Walk, f frame, callers ...frame) (frame, bool) {
	for _, caller := range callers {
		if caller.sp-f.sp <= maxFrameSize && j.plausible(w, caller, true) {
			return caller, true
		}
	}
	// With a choice of one, the next step can tell better what is wrong with it.
	if len(callers) == 1 && !j.code.interpreter.holds(callers[0].pc) && j.isReturnBarrier(callers[0]) {
		return callers[0], true
	}
	w.Unsure(j.whyUnread(hintStub))
	return frame{}, false
}

// plausible reports whether a frame is at a call. Stacks are full of old return addresses, so with
// deeper its caller must be at one too.
func (j *jvm) plausible(w managed.Walk, f frame, deeper bool) bool {
	var s *site
	if f.pc != j.code.callStubReturn && !j.code.interpreter.holds(f.pc) {
		if s = j.siteOf(w, f); s == nil {
			return !deeper && j.isReturnBarrier(f)
		}
	}
	switch {
	case j.code.interpreter.holds(f.pc) && deeper:
		m, _ := j.interpretedPlace(w, f)
		return f.fp-f.sp <= maxFrameSize && (m != nil || j.mem.gone)
	case s == nil || s.blob.kind == interpreterBlob:
		return f.fp-f.sp <= maxFrameSize
	case !deeper || !s.blob.isMethod():
		return true
	}
	caller, inCopy := f.callerBySize(w, s.blob)
	return !inCopy || j.plausible(w, caller, false) || j.mem.gone && j.code.holds(caller.pc)
}
