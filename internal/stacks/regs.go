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

// The DWARF numbers of x86-64's registers.
const (
	rax = iota
	rdx
	rcx
	rbx
	rsi
	rdi
	rbp
	rsp
	r8
	r9
	r10
	r11
	r12
	r13
	r14
	r15
	rip
)

// The DWARF numbers of those that matter on i386 and on arm64.
const (
	esp, ebp, esi, eip           = 4, 5, 6, 8
	armFP, armLink, armSP, armPC = 29, 30, 31, 32
)

// addressMask strips the signature that arm64 keeps in the high bits of a return address.
const addressMask = 1<<48 - 1

var (
	// ptRegsOrder lists the general registers as x86-64's pt_regs begins.
	ptRegsOrder = [...]uint8{r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi}
	// signalOrder lists them as the kernel pushes them for a handler.
	signalOrder = []uint8{r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip}
	// wideRegisters has, for each of i386's DWARF numbers, the register that it is the low half of.
	wideRegisters = [...]uint8{rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi}
)

// RegsFromWords reads the kernel's pt_regs or user_regs_struct, which begin alike. It needs 20
// words on amd64 and 33 on arm64.
func RegsFromWords(words []uint64) (r Regs) {
	if runtime.GOARCH == "arm64" {
		copy(r.General[:], words)
		r.SP, r.PC, r.Valid = words[armSP], words[armPC], 1<<len(r.General)-1
		return r
	}
	const pcAt, spAt = 16, 19
	for at, number := range ptRegsOrder {
		r.Set(int(number), words[at])
	}
	r.SP, r.PC = words[spAt], words[pcAt]
	r.Set(rsp, r.SP)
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

const (
	amd64Sigreturn = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05" // mov $SYS_rt_sigreturn, %rax; syscall
	arm64Sigreturn = "\x68\x11\x80\xd2\x01\x00\x00\xd4"     // mov x8, #SYS_rt_sigreturn; svc #0
	// amd64ContextHead is what precedes the registers in a ucontext: flags, link and stack.
	amd64ContextHead         = 40
	wordSize, narrowWordSize = 8, 4
)

var (
	archAMD64 = newX86(wordSize, rsp, rbp, rip, amd64Sigreturn, signalContext(rip, amd64ContextHead, signalOrder...))
	arch386   = newX86(narrowWordSize, esp, ebp, eip, "", cfi.Row{})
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
	const fp, link, sp, pc = armFP, armLink, armSP, armPC
	const registersAt = 128 + 176 + 8 // past siginfo, the head of ucontext and the fault address
	var order []uint8
	for reg := range uint8(pc + 1) {
		order = append(order, reg)
	}
	context := signalContext(pc, registersAt, order...)
	context.CFA = registerPlus(sp, 0)
	return &arch{
		word: wordSize, sp: sp, fp: fp, pc: pc, link: link, sigreturn: arm64Sigreturn, context: context,
		record: cfi.Row{CFA: registerPlus(fp, 2*wordSize), Return: link, Saved: []cfi.Rule{savedAt(link, -wordSize), savedAt(fp, -2*wordSize)}},
		leaf:   cfi.Row{CFA: registerPlus(sp, 0), Return: link},
	}
}

// signalContext describes the registers that the kernel pushed, in order, at an offset from sp.
func signalContext(pc uint8, offset int64, order ...uint8) cfi.Row {
	row := cfi.Row{Return: pc, Signal: true}
	for i, reg := range order {
		row.Saved = append(row.Saved, savedAt(reg, offset+wordSize*int64(i)))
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
