package gotab

import (
	"encoding/binary"
	"iter"

	"github.com/ringtoll/ringtoll/internal/stacks/elffile"
)

// A Func is one compiled function.
type Func struct {
	Start, End uint64
	table      *Table
	record     []byte // a runtime._func
}

// Offsets in a runtime._func, and the slots of the inlining tables in the arrays after it.
const (
	atName, atSP, atFile, atLine, atValueCount, atUnit = 4, 16, 20, 24, 28, 32

	inlineIndexSlot, inlineTreeSlot = 2, 3
)

func (f Func) recordSize() uint64 {
	if f.table.old {
		return 40
	}
	return 44
}

// Name returns the function's name with its package path.
func (f Func) Name() string { return elffile.CString(f.table.names, u32(f.record, atName)) }

// Outermost reports whether stacks end at this function.
func (f Func) Outermost() bool { return f.record[f.recordSize()-3]&1 != 0 }

// MovesStack reports whether the function sets the stack pointer in ways that FrameSize cannot follow.
func (f Func) MovesStack() bool { return f.record[f.recordSize()-3]&2 != 0 }

// FrameSize returns how far the stack pointer at pc lies below its value on entry.
func (f Func) FrameSize(pc uint64) (int64, bool) {
	size := f.value(u32(f.record, atSP), pc)
	return size, size >= 0 || size == -4 || size == -8 // vfork pops its return address
}

type run struct {
	start, end uint64
	value      int64
}

// runs decodes a table that gives each instruction a value.
func (f Func) runs(offset uint64) iter.Seq[run] {
	return func(yield func(run) bool) {
		if offset == 0 {
			return
		}
		b := f.table.values[offset:]
		for r := (run{end: f.Start, value: -1}); r.end < f.End; {
			change, n := binary.Varint(b)
			if n <= 0 || change == 0 && r.end != f.Start {
				return
			}
			length, m := binary.Uvarint(b[n:])
			if m <= 0 {
				return
			}
			b, r = b[n+m:], run{r.end, r.end + length*f.table.quantum, r.value + change}
			if !yield(r) {
				return
			}
		}
	}
}

func (f Func) value(offset, pc uint64) int64 {
	for r := range f.runs(offset) {
		if pc < r.end {
			return r.value
		}
	}
	return -1
}

func (f Func) inlineIndexes() uint64 {
	if u32(f.record, atValueCount) <= inlineIndexSlot {
		return 0
	}
	return u32(f.record, f.recordSize()+4*inlineIndexSlot)
}

func (f Func) inlineTree() (offset uint64, ok bool) {
	if f.record[f.recordSize()-1] <= inlineTreeSlot {
		return 0, false
	}
	offset = u32(f.record, f.recordSize()+4*(u32(f.record, atValueCount)+inlineTreeSlot))
	return offset, offset != 0xffffffff
}

// inlinedCall returns the offset of the callee's name, and a pc on the calling line.
func (f Func) inlinedCall(index int64) (name, parent uint64, ok bool) {
	size, nameAt := uint64(16), uint64(4)
	if f.table.old {
		size, nameAt = 20, 12
	}
	tree, ok := f.inlineTree()
	at := tree + uint64(index)*size
	if !ok || index < 0 || at+size > uint64(len(f.table.funcData)) {
		return 0, 0, false
	}
	return u32(f.table.funcData, at+nameAt), f.Start + u32(f.table.funcData, at+nameAt+4), true
}

// A Position is a line of a function.
type Position struct {
	Function, File string
	Line           int
}

const maxInlineDepth = 256 // a corrupt tree can be a circle

// Positions returns where pc is in the source: the innermost inlined call first, f itself last.
func (f Func) Positions(pc uint64) []Position {
	var positions []Position
	for {
		p := Position{File: f.file(pc), Line: int(max(f.value(u32(f.record, atLine), pc), 0))}
		name, parent, inlined := f.inlinedCall(f.value(f.inlineIndexes(), pc))
		if !inlined || len(positions) == maxInlineDepth {
			p.Function = f.Name()
			return append(positions, p)
		}
		p.Function = elffile.CString(f.table.names, name)
		positions, pc = append(positions, p), parent
	}
}

func (f Func) file(pc uint64) string {
	index := f.value(u32(f.record, atFile), pc)
	if index < 0 {
		return ""
	}
	return elffile.CString(f.table.files, u32(f.table.units, 4*(u32(f.record, atUnit)+uint64(index))))
}

// Inlined calls found for each stretch of f that belongs to an inlined call, once for every
// function that is inlined there.
func (f Func) Inlined(found func(function string, start, end uint64)) {
	for r := range f.runs(f.inlineIndexes()) {
		index := r.value
		for range maxInlineDepth {
			name, parent, ok := f.inlinedCall(index)
			if !ok {
				break
			}
			found(elffile.CString(f.table.names, name), r.start, r.end)
			index = f.value(f.inlineIndexes(), parent)
		}
	}
}
