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

// An entry is a symbol with what decides whether it is wanted.
type entry struct {
	symbol
	info    byte
	section uint16
}

// symbolTable returns the entries of .symtab or .dynsym, and the table of their names.
func (f *File) symbolTable(kind elf.SectionType) (entries iter.Seq[entry], names []byte) {
	var table []byte
	if section := f.SectionByType(kind); section != nil && int(section.Link) < len(f.Sections) {
		table, names = f.Raw(section), f.Raw(f.Sections[section.Link])
	}
	return func(yield func(entry) bool) {
		le, width := binary.LittleEndian, elf.Sym64Size
		if f.Word == 4 {
			width = elf.Sym32Size
		}
		for b := table; len(b) >= width; b = b[width:] {
			e := entry{symbol: symbol{name: le.Uint32(b)}}
			if f.Word == 4 { // the fields of elf.Sym32
				e.start, e.size, e.info, e.section = uint64(le.Uint32(b[4:])), le.Uint32(b[8:]), b[12], le.Uint16(b[14:])
			} else { // those of elf.Sym64
				e.info, e.section, e.start, e.size = b[4], le.Uint16(b[6:]), le.Uint64(b[8:]), le.Uint32(b[16:])
			}
			e.local = elf.ST_BIND(e.info) == elf.STB_LOCAL
			if !yield(e) {
				return
			}
		}
	}, names
}

// Defined yields the functions and variables of .symtab or .dynsym whose names have a prefix. A
// prefix that ends in a zero byte is a whole name.
func (f *File) Defined(kind elf.SectionType, prefix string) iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		entries, names := f.symbolTable(kind)
		for e := range entries {
			name := names[min(int(e.name), len(names)):]
			if e.section == uint16(elf.SHN_UNDEF) || len(name) < len(prefix) || string(name[:len(prefix)]) != prefix {
				continue
			}
			if !yield(Symbol{CString(name, 0), e.start, uint64(e.size), e.local}) {
				return
			}
		}
	}
}

// Functions reads the function symbols of .symtab or .dynsym.
func (f *File) Functions(kind elf.SectionType) *Symbols {
	t := &Symbols{Full: kind == elf.SHT_SYMTAB}
	var entries iter.Seq[entry]
	entries, t.names = f.symbolTable(kind)
	t.list = make([]symbol, 0, len(f.Raw(f.SectionByType(kind)))/elf.Sym64Size)
	for e := range entries {
		s, info, home := e.symbol, e.info, e.section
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

// Join returns a table with the symbols of both, which together are all that the file had.
func (t *Symbols) Join(other *Symbols) *Symbols {
	joined := &Symbols{list: slices.Clone(t.list), names: slices.Concat(t.names, []byte{0}, other.names), Full: true}
	for _, s := range other.list {
		s.name += uint32(len(t.names) + 1)
		joined.list = append(joined.list, s)
	}
	slices.SortFunc(joined.list, func(a, b symbol) int { return cmp.Compare(a.start, b.start) })
	return joined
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
