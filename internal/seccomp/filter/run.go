package filter

import (
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
)

// A Result is what a program did with one call.
type Result struct {
	Action Action
	// Steps counts the instructions on the path, also when the kernel would skip them.
	Steps int
	// Cached is true when the kernel (since 5.11) allows the call without running the program.
	Cached bool
}

// Executed returns the number of instructions that the kernel runs.
func (r Result) Executed() int {
	if r.Cached {
		return 0
	}
	return r.Steps
}

// Run interprets p.
func (p Program) Run(c Call) Result {
	var (
		a, x     uint32
		scratch  [ScratchWords]uint32
		steps    int
		constant = true // the path is one that the kernel follows when it fills its cache
	)
	for pc := 0; ; pc++ {
		in := p[pc]
		steps++
		switch in.Op {
		case LoadWord:
			constant = constant && Word(in.K/4) <= WordArch
		case Jump, JumpEqual, JumpAtLeast, JumpAbove, JumpAnyBit, AndConstant, Return:
		default:
			constant = false
		}
		operand := in.K
		if in.Op&unix.BPF_X != 0 {
			operand = x
		}
		switch class := in.Op & ClassMask; class {
		case unix.BPF_LD, unix.BPF_LDX:
			value := in.K
			switch in.Op &^ ClassMask {
			case unix.BPF_ABS:
				value = c.Word(Word(in.K / 4))
			case unix.BPF_MEM:
				value = scratch[in.K]
			case unix.BPF_LEN:
				value = 4 * Words
			}
			if class == unix.BPF_LD {
				a = value
			} else {
				x = value
			}
		case unix.BPF_ST:
			scratch[in.K] = a
		case unix.BPF_STX:
			scratch[in.K] = x
		case unix.BPF_MISC:
			if in.Op&unix.BPF_TXA != 0 {
				a = x
			} else {
				x = a
			}
		case unix.BPF_ALU:
			if in.Op&OperationMask == unix.BPF_DIV && operand == 0 {
				return Result{Action: KillThread, Steps: steps} // classic BPF returns 0
			}
			a = calculate(in.Op&OperationMask, a, operand)
		case unix.BPF_JMP:
			switch {
			case in.Op == Jump:
				pc += int(in.K)
			case holds(in.Op&OperationMask, a, operand):
				pc += int(in.Jt)
			default:
				pc += int(in.Jf)
			}
		case unix.BPF_RET:
			if in.Op == Return {
				a = in.K
			}
			return Result{Action(a).Effect(), steps, constant && Action(a) == Allow && c.Cacheable()}
		}
	}
}

// cacheSize bounds the kernel's table of syscalls, for which alone it keeps cache bits. x32's
// numbers and ARM's private ones lie far above.
const cacheSize = 1024

// Cacheable reports whether the kernel has a cache bit for c's number.
func (c Call) Cacheable() bool {
	a, ok := c.ABI()
	return ok && a != abi.X32 && c.Nr < cacheSize
}

func calculate(operation uint16, a, b uint32) uint32 {
	switch operation {
	case unix.BPF_ADD:
		return a + b
	case unix.BPF_SUB:
		return a - b
	case unix.BPF_MUL:
		return a * b
	case unix.BPF_DIV:
		return a / b
	case unix.BPF_AND:
		return a & b
	case unix.BPF_OR:
		return a | b
	case unix.BPF_XOR:
		return a ^ b
	case unix.BPF_LSH:
		return a << (b % 32)
	case unix.BPF_RSH:
		return a >> (b % 32)
	}
	return -a
}

func holds(operation uint16, a, b uint32) bool {
	switch operation {
	case unix.BPF_JEQ:
		return a == b
	case unix.BPF_JGT:
		return a > b
	case unix.BPF_JGE:
		return a >= b
	}
	return a&b != 0
}
