// Package filter knows seccomp's classic BPF as the kernel does: which programs it accepts, what
// they return and which of their answers it caches. It knows nothing of profiles.
package filter

import (
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/base/units"
)

const (
	// MaxInstructions is the longest program that the kernel loads.
	MaxInstructions = 4096
	// ScratchWords is the size of a program's memory.
	ScratchWords = 16
	// InstructionBytes is the size of a struct sock_filter.
	InstructionBytes = 8
)

// Masks for the fields of an opcode.
const (
	ClassMask     = 0x07
	OperationMask = 0xf0
)

// Whole opcodes.
const (
	LoadWord     = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	LoadConstant = unix.BPF_LD | unix.BPF_IMM
	AndConstant  = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
	Jump         = unix.BPF_JMP | unix.BPF_JA
	JumpEqual    = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	JumpAtLeast  = unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K
	JumpAbove    = unix.BPF_JMP | unix.BPF_JGT | unix.BPF_K
	JumpAnyBit   = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
	Return       = unix.BPF_RET | unix.BPF_K
	ReturnA      = unix.BPF_RET | unix.BPF_A
)

// A Program is a seccomp filter. Its other methods may assume that Validate accepts it.
type Program []bpf.RawInstruction

// Decode reads and validates an array of struct sock_filter, as libseccomp exports it.
func Decode(data []byte) (Program, error) {
	if len(data)%InstructionBytes != 0 {
		return nil, fmt.Errorf("%s do not make whole instructions of %d; the file may be cut short",
			units.Plural(len(data), "byte"), InstructionBytes)
	}
	p := make(Program, len(data)/InstructionBytes)
	if _, err := binary.Decode(data, binary.LittleEndian, []bpf.RawInstruction(p)); err != nil {
		return nil, err
	}
	return p, p.Validate()
}

// Encode is the inverse of Decode.
func (p Program) Encode() []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, []bpf.RawInstruction(p)) // fixed-size fields cannot fail
	return data
}

// Validate reports why the kernel would refuse to load p.
func (p Program) Validate() error {
	if len(p) == 0 {
		return errors.New("the filter has no instructions")
	}
	if len(p) > MaxInstructions {
		return fmt.Errorf("the filter has %s instructions and the kernel loads at most %s",
			units.Count(len(p)), units.Count(MaxInstructions))
	}
	for pc := range p {
		if problem := p.problemAt(pc); problem != "" {
			return fmt.Errorf("instruction %d %s", pc, problem)
		}
	}
	if p[len(p)-1].Op&ClassMask != unix.BPF_RET {
		return errors.New("the filter does not end in a return; the file may be cut short")
	}
	return p.checkScratch()
}

func (p Program) problemAt(pc int) string {
	in := p[pc]
	if !allowedOpcodes[in.Op] {
		return fmt.Sprintf("has opcode %#x, which seccomp does not allow", in.Op)
	}
	for _, target := range p.JumpTargets(pc) {
		if target >= len(p) {
			return "jumps past the end"
		}
	}
	switch in.Op {
	case LoadWord:
		if in.K >= 4*Words || in.K%4 != 0 {
			return fmt.Sprintf("loads offset %d, which is no word of seccomp_data", in.K)
		}
	case unix.BPF_LD | unix.BPF_MEM, unix.BPF_LDX | unix.BPF_MEM, unix.BPF_ST, unix.BPF_STX:
		if in.K >= ScratchWords {
			return "uses scratch memory that does not exist"
		}
	case unix.BPF_ALU | unix.BPF_DIV:
		if in.K == 0 {
			return "divides by zero"
		}
	case unix.BPF_ALU | unix.BPF_LSH, unix.BPF_ALU | unix.BPF_RSH:
		if in.K >= 32 {
			return "shifts by more than 31 bits"
		}
	}
	return ""
}

// JumpTargets returns where the instruction at pc can jump, the taken branch first.
func (p Program) JumpTargets(pc int) []int {
	switch in := p[pc]; {
	case in.Op == Jump:
		return []int{pc + 1 + int(in.K)}
	case in.Op&ClassMask == unix.BPF_JMP:
		return []int{pc + 1 + int(in.Jt), pc + 1 + int(in.Jf)}
	}
	return nil
}

// checkScratch refuses a program that can read a word of memory before writing it.
func (p Program) checkScratch() error {
	unsetAt := make([]uint16, len(p))
	unset := ^uint16(0)
	for pc, in := range p {
		unset |= unsetAt[pc]
		switch in.Op {
		case unix.BPF_ST, unix.BPF_STX:
			unset &^= 1 << in.K
		case unix.BPF_LD | unix.BPF_MEM, unix.BPF_LDX | unix.BPF_MEM:
			if unset&(1<<in.K) != 0 {
				return fmt.Errorf("instruction %d reads scratch memory that may not be set", pc)
			}
		}
		if targets := p.JumpTargets(pc); targets != nil {
			for _, target := range targets {
				unsetAt[target] |= unset
			}
			unset = 0
		}
	}
	return nil
}

var allowedOpcodes = func() map[uint16]bool {
	allowed := map[uint16]bool{}
	for _, op := range []uint16{
		LoadWord, Jump, Return, ReturnA, unix.BPF_ST, unix.BPF_STX,
		unix.BPF_ALU | unix.BPF_NEG, unix.BPF_MISC | unix.BPF_TAX, unix.BPF_MISC | unix.BPF_TXA,
	} {
		allowed[op] = true
	}
	for _, mode := range []uint16{unix.BPF_IMM, unix.BPF_MEM, unix.BPF_LEN} {
		allowed[unix.BPF_LD|mode], allowed[unix.BPF_LDX|mode] = true, true
	}
	for _, source := range []uint16{unix.BPF_K, unix.BPF_X} {
		for _, op := range []uint16{
			unix.BPF_ADD, unix.BPF_SUB, unix.BPF_MUL, unix.BPF_DIV,
			unix.BPF_AND, unix.BPF_OR, unix.BPF_XOR, unix.BPF_LSH, unix.BPF_RSH,
		} {
			allowed[unix.BPF_ALU|op|source] = true
		}
		for op := range jumpMnemonics {
			allowed[unix.BPF_JMP|op|source] = true
		}
	}
	return allowed
}()
