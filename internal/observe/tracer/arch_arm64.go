package tracer

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// read fails for a 32-bit task, whose registers have another layout.
func (r *registers) read(tid int) error {
	const generalRegisters = 1 // NT_PRSTATUS
	const size = uint64(unsafe.Sizeof(*r))
	vector := unix.Iovec{Base: (*byte)(unsafe.Pointer(r)), Len: size}
	err := requestWith(unix.PTRACE_GETREGSET, tid, generalRegisters, &vector)
	if err == nil && vector.Len != size {
		return unix.ENOTSUP
	}
	return err
}

func (r *registers) compat() bool { return false }

// interruptedCall returns the number of the call that a task was stopped in, if it was in one.
func (r *registers) interruptedCall() int { return int(int32(r[8])) }

// undoEINTR cannot work here: the kernel decides on a restart before it stops the task, and the
// result has overwritten the first argument.
func (r *registers) undoEINTR(int) bool { return false }

func (r *registers) setArgument(tid, index int, value uint64) error {
	r[index] = value
	vector := unix.Iovec{Base: (*byte)(unsafe.Pointer(r)), Len: uint64(unsafe.Sizeof(*r))}
	return requestWith(unix.PTRACE_SETREGSET, tid, unix.NT_PRSTATUS, &vector)
}

func conventionOf(arch uint32, _ int) abi.ABI {
	if arch == unix.AUDIT_ARCH_ARM {
		return abi.ARM
	}
	return abi.ARM64
}

// sampledRegisters are x0 to x30, sp and pc.
const sampledRegisters = 1<<33 - 1

func sampledRegs(words []uint64) stacks.Regs { return stacks.RegsFromWords(words) }
