package v8

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// This file decodes the tables that lead from an offset in code to a position in a script. A table
// with any fault is empty.

const (
	noPosition = -1
	notInlined = -1
	// entryOffset stands for what a function does before its first bytecode.
	entryOffset = -1
)

// A source is a position in a script, with the number of the inlined call that it belongs to.
type source struct{ position, inlining int32 }

func decodeSource(bits uint64) source {
	const external, positionBits, inliningBits = 1, 30, 16
	s := source{int32(bits>>1&(1<<positionBits-1)) - 1, int32(bits>>(1+positionBits)&(1<<inliningBits-1)) - 1}
	if bits&external != 0 { // a line of V8's own source
		s.position = noPosition
	}
	return s
}

type position struct {
	offset int32
	source
}

// positions is in the order of offsets. Each holds up to the next.
type positions []position

func decodePositions(table []byte) (all positions) {
	offset, bits := int64(entryOffset), int64(0)
	for len(table) > 0 {
		step, n := binary.Varint(table)
		change, m := binary.Varint(table[max(n, 0):])
		if step < 0 { // the sign tells an expression from a statement
			step = -(step + 1)
		}
		if n <= 0 || m <= 0 || step > math.MaxInt32-1-offset {
			return nil
		}
		offset, bits, table = offset+step, bits+change, table[n+m:]
		all = append(all, position{int32(offset), decodeSource(uint64(bits))})
	}
	return all
}

func (all positions) size() int { return 12 * cap(all) }

func (all positions) at(offset int) source {
	after, _ := slices.BinarySearchFunc(all, offset, func(p position, offset int) int { return cmp.Or(cmp.Compare(int(p.offset), offset), -1) })
	if after == 0 {
		return source{noPosition, notInlined}
	}
	return all[after-1].source
}

// operandScales is how many widths the operands of a bytecode can have.
const operandScales = 3

// decodeBaseline finds the sources of baseline code. Its table has the size of the prologue, and
// then that of the machine code for each bytecode.
func decodeBaseline(table, bytecode, sizes []byte, byBytecode positions) (all positions) {
	const prefixes = 4 // wide and extra wide, and the same for the debugger
	kinds, start, at, next := len(sizes)/operandScales, uint64(0), entryOffset, 0
	for len(table) > 0 {
		size, n := binary.Uvarint(table)
		if n <= 0 || size > math.MaxInt32-start || at >= len(bytecode) {
			return nil
		}
		if s := byBytecode.at(at); len(all) == 0 || all[len(all)-1].source != s {
			all = append(all, position{int32(start), s})
		}
		start, table, at = start+size, table[n:], next
		if next == len(bytecode) {
			continue
		}
		scale := 0
		if bytecode[next] < prefixes && next+1 < len(bytecode) {
			scale = 1 + int(bytecode[next]%2)
			next++
		}
		if int(bytecode[next]) >= kinds {
			return nil
		}
		if next += int(sizes[scale*kinds+int(bytecode[next])]); next > len(bytecode) {
			return nil
		}
	}
	if at != len(bytecode) {
		return nil
	}
	return append(all, position{int32(start), source{noPosition, notInlined}})
}

// A safepoint is a call after which optimised code may be left. When V8 gives the code up, it
// turns the return addresses on the stack into the trampolines.
type safepoint struct{ returnsTo, trampoline, exit int32 }

// A safepointFormat is what the second word in the header of their table says.
type safepointFormat struct{ entry, pc, exit int }

func decodeSafepointFormat(bits uint32, maglev bool) (f safepointFormat, hasExits bool) {
	const sizeMask = 7
	registers := int(bits >> 1 & sizeMask)
	f.pc, f.exit = int(bits>>4&sizeMask), int(bits>>7&sizeMask)
	if f.entry = 2*f.pc + f.exit + registers; maglev {
		f.entry++ // the count of spilled registers
	}
	return f, bits&1 != 0 && f.pc > 0
}

func (f safepointFormat) decode(table []byte) (all []safepoint) {
	number := func(b []byte) int32 {
		var wide [4]byte
		copy(wide[:], b)
		return int32(binary.LittleEndian.Uint32(wide[:]))
	}
	for ; len(table) >= f.entry; table = table[f.entry:] {
		exit, trampoline := table[f.pc:][:f.exit], table[f.pc+f.exit:][:f.pc]
		if s := (safepoint{number(table[:f.pc]), number(trampoline) - 1, number(exit) - 1}); s.exit >= 0 {
			all = append(all, s)
		}
	}
	return all
}
