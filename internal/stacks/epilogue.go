package stacks

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"

	"github.com/ringtoll/ringtoll/internal/stacks/cfi"
)

// decode reads one x86 instruction. The decoder predates endbr, which does nothing.
func decode(code []byte, word uint64) (x86asm.Inst, error) {
	if len(code) >= 4 && bytes.HasPrefix(code, []byte("\xf3\x0f\x1e")) {
		return x86asm.Inst{Op: x86asm.NOP, Len: 4}, nil
	}
	return x86asm.Decode(code, int(8*word))
}

func stackRegisters(word uint64) (sp, fp x86asm.Reg) {
	if word == 4 {
		return x86asm.ESP, x86asm.EBP
	}
	return x86asm.RSP, x86asm.RBP
}

// A trail is one way through a function: where it is, how far the stack pointer has risen, and
// at which height the frame pointer was popped (-1 if it was not).
type trail struct {
	pc          uint64
	risen, fpAt int64
}

// rowByEpilogue works out an x86 frame by reading on from pc to a return, which takes neither a
// table nor a symbol. It gives nil for a frame that only the frame pointer can undo.
func (im *image) rowByEpilogue(pc uint64) *cfi.Row {
	const maxInstructions = 4096
	a := im.arch
	word := int64(a.word)
	sp, fp := stackRegisters(a.word)
	seen := map[uint64]bool{}
	for todo := []trail{{pc, 0, -1}}; len(todo) > 0 && len(seen) < maxInstructions; {
		t := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		inst, err := decode(im.file.At(t.pc), a.word)
		if err != nil || seen[t.pc] {
			continue
		}
		seen[t.pc] = true
		t.pc += uint64(inst.Len)
		amount, constant := inst.Args[1].(x86asm.Imm)
		distance, branches := inst.Args[0].(x86asm.Rel)
		switch op := inst.Op; {
		case op == x86asm.RET && t.risen >= 0:
			row := a.leaf
			row.CFA.Offset += t.risen
			if t.fpAt >= 0 {
				row.Saved = []cfi.Rule{row.Saved[0], savedAt(a.fp, t.fpAt-row.CFA.Offset)}
			}
			return &row
		case op == x86asm.RET, op == x86asm.HLT, op == x86asm.UD2, op == x86asm.INT && inst.Args[0] == x86asm.Imm(3), op == x86asm.JMP && !branches:
			continue
		case op == x86asm.JMP:
			t.pc += uint64(distance)
		case op == x86asm.CALL:
		case branches:
			todo = append(todo, trail{t.pc + uint64(distance), t.risen, t.fpAt})
		case op == x86asm.PUSH:
			t.risen -= word
		case op == x86asm.POP:
			if inst.Args[0] == fp && t.risen >= 0 {
				t.fpAt = t.risen
			}
			t.risen += word
		case op == x86asm.ADD && inst.Args[0] == sp && constant:
			t.risen += int64(amount)
		case op == x86asm.SUB && inst.Args[0] == sp && constant:
			t.risen -= int64(amount)
		case op == x86asm.LEAVE, inst.Args[0] == sp && op != x86asm.CMP:
			return nil
		}
		todo = append(todo, t)
	}
	return nil
}

// stepByEpilogue steps over a frame whose size rowByEpilogue can tell.
func (w *walker) stepByEpilogue(here *location) bool {
	after := 1
	if w.exact {
		after = 0
	}
	row := here.epilogue[after].get(func() (row *cfi.Row) {
		if im := here.image; im.usable() {
			im.guard(func() { row = im.rowByEpilogue(here.addr + uint64(after)) })
		}
		return row
	})
	return row != nil && w.callAt(w.values[w.arch.sp]+uint64(row.CFA.Offset)-w.arch.word).found && w.step(row)
}
