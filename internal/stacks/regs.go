package stacks

import (
	"debug/elf"
	"runtime"

	"github.com/ringtoll/ringtoll/internal/stacks/cfi"
)

// Regs are a thread's registers in user space. PC and SP are enough for most stacks.
type Regs struct {
	PC, SP uint64
	// General holds the others by the host's DWARF numbers, also for a 32-bit thread. Bit N of
	// Valid says that General[N] is known.
	General [31]uint64
	Valid   uint32
}

// Set records a register by its DWARF number.
func (r *Regs) Set(number int, value uint64) {
	r.General[number] = value
	r.Valid |= 1 << number
}

// RegsFromWords reads the kernel's pt_regs or user_regs_struct, which begin alike. It needs 20
// words on amd64 and 33 on arm64.
func RegsFromWords(words []uint64) (r Regs) {
	if runtime.GOARCH == "arm64" {
		copy(r.General[:], words[:31])
		r.SP, r.PC, r.Valid = words[31], words[32], 1<<31-1
		return r
	}
	for number, at := range [16]uint8{10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0} {
		r.General[number] = words[at]
	}
	r.SP, r.PC, r.Valid = words[19], words[16], 1<<16-1
	return r
}

// An arch gives the DWARF numbers of the registers that unwinding turns on.
type arch struct {
	word       uint64
	sp, fp, pc uint8
	link       uint8 // holds the return address; on x86 that is pc's own column
	// record steps over a frame that the frame pointer heads, and leaf over none at all.
	record, leaf cfi.Row
	// sigreturn is the code that a signal handler returns to, and context the step over it.
	sigreturn string
	context   cfi.Row
}

var (
	archAMD64 = newX86(8, 7, 6, 16, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05",
		signalContext(16, 40, 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16))
	arch386   = newX86(4, 4, 5, 8, "", cfi.Row{})
	archARM64 = newARM64()

	archs = map[elf.Machine]*arch{elf.EM_X86_64: archAMD64, elf.EM_386: arch386, elf.EM_AARCH64: archARM64}
)

func newX86(word int64, sp, fp, pc uint8, sigreturn string, context cfi.Row) *arch {
	context.CFA = registerPlus(sp, 0)
	return &arch{
		word: uint64(word), sp: sp, fp: fp, pc: pc, link: pc, sigreturn: sigreturn, context: context,
		record: cfi.Row{CFA: registerPlus(fp, 2*word), Return: pc, Saved: []cfi.Rule{savedAt(pc, -word), savedAt(fp, -2*word)}},
		leaf:   cfi.Row{CFA: registerPlus(sp, word), Return: pc, Saved: []cfi.Rule{savedAt(pc, -word)}},
	}
}

func newARM64() *arch {
	const fp, link, sp, pc = 29, 30, 31, 32
	const registersAt = 128 + 176 + 8 // past siginfo, the head of ucontext and the fault address
	var order []uint8
	for reg := range uint8(pc + 1) {
		order = append(order, reg)
	}
	context := signalContext(pc, registersAt, order...)
	context.CFA = registerPlus(sp, 0)
	return &arch{
		word: 8, sp: sp, fp: fp, pc: pc, link: link, sigreturn: "\x68\x11\x80\xd2\x01\x00\x00\xd4", context: context,
		record: cfi.Row{CFA: registerPlus(fp, 16), Return: link, Saved: []cfi.Rule{savedAt(link, -8), savedAt(fp, -16)}},
		leaf:   cfi.Row{CFA: registerPlus(sp, 0), Return: link},
	}
}

// signalContext describes the registers that the kernel pushed, in order, at an offset from sp.
func signalContext(pc uint8, offset int64, order ...uint8) cfi.Row {
	row := cfi.Row{Return: pc, Signal: true}
	for i, reg := range order {
		row.Saved = append(row.Saved, savedAt(reg, offset+8*int64(i)))
	}
	return row
}

func registerPlus(reg uint8, offset int64) cfi.Rule {
	return cfi.Rule{Kind: cfi.IsReg, From: reg, Offset: offset}
}

func savedAt(reg uint8, offset int64) cfi.Rule {
	return cfi.Rule{Kind: cfi.AtCFA, Reg: reg, Offset: offset}
}

// archOf returns the architecture of a sample. The program's own word counts for more than the
// flag: 64-bit code can make a 32-bit call.
func (s *Space) archOf(sample *Sample) *arch {
	switch {
	case s.main != nil && s.main.usable():
		return s.main.arch
	case runtime.GOARCH == "arm64":
		return archARM64
	case sample.Compat:
		return arch386
	}
	return archAMD64
}
