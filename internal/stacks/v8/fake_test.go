package v8

import (
	"encoding/binary"
	"io"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

const (
	heapStart = 0x10000
	stackTop  = 0x900000
	builtinPC = 0x700000
)

// fakeLayout is that of Node 24, with made-up types.
func fakeLayout() *layout {
	l := &layout{
		release: releases[[2]uint64{13, 6}], closureShared: 32, sharedName: 24, sharedScript: 40, bytecodeData: 64, scopeVariables: 5,
		deoptLiterals: 3, deoptShared: 7, deoptInlining: 8, baselineKind: 10, stubFrame: 18, wasmFrame: 4,
		bytecodeSizes: []byte{1, 1, 1, 1, 2, 1, 1, 1, 1, 3, 1, 1, 1, 1, 5},
	}
	t := &l.types
	t.bytecode, t.bytes, t.trustedBytes, t.code, t.stream = 200, 201, 202, 203, 204
	t.interpreterData, t.scope, t.script, t.shared, t.sharedWrapper = 205, 206, 207, 208, 209
	return l
}

const otherType = 300

// A fakeProcess has one stretch of memory, in which a test lays out objects.
type fakeProcess struct {
	memory []byte
	frames []managed.Frame
	reads  int
	// released is the start of a block that cannot be read.
	released uint64
}

func (p *fakeProcess) PID() int { return 1 }

func (p *fakeProcess) Intern(f managed.Frame) managed.FrameID {
	p.frames = append(p.frames, f)
	return managed.FrameID(len(p.frames) - 1)
}

// ReadAt takes the memory to fill whole pages.
func (p *fakeProcess) ReadAt(into []byte, addr int64) (int, error) {
	p.reads++
	if addr -= heapStart; addr < 0 || uint64(addr+heapStart) == p.released || addr+int64(len(into)) > int64(len(p.memory)+4095)&^4095 {
		return 0, io.ErrUnexpectedEOF
	}
	clear(into)
	copy(into, p.memory[min(int(addr), len(p.memory)):])
	return len(into), nil
}

func integer(n int) ref { return ref(n) << 32 }

func (p *fakeProcess) words(words ...ref) ref {
	p.memory = append(p.memory, make([]byte, -len(p.memory)&15)...)
	object := ref(heapStart + len(p.memory) + objectTag)
	for _, word := range words {
		p.memory = binary.LittleEndian.AppendUint64(p.memory, uint64(word))
	}
	return object
}

func (p *fakeProcess) set(object ref, offset uint64, value ref) {
	binary.LittleEndian.PutUint64(p.memory[object.addr()-heapStart+offset:], uint64(value))
}

func (p *fakeProcess) object(objectType uint64, fields ...ref) ref {
	return p.words(append([]ref{p.words(0, integer(int(objectType)))}, fields...)...)
}

func (p *fakeProcess) sequence(objectType uint64, data string) ref {
	object := p.object(objectType, integer(len(data)))
	p.memory = append(p.memory, data...)
	return object
}

func (p *fakeProcess) string(text string) ref { return p.sequence(oneByteString, text) }

func (p *fakeProcess) array(elements ...ref) ref {
	return p.object(otherType, append([]ref{integer(len(elements))}, elements...)...)
}

func encodeSource(s source) int64 { return int64(s.position+1)<<1 | int64(s.inlining+1)<<31 }

func encodePositions(all ...position) string {
	var table []byte
	last, bits := int32(entryOffset), int64(0)
	for _, p := range all {
		table = binary.AppendVarint(binary.AppendVarint(table, int64(p.offset-last)), encodeSource(p.source)-bits)
		last, bits = p.offset, encodeSource(p.source)
	}
	return string(table)
}

// A fakeFunction makes a call on line 2 of its script from offset 0, and one on line 3 from offset 4.
type fakeFunction struct{ closure, shared, bytecode ref }

func (p *fakeProcess) function(name string) (f fakeFunction) {
	t := fakeLayout().types
	text := p.object(pairedString, integer(9), p.string("a\r"), p.object(slicedString, integer(7), p.string("..\nb()\nc()"), integer(2)))
	script := p.object(t.script, text, p.string("/"+name+".js"), 0, 0, 0, 0, 0, integer(len(p.memory)))
	table := p.sequence(t.trustedBytes, encodePositions(position{0, source{3, notInlined}}, position{4, source{7, notInlined}}))
	f.bytecode = p.object(t.bytecode, integer(8), 0, table, 0, 0, 0, 0, 0x04_00_04_00_04_00_04_00>>8)
	scope := p.object(t.scope, 1<<12, 0, 0, 0, 0, p.string(name), 0)
	f.shared = p.object(t.shared, f.bytecode, 0, scope, 0, script)
	f.closure = p.object(otherType, 0, 0, 0, f.shared)
	return f
}

// interpreted returns a frame of the function at an offset in its bytecode.
func (f fakeFunction) interpreted(offset int) fakeFrame {
	return fakeFrame{builtinPC, frame{context: f.closure, closure: f.closure, bytecode: f.bytecode, offset: integer(offset + 63)}}
}

// optimised returns a frame in which line 3 of the function has called line 2 of another, inlined.
func (p *fakeProcess) optimised(f, callee fakeFunction) fakeFrame {
	const size, call = 32, 0xe8 << 24
	l := fakeLayout()
	inlinings := binary.LittleEndian.AppendUint64(nil, uint64(encodeSource(source{7, notInlined})))
	data := p.array(0, integer(1), 0, p.array(callee.shared|weakTag), 0, 0, 0, p.object(l.types.sharedWrapper, f.shared),
		p.sequence(l.types.trustedBytes, string(append(inlinings, make([]byte, 8)...))))
	table := p.sequence(l.types.trustedBytes, encodePositions(position{0, source{3, 0}}))
	object := p.object(l.types.code, data, table, 0, 0, 0, integer(int(l.baselineKind+turbofan)), size)
	stream := p.object(l.types.stream, object, 0, 0, call, 0, 0, 0, 0, 0)
	p.set(object, codeStream, stream)
	p.set(object, codeStart, ref(stream.addr()+32))
	return fakeFrame{stream.addr() + 40, frame{context: f.closure, closure: f.closure}}
}

type fakeFrame struct {
	pc uint64
	frame
}

// A fakeWalk stands at one frame, which another of V8's has called.
type fakeWalk struct {
	managed.Walk
	fakeFrame
	exact bool
	added []managed.FrameID
	hint  string
}

func (w *fakeWalk) PC() (uint64, bool)     { return w.pc, w.exact }
func (w *fakeWalk) SP() uint64             { return stackTop - 64 }
func (w *fakeWalk) FP() (uint64, bool)     { return stackTop, true }
func (w *fakeWalk) Generated() bool        { return w.pc != builtinPC }
func (w *fakeWalk) Symbol() string         { return "" }
func (w *fakeWalk) Still() bool            { return false }
func (w *fakeWalk) Add(id managed.FrameID) { w.added = append(w.added, id) }
func (w *fakeWalk) Return(_, _, _ uint64)  {}
func (w *fakeWalk) Unsure(hint string)     { w.hint = hint }

func (w *fakeWalk) CodeAt(addr uint64) managed.Code {
	if addr-heapStart < builtinPC/2 {
		return managed.GeneratedCode
	}
	return managed.BareCode
}

func (w *fakeWalk) Word(addr uint64) (uint64, bool) {
	slots := map[uint64]ref{frameContext: w.context, frameClosure: w.closure, frameBytecode: w.bytecode, frameOffset: w.offset, frameFeedback: w.feedback}
	return uint64(slots[stackTop-addr]), true
}
