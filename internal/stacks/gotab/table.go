// Package gotab reads the tables by which the Go runtime walks and names its own stacks (the
// pclntab), for Go 1.18 and later. Stripping leaves them in place.
//
// debug/gosym gives neither frame sizes nor inlined calls, and reads every function up front.
// The tables are indexed as the runtime does it, so call everything here inside elffile.Guard.
package gotab

import (
	"debug/elf"
	"encoding/binary"
	"iter"
	"slices"
	"sort"

	"github.com/ringtoll/ringtoll/internal/stacks/elffile"
)

const (
	magic118 = 0xfffffff0
	magic120 = 0xfffffff1
)

// A Table describes the Go functions of one file.
type Table struct {
	old     bool   // Go 1.18 or 1.19
	quantum uint64 // the size of the smallest instruction
	text    uint64
	count   int

	names, units, files, values, funcs []byte
	funcData                           []byte // holds the inline trees
}

func u32(b []byte, at uint64) uint64 { return uint64(binary.LittleEndian.Uint32(b[at:])) }

// Open returns the file's table, or nil if it has none.
//
// It starts from the runtime's module descriptor, not from a section: external linkers merge the
// table into other sections, and since Go 1.26 only the descriptor says where the text starts.
func Open(f *elffile.File) *Table {
	if f.Section(".go.buildinfo") == nil && f.Section(".gopclntab") == nil {
		return nil
	}
	for _, relocate := range []bool{false, true} {
		for _, p := range f.Progs {
			if p.Type != elf.PT_LOAD || p.Flags&elf.PF_W == 0 {
				continue
			}
			data := f.Segment(p)
			if relocate {
				data = relocated(f, data, p.Vaddr)
			}
			for at := int(-p.Vaddr % uint64(f.Word)); at+moduleWords*f.Word <= len(data); at += f.Word {
				if t := fromModule(f, data[at:]); t != nil {
					return t
				}
			}
		}
	}
	return nil
}

// relocated fills in the pointers that some linkers leave for the loader to write.
func relocated(f *elffile.File, data []byte, addr uint64) []byte {
	data = slices.Clone(data)
	le := binary.LittleEndian
	for b := f.Raw(f.Section(".rela.dyn")); len(b) >= 24 && len(data) >= 8; b = b[24:] {
		if at := le.Uint64(b) - addr; at <= uint64(len(data)-8) && elf.R_SYM64(le.Uint64(b[8:])) == 0 {
			copy(data[at:], b[16:24])
		}
	}
	return data
}

// Positions in runtime.moduledata, in words. That of the function data moves between releases.
const (
	moduleText          = 22
	moduleFirstFuncData = 38
	moduleWords         = 48
)

func fromModule(f *elffile.File, module []byte) *Table {
	word := func(b []byte, i int) uint64 { return f.Pointer(b[i*f.Word:]) }
	// The descriptor begins with pointers to the header and to the names that follow it.
	namesOffset := word(module, 1) - word(module, 0)
	if namesOffset == 0 || namesOffset > 256 {
		return nil
	}
	header := f.At(word(module, 0))
	if len(header) < 72 || u32(header, 0) != magic118 && u32(header, 0) != magic120 || word(header[8:], 3) != namesOffset {
		return nil
	}
	part := func(i int) []byte { return header[word(header[8:], i):] }
	t := &Table{
		old: u32(header, 0) == magic118, quantum: uint64(header[6]),
		text: word(module, moduleText), count: int(word(header[8:], 0)),
		names: part(3), units: part(4), files: part(5), values: part(6), funcs: part(7),
	}
	if t.count <= 0 || t.count >= len(t.funcs)/8 || t.quantum == 0 {
		return nil
	}
	for i := moduleFirstFuncData; i < moduleWords; i++ {
		if t.funcData = f.At(word(module, i)); t.inlineTreesFit() {
			return t
		}
	}
	t.funcData = nil
	return t
}

// inlineTreesFit reports whether the first inline trees make sense when read from funcData.
func (t *Table) inlineTreesFit() bool {
	const enough = 32
	checked := 0
	for fn := range t.All() {
		if _, has := fn.inlineTree(); !has {
			continue
		}
		name, parent, ok := fn.inlinedCall(0)
		// In some releases the first name is that of a function which is inlined.
		startsName := name == 0 && parent != fn.Start || name > 0 && name < uint64(len(t.names)) && t.names[name-1] == 0
		if !ok || parent >= fn.End || !startsName {
			return false
		}
		if checked++; checked == enough {
			break
		}
	}
	return true
}

func (t *Table) entry(i int) uint64 { return t.text + u32(t.funcs, 8*uint64(i)) }

func (t *Table) function(i int) Func {
	return Func{t.entry(i), t.entry(i + 1), t, t.funcs[u32(t.funcs, 8*uint64(i)+4):]}
}

// All yields every function.
func (t *Table) All() iter.Seq[Func] {
	return func(yield func(Func) bool) {
		for i := 0; i < t.count && yield(t.function(i)); i++ {
		}
	}
}

// Find returns the Go function at pc. t may be nil.
func (t *Table) Find(pc uint64) (Func, bool) {
	if t == nil || pc < t.entry(0) || pc >= t.entry(t.count) {
		return Func{}, false
	}
	fn := t.function(sort.Search(t.count, func(i int) bool { return t.entry(i+1) > pc }))
	_, ok := fn.FrameSize(pc) // C code that Go's linker placed is listed without one
	return fn, ok
}
