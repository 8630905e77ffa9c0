package hotspot

import (
	"bytes"
	"slices"
	"sort"
	"strings"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

// The slots of an interpreted frame, in bytes below the frame pointer.
const (
	callerSPSlot = 1 * wordSize
	methodSlot   = 3 * wordSize
	mirrorSlot   = 4 * wordSize
	bytecodeSlot = 8 * wordSize
)

// The interpreter is generated once, as a row of codelets.
type interpreter struct {
	start    uint64
	code     block
	codelets []codelet
}

type codelet struct {
	start uint64
	// enter is where the entry of a method sets the frame pointer, or its end if it never does.
	// It is 0 in other codelets.
	enter uint64
}

func (in *interpreter) holds(pc uint64) bool { return pc-in.start < uint64(len(in.code)) }

func (in *interpreter) codeletAt(pc uint64) codelet {
	return in.codelets[sort.Search(len(in.codelets), func(i int) bool { return in.codelets[i].start > pc })-1]
}

// loadInterpreter is called once a thread has been seen in it, when it is complete. So is the
// archive of shared classes by then.
func (j *jvm) loadInterpreter() {
	queue := j.mem.u64(j.static.interpreter)
	in := interpreter{start: j.mem.u64(queue + j.stubQueue.buffer)}
	in.code = j.mem.read(in.start, j.mem.u32(queue+j.stubQueue.end))
	names, enter := namePool{mem: &j.mem}, slices.Concat(pushRBP, movRBPRSP)
	const smallestCodelet = 16
	for at := uint64(0); at < uint64(len(in.code)); {
		code := in.code.from(at)
		size := code.u32(j.codelet.size)
		if size < smallestCodelet || size > uint64(len(code)) {
			return
		}
		c := codelet{start: in.start + at}
		if strings.Contains(names.at(code.u64(j.codelet.description)), "method entry point") {
			c.enter = c.start + size
			if i := bytes.Index(code[:size], enter); i >= 0 {
				c.enter = c.start + uint64(i+len(pushRBP))
			}
		}
		in.codelets, at = append(in.codelets, c), at+size
	}
	if !j.mem.gone {
		j.code.interpreter = in
		j.methods.sharedLow, j.methods.sharedHigh = j.mem.u64(j.static.sharedLow), j.mem.u64(j.static.sharedHigh)
	}
}

// stepInterpreted adds an interpreted frame, and returns its caller.
func (j *jvm) stepInterpreted(w managed.Walk, f frame) (frame, bool) {
	in := &j.code.interpreter
	if f.exact {
		if e, ok := readExit(in.code.from(f.pc-in.start), true); ok {
			return j.firstPlausible(w, f, e.caller(w, f))
		}
	}
	if f.first {
		if c := in.codeletAt(f.pc); f.pc <= c.enter {
			return j.stepEntering(w, f, c)
		} else if f.exact && c.enter != 0 && f.fp-f.sp < bytecodeSlot {
			return j.stepHalfBuilt(w, f)
		}
	}
	if size := f.fp - f.sp; size < bytecodeSlot || size > maxFrameSize {
		w.Unsure(j.whyUnread(hintStub))
		return frame{}, false
	}
	caller, ok := f.callerByFP(w)
	if !ok { // the copy of the stack has ended
		return frame{}, false
	}
	j.addInterpreted(w, f)
	caller.sp, ok = w.Word(f.fp - callerSPSlot)
	return caller, ok && caller.sp > f.fp
}

// stepEntering leaves a method that has no frame yet. Its return address is on top of the stack,
// or in rax while the locals are pushed.
func (j *jvm) stepEntering(w managed.Walk, f frame, c codelet) (frame, bool) {
	sp, _ := w.Register(r13)
	inRegister, _ := w.Register(rax)
	top := f.sp
	if f.pc == c.enter {
		top += wordSize
	}
	onStack, _ := w.Word(top)
	return j.firstPlausible(w, f, frame{pc: onStack, sp: sp, fp: f.fp}, frame{pc: inRegister, sp: sp, fp: f.fp})
}

// stepHalfBuilt leaves a method whose frame is still being pushed.
func (j *jvm) stepHalfBuilt(w managed.Walk, f frame) (frame, bool) {
	caller, _ := f.callerByFP(w)
	if caller.sp, _ = w.Register(r13); f.sp < f.fp {
		caller.sp, _ = w.Word(f.fp - callerSPSlot)
	}
	return j.firstPlausible(w, f, caller)
}

func (j *jvm) addInterpreted(w managed.Walk, f frame) {
	switch m, bci := j.interpretedPlace(w, f); {
	case m == nil || !w.Still() && (j.inDoubt(&m.lease) || !j.vouches(w, f, m)):
		w.Add(j.unnamed)
		w.Unsure(j.whyUnread(hintChanged))
	case !m.class.hidden():
		w.Add(j.frameOf(m, bci, false))
	}
}

// interpretedPlace returns nil unless the frame's method and bytecode belong together.
func (j *jvm) interpretedPlace(w managed.Walk, f frame) (m *method, bci int) {
	addr, _ := w.Word(f.fp - methodSlot)
	if m = j.methodAt(addr); m == nil || m.native {
		return m, noBytecode
	}
	saved, _ := w.Word(f.fp - bytecodeSlot)
	if saved-m.code >= m.codeSize {
		return nil, 0
	}
	// The slot is written only before a call.
	if live, known := w.Register(r13); f.first && known && live-m.code < m.codeSize {
		saved = live
	}
	return m, int(saved - m.code)
}

// vouches reports whether a class that can be unloaded is the one that a frame was in, rather than
// one that has taken its address since. The frame holds its java.lang.Class, unless that has moved.
func (j *jvm) vouches(w managed.Walk, f frame, m *method) bool {
	if !m.class.unloadable || m.vouched {
		return true
	}
	mirror, _ := w.Word(f.fp - mirrorSlot)
	m.vouched = j.heap.sameObject(j, mirror, j.resolve(m.class.mirror))
	return m.vouched
}
