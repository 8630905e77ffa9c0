package filter

import (
	"fmt"
	"strings"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
)

var jumpMnemonics = map[uint16]string{unix.BPF_JEQ: "jeq", unix.BPF_JGT: "jgt", unix.BPF_JGE: "jge", unix.BPF_JSET: "jset"}

// Disassemble writes one line an instruction, with names for the numbers where the path to
// the instruction settles what they mean.
func (p Program) Disassemble() string {
	var out strings.Builder
	known := make([]*context, len(p)+1)
	known[0] = &context{word: unknownWord}
	for pc, in := range p {
		here := context{word: unknownWord}
		if known[pc] != nil {
			here = *known[pc]
		}
		fmt.Fprintf(&out, "%4d  %s\n", pc, p.spell(pc, here))
		next := p.JumpTargets(pc)
		if next == nil && in.Op&ClassMask != unix.BPF_RET {
			next = []int{pc + 1}
		}
		for i, target := range next {
			known[target] = here.after(in, i == 0).meet(known[target])
		}
	}
	return out.String()
}

const unknownWord Word = -1

// A context is what every path to an instruction agrees on.
type context struct {
	word Word   // what the accumulator holds
	arch uint32 // 0 when unknown
}

func (c context) after(in bpf.RawInstruction, taken bool) context {
	switch {
	case in.Op == LoadWord:
		c.word = Word(in.K / 4)
	case in.Op == JumpEqual && c.word == WordArch && taken:
		c.arch = in.K
	case in.Op&ClassMask != unix.BPF_JMP:
		c.word = unknownWord
	}
	return c
}

func (c context) meet(other *context) *context {
	if other != nil && other.word != c.word {
		c.word = unknownWord
	}
	if other != nil && other.arch != c.arch {
		c.arch = 0
	}
	return &c
}

func (p Program) spell(pc int, here context) string {
	in, targets := p[pc], p.JumpTargets(pc)
	switch {
	case in.Op == LoadWord:
		return "ld   " + Word(in.K/4).String()
	case in.Op == AndConstant:
		return fmt.Sprintf("and  %#x", in.K)
	case in.Op == Return:
		return "ret  " + Action(in.K).String()
	case in.Op == Jump:
		return fmt.Sprintf("ja   %d", targets[0])
	case targets != nil:
		return fmt.Sprintf("%-4s %-32s then %d else %d",
			jumpMnemonics[in.Op&OperationMask], here.operand(in), targets[0], targets[1])
	}
	return fmt.Sprint(in.Disassemble())
}

func (c context) operand(in bpf.RawInstruction) string {
	if in.Op&unix.BPF_X != 0 {
		return "x"
	}
	if a, ok := (Call{Arch: in.K}).ABI(); ok && c.word == WordArch {
		return a.String()
	}
	call := Call{Arch: c.arch, Nr: in.K}
	if _, ok := call.ABI(); ok && c.word == WordNr && in.Op != JumpAnyBit && abi.Exists(call.Name()) {
		if in.K >= abi.X32Bit {
			return fmt.Sprintf("%#x (x32 %s)", in.K, call.Name())
		}
		return fmt.Sprintf("%d (%s)", in.K, call.Name())
	}
	return Number(uint64(in.K))
}
