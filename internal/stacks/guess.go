package stacks

import (
	"encoding/binary"

	"github.com/ringtoll/ringtoll/internal/stacks/cfi"
)

// maxScan is how many words of a frame are searched for its return address.
const maxScan = 2048

// guess steps over a frame that no table covers. Whatever it takes for a return address must
// follow a call instruction, wherever the code can be read.
func (w *walker) guess(here, callee *location) bool {
	a := w.arch
	sp := w.values[a.sp]
	switch {
	case a == archARM64:
		if w.innermost && here.jit == nil && w.has(a.link) && w.callBefore(w.values[a.link]).found {
			return w.step(&a.leaf)
		}
	case a == arch386 && w.innermost && here.image != nil && here.image.path == vdsoPath:
		// The library could not be read. Nearly all calls are in __kernel_vsyscall, after three pushes.
		return w.step(&vsyscallRow)
	case here.image != nil && w.readCode(here):
		return true
	case w.innermost && here.jit == nil && w.callAt(sp).found:
		return w.step(&a.leaf)
	case a == archAMD64 && here.jit != nil && callee != nil && callee.image != nil && callee.image.isPython():
		return w.step(&pythonRow)
	}
	fp := w.values[a.fp]
	if !w.has(a.fp) || fp < sp || fp-sp > maxReach || fp%a.word != 0 {
		return false
	}
	if pc, ok := w.Word(fp + a.word); !ok || !w.mayReturnTo(pc) {
		return false
	}
	w.guessed = w.guessed || here.image == nil || !here.shape.value.framePointer
	return w.step(&a.record)
}

var (
	// __kernel_vsyscall pushes ecx, edx and ebp beneath its return address.
	vsyscallRow = cfi.Row{
		CFA: registerPlus(esp, 4*narrowWordSize), Return: eip,
		Saved: []cfi.Rule{savedAt(eip, -narrowWordSize), savedAt(ebp, -4*narrowWordSize)},
	}
	// CPython's trampolines for perf put one word on the stack, with or without a frame pointer.
	pythonRow = cfi.Row{CFA: registerPlus(rsp, 2*wordSize), Return: rip, Saved: []cfi.Rule{savedAt(rip, -wordSize)}}
)

// mayReturnTo reports whether a frame pointer's return address can be believed. Generated code
// pushes addresses that no call left, so any address in code will do, known yet or not.
func (w *walker) mayReturnTo(pc uint64) bool {
	return pc >= pageSize && (w.space.jit != nil || !w.space.Has(pc-1) || w.callBefore(pc).found)
}

// callBefore describes the call that returns to pc. Its target is an address in the process.
func (w *walker) callBefore(pc uint64) call {
	if w.arch == archARM64 {
		pc &= addressMask
	}
	reg := w.space.find(pc - 1)
	if reg == nil || reg.image == nil {
		return call{}
	}
	s := w.space.locationAt(pc - 1)
	return s.call.get(s.decodeCall)
}

func (w *walker) callAt(slot uint64) call {
	pc, _ := w.Word(slot) // 0 is in no mapping
	return w.callBefore(pc)
}

// findReturnSlot searches the stack for the return address of the function that begins at start,
// by the direct call that left it there.
func (w *walker) findReturnSlot(start uint64) (slot uint64, ok bool) {
	used := w.used
	for i := range uint64(maxScan) {
		slot = w.values[w.arch.sp] + i*w.arch.word
		pc, ok := w.Word(slot)
		if !ok {
			break
		}
		if c := w.callBefore(pc); c.direct && pc+uint64(c.distance) == start {
			w.guessed = true // an earlier call may have left it
			return slot, true
		}
	}
	w.used = used
	return 0, false
}

// loaded turns an address as linked, in the file of the current frame, into one in the process.
func (w *walker) loaded(here *location, linked uint64) uint64 {
	addr := w.values[w.arch.pc]
	if !w.exact {
		addr--
	}
	return addr - here.addr + linked
}

// readCode steps over an x86 function that has neither table nor frame pointer, as in musl.
func (w *walker) readCode(here *location) bool {
	shape := here.shape.get(here.readShape)
	if shape.framePointer && w.has(w.arch.fp) {
		return false
	}
	if moved := w.stepByEpilogue(here); moved || shape.start == 0 {
		return moved
	}
	slot, ok := w.returnSlot(here, shape)
	if !ok {
		return false
	}
	a := w.arch
	rules := [2]cfi.Rule{a.leaf.Saved[0], savedAt(a.fp, -int64(a.word+shape.savedFP))}
	row := cfi.Row{CFA: registerPlus(a.sp, int64(slot-w.values[a.sp]+a.word)), Return: a.pc, Saved: rules[:1]}
	if shape.savedFP != 0 {
		row.Saved = rules[:]
	}
	return w.step(&row)
}

// returnSlot finds a frame's return address from the size that its prologue gave it, and by a
// search if the frame has grown since.
func (w *walker) returnSlot(here *location, shape shape) (uint64, bool) {
	if slot := w.values[w.arch.sp] + shape.size; !shape.varies && w.callAt(slot).found {
		return slot, true
	}
	return w.findReturnSlot(w.loaded(here, shape.start))
}

// skipLeaf goes on from an arm64 leaf when the sample lacks the link register. The caller's own
// frame record lies at the stack pointer, and the call that it leads to shows who the caller is,
// though not at which line.
func (w *walker) skipLeaf(here *location) bool {
	a := w.arch
	record, below := w.values[a.sp], uint64(0)
	if here.isGo {
		record, below = record-8, 8 // Go keeps its record below the stack pointer
	}
	fp, ok := w.Word(record)
	pc, _ := w.Word(record + 8) // 0 follows no call
	c := w.callBefore(pc)
	if !ok || !c.found || fp <= record || fp-record > maxReach {
		return false
	}
	pc &= addressMask
	if caller := w.space.locationAt(pc + uint64(c.distance)); c.direct && caller != nil {
		w.stack = binary.LittleEndian.AppendUint32(w.stack, caller.index)
	}
	w.set(a.fp, fp)
	w.set(a.sp, fp+below)
	w.set(a.pc, pc)
	w.exact, w.innermost = false, false
	return true
}

// recoverFramePointer works out the register when a sample lacks it and no callee saved it. That
// is the rule for unoptimised code in a blocked thread, of which /proc gives only pc and sp.
func (w *walker) recoverFramePointer(here *location) {
	if w.arch == archARM64 {
		return
	}
	if slot, ok := w.returnSlot(here, here.shape.get(here.readShape)); ok {
		w.set(w.arch.fp, slot+w.arch.word-uint64(here.row.CFA.Offset))
	}
}
