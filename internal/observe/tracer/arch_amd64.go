package tracer

import (
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// Places in user_regs_struct.
const (
	resultWord      = 10
	numberWord      = 15
	codeSegmentWord = 17
)

// read gives the 64-bit layout for a 32-bit task too, which PTRACE_GETREGSET would not.
func (r *registers) read(tid int) error { return requestWith(unix.PTRACE_GETREGS, tid, 0, r) }

func (r *registers) compat() bool { return r[codeSegmentWord] == 0x23 }

// interruptedCall returns the number of the call that a task was stopped in, or -1.
func (r *registers) interruptedCall() int { return int(int32(r[numberWord])) }

// undoEINTR makes the kernel start again the call that a task in a signal stop is about to see
// fail with EINTR, unless a handler runs first.
func (r *registers) undoEINTR(tid int) bool {
	const restartUnlessHandled = 514 // ERESTARTNOHAND
	if r.interruptedCall() < 0 || int64(r[resultWord]) != -int64(unix.EINTR) {
		return false
	}
	return request(unix.PTRACE_POKEUSR, tid, 8*resultWord, ^uintptr(restartUnlessHandled-1)) == nil
}

// argumentWords are the places of a native call's arguments.
var argumentWords = [6]uintptr{14, 13, 12, 7, 9, 8}

func (r *registers) setArgument(tid, index int, value uint64) error {
	return request(unix.PTRACE_POKEUSR, tid, 8*argumentWords[index], uintptr(value))
}

func conventionOf(arch uint32, number int) abi.ABI {
	switch {
	case arch == unix.AUDIT_ARCH_I386:
		return abi.I386
	case number > 0 && number&abi.X32Bit != 0:
		return abi.X32
	}
	return abi.X86_64
}

// sampledRegisters are ax to ip, and r8 to r15, in perf's order.
const sampledRegisters = 0xff01ff

func sampledRegs(words []uint64) (r stacks.Regs) {
	for number, at := range [16]uint8{0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16} {
		r.Set(number, words[at])
	}
	r.SP, r.PC = words[7], words[8]
	return r
}
