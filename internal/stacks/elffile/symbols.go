package elffile

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"iter"
	"slices"
	"sort"
	"strings"
)

// A Symbol names a stretch of code.
type Symbol struct {
	Name  string
	Start uint64
	Size  uint64 // 0 where assembly code did not give one
	Local bool
}

// Symbols is a table of functions, sorted by address.
type Symbols struct {
	list  []symbol
	names []byte
	// Full is true for .symtab, and false for .dynsym, which lists only what is exported.
	Full bool
}

type symbol struct {
	start      uint64
	size, name uint32
	local      bool
}

// Functions reads the function symbols of .symtab or .dynsym.
func (f *File) Functions(kind elf.SectionType) *Symbols {
	t := &Symbols{Full: kind == elf.SHT_SYMTAB}
	section := f.SectionByType(kind)
	if section == nil || int(section.Link) >= len(f.Sections) {
		return t
	}
	t.names = f.Raw(f.Sections[section.Link])
	le, width := binary.LittleEndian, 8+2*f.Word
	for b := f.Raw(section); len(b) >= width; b = b[width:] {
		s := symbol{name: le.Uint32(b)}
		var info byte
		var home uint16
		if f.Word == 8 {
			info, home, s.start, s.size = b[4], le.Uint16(b[6:]), le.Uint64(b[8:]), le.Uint32(b[16:])
		} else {
			s.start, s.size, info, home = uint64(le.Uint32(b[4:])), le.Uint32(b[8:]), b[12], le.Uint16(b[14:])
		}
		s.local = elf.ST_BIND(info) == elf.STB_LOCAL
		if int(home) >= len(f.Sections) || f.Sections[home].Flags&elf.SHF_EXECINSTR == 0 {
			continue
		}
		// Assembly often leaves its entry points without a type. Local ones are mere labels.
		if kind := elf.ST_TYPE(info); kind == elf.STT_FUNC || kind == elf.STT_GNU_IFUNC || kind == elf.STT_NOTYPE && !s.local {
			t.list = append(t.list, s)
		}
	}
	slices.SortFunc(t.list, func(a, b symbol) int { return cmp.Compare(a.start, b.start) })
	return t
}

// Len returns the number of symbols.
func (t *Symbols) Len() int { return len(t.list) }

func (t *Symbols) export(s symbol) Symbol {
	name, _, _ := strings.Cut(CString(t.names, uint64(s.name)), "@") // the version
	return Symbol{name, s.start, uint64(s.size), s.local}
}

// All yields every symbol.
func (t *Symbols) All() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for _, s := range t.list {
			if !yield(t.export(s)) {
				return
			}
		}
	}
}

// Find returns the symbol that covers addr; of several names for it, the one that a programmer
// would have written. A symbol without a size is returned when no other lies between it and
// addr, and it is for the caller to judge whether it reaches that far.
func (t *Symbols) Find(addr uint64) (best Symbol, ok bool) {
	const nested = 16 // how many symbols inside another one are looked past
	end := sort.Search(len(t.list), func(i int) bool { return t.list[i].start > addr })
	sized := false
	for i := end - 1; i >= 0 && (!ok && i >= end-nested || ok && t.list[i].start == best.Start); i-- {
		if s := t.list[i]; addr-s.start < uint64(s.size) {
			if found := t.export(s); !ok || plainer(found, best) {
				best, ok = found, true
			}
		} else if s.size > 0 && s.start == t.list[end-1].start {
			sized = true
		}
	}
	if !ok && !sized && end > 0 {
		best, ok = t.export(t.list[end-1]), true
	}
	return best, ok && best.Name != ""
}

func plainer(a, b Symbol) bool {
	underscores := func(s Symbol) int { return len(s.Name) - len(strings.TrimLeft(s.Name, "_")) }
	if d := underscores(a) - underscores(b); d != 0 {
		return d < 0
	}
	if a.Local != b.Local {
		return b.Local
	}
	return cmp.Or(len(a.Name)-len(b.Name), strings.Compare(a.Name, b.Name)) < 0
}

// Import returns what the loader writes into a slot of a 64-bit file: the address of the named
// symbol, or else an address in the file itself. Both are empty if it writes nothing there.
func (f *File) Import(slot uint64) (name string, addr uint64) {
	const entry = 24 // the size of a relocation, and of a symbol
	le := binary.LittleEndian
	symbols := f.Raw(f.Section(".dynsym"))
	for _, section := range []string{".rela.plt", ".rela.dyn"} {
		for b := f.Raw(f.Section(section)); len(b) >= entry; b = b[entry:] {
			if le.Uint64(b) != slot {
				continue
			}
			if at := entry * uint64(le.Uint32(b[12:])); at != 0 && at+entry <= uint64(len(symbols)) {
				return CString(f.Raw(f.Section(".dynstr")), uint64(le.Uint32(symbols[at:]))), 0
			}
			return "", le.Uint64(b[16:])
		}
	}
	return "", 0
}
