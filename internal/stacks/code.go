package stacks

import (
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"
)

// A call describes the instruction before a supposed return address.
type call struct {
	found    bool
	direct   bool
	distance int64 // from the return address to the callee, for a direct call
}

const (
	directCallOpcode, directCallBytes = 0xe8, 5
	armInstruction                    = 4
)

// arm64's bl has six bits of opcode, and then a signed distance in instructions.
func isBranchAndLink(op uint32) bool { return op>>26 == 0b100101 }
func branchDistance(op uint32) int64 { return int64(int32(op<<6)>>6) * armInstruction }

// decodeCall looks for a call whose last byte is the location.
func (s *location) decodeCall() (c call) {
	im := s.image
	if !im.usable() {
		return call{}
	}
	before := func(n uint64) []byte {
		if code := im.file.At(s.addr + 1 - n); uint64(len(code)) >= n {
			return code[:n]
		}
		return make([]byte, n)
	}
	im.guard(func() {
		if im.arch == archARM64 {
			switch op := binary.LittleEndian.Uint32(before(4)); {
			case isBranchAndLink(op):
				c = call{true, true, branchDistance(op) - armInstruction}
			case op&0xfefff000 == 0xd63f0000: // blr, with or without authentication
				c.found = true
			}
			return
		}
		if code := before(directCallBytes); code[0] == directCallOpcode {
			c = call{true, true, int64(int32(binary.LittleEndian.Uint32(code[1:])))}
			return
		}
		for n := uint64(2); n <= 7 && !c.found; n++ {
			inst, err := x86asm.Decode(before(n), int(8*im.arch.word))
			c.found = err == nil && inst.Op == x86asm.CALL && inst.Len == int(n)
		}
	})
	return c
}

// A shape is what the instructions of an x86 function say of its frame at one location.
type shape struct {
	start        uint64 // of the function as linked; 0 if unknown
	size         uint64 // from the stack pointer up to the return address
	savedFP      uint64 // how far below the return address the frame pointer was pushed, or 0
	framePointer bool   // the function sets one up
	varies       bool   // size cannot be trusted
}

// readShape follows the stack pointer from the function's first instruction to the location. It
// reads straight through, and takes the code after a return to have the frame of the body.
func (s *location) readShape() (sh shape) {
	const maxFunction = 64 << 10
	im := s.image
	if !im.usable() {
		return shape{}
	}
	im.guard(func() {
		if sh.start = s.row.Start; s.way != byRow {
			symbol, ok := im.symbolAt(s.addr)
			if !ok {
				return
			}
			sh.start = symbol.Start
		}
		code := im.file.At(sh.start)
		length := s.addr + 1 - sh.start
		if sh.varies = length > min(maxFunction, uint64(len(code))); !sh.varies {
			sh.follow(code[:length], im.arch.word)
		}
	})
	return sh
}

func (sh *shape) follow(code []byte, word uint64) {
	sp, fp := stackRegisters(word)
	var body uint64 // the size at the last branch or call
	for len(code) > 0 && !sh.varies {
		inst, err := decode(code, word)
		if err != nil {
			const longest = 15
			sh.varies = len(code) >= longest // else it is the location's own instruction, cut short
			return
		}
		code = code[inst.Len:]
		amount, constant := inst.Args[1].(x86asm.Imm)
		_, branches := inst.Args[0].(x86asm.Rel)
		switch op := inst.Op; {
		case op == x86asm.PUSH:
			if sh.size += word; inst.Args[0] == fp && sh.savedFP == 0 {
				sh.savedFP = sh.size
			}
		case op == x86asm.POP:
			sh.size -= word
		case op == x86asm.RET, op == x86asm.JMP && sh.size == 0:
			sh.size = body
		case branches, op == x86asm.CALL:
			body = sh.size
		case op == x86asm.MOV && inst.Args[0] == fp && inst.Args[1] == sp:
			sh.framePointer = sh.framePointer || sh.savedFP == word && sh.size == word
		case inst.Args[0] != sp:
		case op == x86asm.SUB && constant:
			sh.size += uint64(amount)
		case op == x86asm.ADD && constant:
			sh.size -= uint64(amount)
		case op == x86asm.AND, op == x86asm.SUB:
			sh.varies = true
		}
	}
}
