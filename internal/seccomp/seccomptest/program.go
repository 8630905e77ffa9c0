package seccomptest

import (
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
)

// Program returns a short filter of any of the instructions that seccomp has, which ends by
// returning some bits of its result as an errno. It may read memory that it has not set.
func (r Random) Program() filter.Program {
	p := filter.Program{
		{Op: filter.LoadWord, K: 4 * uint32(filter.Low(0))},
		// Few live bits keep products and quotients within what can be reasoned about.
		{Op: filter.AndConstant, K: 0x8000000f},
		{Op: unix.BPF_ST},
	}
	const length = 12
	for left := length; left > 0; left-- {
		in := bpf.RawInstruction{K: uint32(1 + r.IntN(31))}
		source := Pick[uint16](r, unix.BPF_K, unix.BPF_X)
		switch r.IntN(5) {
		case 0:
			in.Op = unix.BPF_JMP | source | Pick[uint16](r, unix.BPF_JEQ, unix.BPF_JGT, unix.BPF_JGE, unix.BPF_JSET)
			in.Jt, in.Jf = uint8(r.IntN(left)), uint8(r.IntN(left))
		case 1:
			in.Op = Pick[uint16](r, unix.BPF_LD, unix.BPF_LDX) | Pick[uint16](r, unix.BPF_IMM, unix.BPF_MEM, unix.BPF_MEM, unix.BPF_LEN)
			in.K = uint32(r.IntN(5) / 4)
		case 2:
			in.Op = Pick[uint16](r, unix.BPF_ST, unix.BPF_STX, unix.BPF_MISC|unix.BPF_TAX, unix.BPF_MISC|unix.BPF_TAX,
				unix.BPF_MISC|unix.BPF_TXA, unix.BPF_ALU|unix.BPF_NEG)
			in.K = uint32(r.IntN(2))
		default:
			in.Op = unix.BPF_ALU | source | Pick[uint16](r, unix.BPF_ADD, unix.BPF_SUB, unix.BPF_MUL, unix.BPF_DIV,
				unix.BPF_AND, unix.BPF_OR, unix.BPF_XOR, unix.BPF_LSH, unix.BPF_RSH)
		}
		p = append(p, in)
	}
	return append(p,
		bpf.RawInstruction{Op: unix.BPF_ALU | unix.BPF_RSH, K: Pick[uint32](r, 0, 0, 8, 24)},
		bpf.RawInstruction{Op: filter.AndConstant, K: 0xff},
		bpf.RawInstruction{Op: unix.BPF_ALU | unix.BPF_OR, K: uint32(filter.Errno | 0x100)},
		bpf.RawInstruction{Op: filter.ReturnA})
}
