package hotspot

import (
	"bytes"
	"iter"

	"golang.org/x/arch/x86/x86asm"
)

// The DWARF numbers of the registers that the interpreter gives a meaning.
const (
	rax = 0
	rbx = 3  // the method, on entry
	r13 = 13 // the caller's stack pointer on entry, and then the bytecode
)

const (
	longestInstruction = 15
	longestCall        = 7
)

// The JVM's assembler writes these one way only.
var (
	pushRBP    = []byte{0x55}
	movRBPRSP  = []byte{0x48, 0x8b, 0xec}
	vzeroupper = []byte{0xc5, 0xf8, 0x77}
)

var dwarfNumbers = map[x86asm.Arg]int{
	x86asm.RAX: 0, x86asm.RDX: 1, x86asm.RCX: 2, x86asm.RBX: 3, x86asm.RSI: 4, x86asm.RDI: 5,
	x86asm.R8: 8, x86asm.R9: 9, x86asm.R10: 10, x86asm.R11: 11, x86asm.R12: 12, x86asm.R13: 13, x86asm.R14: 14,
}

// instructions yields each with the offset of the next, up to the first that is not understood.
func instructions(code []byte) iter.Seq2[x86asm.Inst, int] {
	return func(yield func(x86asm.Inst, int) bool) {
		for at := 0; at < len(code); {
			inst, ok := decode(code[at:])
			if at += inst.Len; !ok || !yield(inst, at) {
				return
			}
		}
	}
}

func decode(code []byte) (inst x86asm.Inst, ok bool) {
	if bytes.HasPrefix(code, vzeroupper) {
		return x86asm.Inst{Op: x86asm.NOP, Len: len(vzeroupper)}, true
	}
	// The decoder indexes past the end of a vector instruction that is cut short.
	var padded [2 * longestInstruction]byte
	n := copy(padded[:longestInstruction], code)
	inst, err := x86asm.Decode(padded[:], 64)
	return inst, err == nil && inst.Op != 0 && 0 < inst.Len && inst.Len <= n
}

func endsWithCall(code []byte) bool {
	for at := range code {
		if inst, ok := decode(code[at:]); ok && inst.Op == x86asm.CALL && at+inst.Len == len(code) {
			return true
		}
	}
	return false
}

// entersFrame reports whether the code is about to set the frame pointer, having pushed it.
func entersFrame(code []byte) bool { return bytes.HasPrefix(code, movRBPRSP) }

// isPoll recognises a test of the safepoint page.
func isPoll(code []byte) bool {
	inst, ok := decode(code)
	page, inMemory := inst.Args[0].(x86asm.Mem)
	return ok && inst.Op == x86asm.TEST && inst.Args[1] == x86asm.EAX && inMemory && page.Disp == 0
}

// growth returns how many bytes some straight code takes from the stack.
func growth(code []byte) (size uint64) {
	for inst := range instructions(code) {
		if amount, constant := inst.Args[1].(x86asm.Imm); inst.Op == x86asm.SUB && inst.Args[0] == x86asm.RSP && constant {
			size += uint64(amount)
		} else if inst.Op == x86asm.PUSH {
			size += wordSize
		}
	}
	return size
}

// loopHead finds the first branch, in code that begins at addr, that goes back to limit or before.
func loopHead(code []byte, addr, limit uint64) (head uint64, ok bool) {
	for inst, next := range instructions(code) {
		distance, branches := inst.Args[0].(x86asm.Rel)
		if head = addr + uint64(next) + uint64(distance); branches && inst.Op != x86asm.CALL && head <= limit {
			return head, true
		}
		if inst.Op == x86asm.RET || inst.Op == x86asm.CALL {
			break
		}
	}
	return 0, false
}

// An exit says where the rest of an epilogue finds the caller.
type exit struct {
	// pc and fp are slots above the stack pointer, and sp is a distance above it.
	pc, sp, fp uint64
	popsFP     bool
	// The interpreter ends by taking the pc or the stack pointer from a register, whose number
	// then stands in that field.
	pcInRegister, spInRegister bool
}

// readExit follows code that does nothing but give up its frame and return. With jumps, it may
// also leave through a register.
func readExit(code []byte, jumps bool) (e exit, ok bool) {
	const mostInstructions = 10
	var popped x86asm.Arg
	count, savesPC := 0, false
	for inst := range instructions(code) {
		to, from := inst.Args[0], inst.Args[1]
		amount, constant := from.(x86asm.Imm)
		switch op := inst.Op; {
		case op == x86asm.NOP, op == x86asm.JA, op == x86asm.JB, op == x86asm.JE, op == x86asm.JNE:
		case op == x86asm.CMP && to == x86asm.RSP, (op == x86asm.MOV || op == x86asm.LEA) && to == x86asm.R10:
		case (op == x86asm.CMP || op == x86asm.TEST || op == x86asm.MOV) && isThreadField(to):
			savesPC = op == x86asm.MOV && from == x86asm.R10
		case op == x86asm.JMP && jumps:
			register, known := dwarfNumbers[to]
			if e.pcInRegister = to != popped; e.pcInRegister {
				e.pc = uint64(register)
			}
			return e, known
		case e.spInRegister:
			return exit{}, false
		// A poll on return notes its own address in the thread, and jumps to the safepoint.
		case op == x86asm.RET, op == x86asm.JMP && savesPC:
			e.pc, e.sp = e.sp, e.sp+wordSize
			return e, true
		case op == x86asm.ADD && to == x86asm.RSP && constant:
			e.sp += uint64(amount)
		case op == x86asm.POP && to == x86asm.RBP:
			e.fp, e.popsFP, e.sp = e.sp, true, e.sp+wordSize
		case op == x86asm.POP:
			popped, e.pc, e.sp = to, e.sp, e.sp+wordSize
		case op == x86asm.MOV && to == x86asm.RSP && jumps:
			register, known := dwarfNumbers[from]
			if e.sp, e.spInRegister = uint64(register), true; !known {
				return exit{}, false
			}
		default:
			return exit{}, false
		}
		if count++; count == mostInstructions {
			break
		}
	}
	return exit{}, false
}

// isThreadField recognises an operand in the JavaThread, which generated code keeps in r15.
func isThreadField(arg x86asm.Arg) bool {
	m, ok := arg.(x86asm.Mem)
	return ok && m.Base == x86asm.R15
}
