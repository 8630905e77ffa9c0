package cpython

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// A thread is a PyThreadState, with an address that it keeps on its C stack.
type thread struct{ state, anchor uint64 }

const (
	maxThreads = 4096
	// interpreterFrameBytes is more than a call of the C interpreter takes of the stack.
	interpreterFrameBytes = 16 << 10
	// ownedByC is the first owner of a frame that only marks a call of the C interpreter, from 3.12 on.
	ownedByC = 3
	// tagBits of a reference to a code object are not part of its address, from 3.14 on.
	tagBits = 3
	// The members of every object, of a string, and of a bytes object.
	typeOffset, lengthOffset, stateOffset, bytesOffset = 8, 16, 32, 32
)

func (r *Runtime) word(addr uint64) uint64 {
	var b [8]byte
	if _, err := r.process.ReadAt(b[:], int64(addr)); err != nil {
		return 0
	}
	return binary.LittleEndian.Uint64(b[:])
}

func (r *Runtime) innermostFrame(state uint64) uint64 {
	frame := r.word(state + uint64(r.facts.Frame))
	if frame != 0 && (r.facts.Minor == 11 || r.facts.Minor == 12) {
		return r.word(frame + uint64(r.facts.FrameInCFrame))
	}
	return frame
}

// A rawFrame is what is needed of one.
type rawFrame struct {
	code, previous uint64
	offset         int // of its instruction in the bytecode
	endsCall       bool
}

func (r *Runtime) readFrame(addr uint64) (f rawFrame, ok bool) {
	var buffer [128]byte
	o, le := r.facts, binary.LittleEndian
	b := buffer[:max(o.Code+8, o.Previous+8, o.Instruction+8, o.Entry+1)]
	if _, err := r.process.ReadAt(b, int64(addr)); err != nil {
		return f, false
	}
	f.code, f.previous = le.Uint64(b[o.Code:])&^tagBits, le.Uint64(b[o.Previous:])
	f.offset = int(int32(le.Uint64(b[o.Instruction:]) - f.code - uint64(o.Bytecode)))
	switch {
	case o.Minor == 10:
		const bytesPerInstruction = 2
		f.offset, f.endsCall = bytesPerInstruction*int(int32(le.Uint32(b[o.Instruction:]))), true
	case o.Minor == 11:
		f.endsCall = b[o.Entry] != 0
	case b[o.Entry] >= ownedByC:
		f.code, f.endsCall = 0, true
	}
	return f, true
}

// anchorOf returns the address of what the innermost call of the interpreter keeps on the C stack.
func (r *Runtime) anchorOf(state uint64) uint64 {
	if r.cFrame != 0 {
		return r.word(state + uint64(r.cFrame))
	}
	addr := r.innermostFrame(state)
	for range maxFrames {
		f, ok := r.readFrame(addr)
		if !ok {
			break
		}
		if f.endsCall {
			return addr
		}
		addr = f.previous
	}
	return 0
}

// findThread knows a thread's state by its stack, which needs no id of any namespace.
func (r *Runtime) findThread(evaluatorSP uint64) uint64 {
	onStack := func(t thread) bool { return r.firstSP <= t.anchor && t.anchor < evaluatorSP+interpreterFrameBytes }
	if len(r.threads) > 0 {
		distance := func(t thread) uint64 { return max(t.anchor, evaluatorSP) - min(t.anchor, evaluatorSP) }
		nearest := slices.MinFunc(r.threads, func(a, b thread) int { return cmp.Compare(distance(a), distance(b)) })
		if nearest.anchor = r.anchorOf(nearest.state); onStack(nearest) {
			return nearest.state
		}
	}
	o, steps := r.facts, 0
	r.threads = r.threads[:0]
	for in := r.word(o.Runtime + uint64(o.Interpreters)); in != 0 && steps < maxThreads; in = r.word(in + uint64(o.NextInterpreter)) {
		steps++
		for state := r.word(in + uint64(o.Threads)); state != 0 && steps < maxThreads; state = r.word(state + uint64(o.NextThread)) {
			r.threads = append(r.threads, thread{state, r.anchorOf(state)})
			steps++
		}
	}
	found := thread{anchor: math.MaxUint64}
	for _, t := range r.threads {
		if onStack(t) && t.anchor < found.anchor {
			found = t
		}
	}
	return found.state
}

// fromProcess reads the frames of a thread that stands still.
func (r *Runtime) fromProcess(evaluatorSP uint64) (whole bool) {
	r.buffer = r.buffer[:0]
	state := r.findThread(evaluatorSP)
	if state == 0 {
		return false
	}
	for addr := r.innermostFrame(state); addr != 0; {
		f, ok := r.readFrame(addr)
		var c *code
		if ok && f.code != 0 {
			c = r.readCode(f.code)
			ok = c != nil
		}
		if !ok || len(r.buffer) == maxFrames {
			return false
		}
		r.add(c, f.offset, f.endsCall)
		addr = f.previous
	}
	return true
}

// A codeHeader tells a code object from an earlier one at the same address.
type codeHeader struct {
	addr, name, file, lines uint64
	firstLine               int32
	// The start of its table of lines, with the length.
	linesStart [bytesOffset + 8 - lengthOffset]byte
	fileHash   uint64
}

func (r *Runtime) readCode(addr uint64) *code {
	var buffer [256]byte
	o, le := r.facts, binary.LittleEndian
	b := buffer[:max(o.Name, o.File, o.Lines)+8]
	if _, err := r.process.ReadAt(b, int64(addr)); err != nil || le.Uint64(b[typeOffset:]) != o.CodeType {
		return nil
	}
	h := codeHeader{addr: addr, name: le.Uint64(b[o.Name:]), file: le.Uint64(b[o.File:]), lines: le.Uint64(b[o.Lines:]), firstLine: int32(le.Uint32(b[o.FirstLine:]))}
	if _, err := r.process.ReadAt(h.linesStart[:], int64(h.lines+lengthOffset)); err != nil {
		return nil
	}
	h.fileHash = r.word(h.file + lengthOffset + 8)
	if known := r.readCodes[h]; known != nil {
		return known
	}
	lines := make([]byte, min(le.Uint64(h.linesStart[:]), maxLinesBytes))
	if _, err := r.process.ReadAt(lines, int64(h.lines+bytesOffset)); err != nil {
		return nil
	}
	if r.readCodes == nil || len(r.readCodes) == maxCodes {
		r.readCodes = map[codeHeader]*code{}
	}
	r.readCodes[h] = r.codeOf(CopiedCode{FirstLine: h.firstLine, Name: r.readString(h.name), File: r.readString(h.file), Lines: lines})
	return r.readCodes[h]
}

// readString returns the bytes of a string object.
func (r *Runtime) readString(addr uint64) []byte {
	const longest = 4096
	object := make([]byte, stateOffset+1)
	if _, err := r.process.ReadAt(object, int64(addr)); err != nil {
		return nil
	}
	start, width, length := r.facts.shapeOf(object)
	object = make([]byte, start+width*min(length, longest))
	n, _ := r.process.ReadAt(object, int64(addr))
	return object[:n]
}
