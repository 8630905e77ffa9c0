package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"math"
	"path"
	"slices"

	"github.com/ringtoll/ringtoll/internal/stacks/elffile"
)

// With split DWARF, the program keeps only the lines of each unit. Its functions and inlined calls
// are in a .dwo file, or in the .dwp that packs all of those together.

// The attributes and forms of GNU's split DWARF 4, which rustc writes.
const (
	attrGNUDwoName    = 0x2130
	attrGNUDwoID      = 0x2131
	attrGNURangesBase = 0x2132
	attrGNUAddrBase   = 0x2133
	formGNUAddrIndex  = 0x1f01
	formGNUStrIndex   = 0x1f02
)

// A SplitFinder returns the first file that wanted accepts, of the program's .dwp and the places in
// which a .dwo with this path may be, or nil.
type SplitFinder func(path string, wanted func(*elffile.File) bool) *elffile.File

// A split is the other half of a unit.
type split struct {
	*Info
	entry *dwarf.Entry
	// base is what the addresses in its range lists count from.
	base                     uint64
	addresses, ranges, lists []byte
}

func (in *Info) splitName(u *unit) string {
	return cmp.Or(in.text(u.entry, dwarf.AttrDwoName), in.text(u.entry, attrGNUDwoName))
}

// splitID returns the number that both halves of a unit have. DWARF 5 has it just before the first entry.
func (in *Info) splitID(e *dwarf.Entry) uint64 {
	if id, ok := e.Val(attrGNUDwoID).(int64); ok {
		return uint64(id)
	}
	return binary.LittleEndian.Uint64(in.sections["info"][e.Offset-8:])
}

func (in *Info) openSplit(u *unit) (found *split) {
	name := in.splitName(u)
	if !path.IsAbs(name) {
		name = path.Join(in.text(u.entry, dwarf.AttrCompDir), name)
	}
	in.findSplit(name, func(f *elffile.File) bool {
		found = in.splitIn(f, u)
		return found != nil
	})
	return found
}

func (in *Info) splitIn(f *elffile.File, u *unit) *split {
	id, sections := in.splitID(u.entry), map[string][]byte{}
	for _, name := range []string{"abbrev", "info", "str", "str_offsets", "rnglists"} {
		sections[name], _ = f.Debug(name + ".dwo") // without one, the unit is not found below
	}
	if index, _ := f.Debug("cu_index"); len(index) > 0 && !narrowToUnit(sections, index, id) {
		return nil
	}
	from := func(section []byte, attrs ...dwarf.Attr) []byte {
		var offset int64
		for _, attr := range attrs {
			n, _ := u.entry.Val(attr).(int64)
			offset += n
		}
		return section[min(max(offset, 0), int64(len(section))):]
	}
	s := &split{addresses: from(in.sections["addr"], dwarf.AttrAddrBase, attrGNUAddrBase), ranges: from(in.sections["ranges"], attrGNURangesBase)}
	s.base, _ = u.entry.Val(dwarf.AttrLowpc).(uint64)
	// A split unit names no bases, so each table must begin with its first entry.
	if u.entry.Tag == dwarf.TagSkeletonUnit {
		const offsetsHeader, listsHeader = 8, 12
		skip := func(name string, n int) { sections[name] = sections[name][min(n, len(sections[name])):] }
		skip("str_offsets", offsetsHeader)
		skip("rnglists", listsHeader)
	}
	s.lists, sections["addr"], sections["abbrev"] = sections["rnglists"], s.addresses, withStandardForms(sections["abbrev"])
	var err error
	if s.Info, err = fromSections(sections); err != nil || len(sections["info"]) == 0 {
		return nil
	}
	for r := s.data.Reader(); ; r.SkipChildren() {
		if s.entry, err = r.Next(); err != nil || s.entry == nil {
			return nil
		}
		if s.entry.Tag == dwarf.TagCompileUnit && s.splitID(s.entry) == id {
			return s
		}
	}
}

// narrowToUnit cuts a .dwp's sections down to what one unit has put there.
func narrowToUnit(sections map[string][]byte, index []byte, id uint64) bool {
	const headerBytes = 16
	word := func(table []byte, i uint64) uint64 { return uint64(binary.LittleEndian.Uint32(table[4*i:])) }
	columns, units, slots := word(index, 1), word(index, 2), word(index, 3)
	ids := index[headerBytes:]
	rows := ids[8*slots:]
	kinds := rows[4*slots:]
	offsets := kinds[4*columns:]
	sizes := offsets[4*columns*units:]
	for slot := range slots {
		if row := word(rows, slot); row != 0 && binary.LittleEndian.Uint64(ids[8*slot:]) == id {
			for column := range columns {
				if name := packedSections[word(kinds, column)]; sections[name] != nil {
					cell := (row-1)*columns + column
					sections[name] = sections[name][word(offsets, cell):][:word(sizes, cell)]
				}
			}
			return true
		}
	}
	return false
}

// packedSections names a .dwp's columns.
var packedSections = map[uint64]string{1: "info", 3: "abbrev", 6: "str_offsets", 8: "rnglists"}

// withStandardForms replaces GNU's forms by DWARF 5's equals, which debug/dwarf reads. Offsets stay
// as they are, since a number may be padded.
func withStandardForms(abbreviations []byte) []byte {
	const formStrx, formAddrx, formImplicitConst, more = 0x1a, 0x1b, 0x21, 0x80
	out := slices.Clone(abbreviations)
	for r := (numbers{out}); len(r.rest) > 0; {
		if code := r.next(); code == 0 {
			continue
		}
		r.next() // the tag
		r.next() // whether it has children
		for len(r.rest) > 0 {
			attr, at := r.next(), r.rest
			switch form := r.next(); form {
			case formGNUAddrIndex:
				at[0], at[1] = formAddrx|more, 0
			case formGNUStrIndex:
				at[0], at[1] = formStrx|more, 0
			case formImplicitConst:
				r.next()
			}
			if attr == 0 {
				break
			}
		}
	}
	return out
}

// numbers reads a run of them, and gives zeros at its end.
type numbers struct{ rest []byte }

func (r *numbers) next() uint64 {
	value, _ := binary.Uvarint(r.rest)
	last := slices.IndexFunc(r.rest, func(b byte) bool { return b < 0x80 })
	if r.rest = r.rest[last+1:]; last < 0 {
		r.rest = nil
	}
	return value
}

func (r *numbers) address() uint64 {
	if len(r.rest) < 8 {
		r.rest = nil
		return 0
	}
	value := binary.LittleEndian.Uint64(r.rest)
	r.rest = r.rest[8:]
	return value
}

// spansOf is Info.ranges for a split unit, whose base address debug/dwarf cannot know.
func (s *split) spansOf(e *dwarf.Entry) (spans [][2]uint64) {
	switch list := e.Val(dwarf.AttrRanges).(type) {
	case uint64:
		spans = s.readRangeList(numbers{s.lists[list:]})
	case int64:
		r, base := numbers{s.ranges[list:]}, s.base
		for start, end := r.address(), r.address(); start|end != 0; start, end = r.address(), r.address() {
			if start == math.MaxUint64 {
				base = end
			} else {
				spans = append(spans, [2]uint64{base + start, base + end})
			}
		}
	default:
		return s.Info.ranges(e)
	}
	return withoutDiscarded(spans)
}

func (s *split) readRangeList(r numbers) (spans [][2]uint64) {
	const baseIndex, indexIndex, indexLength, offsetPair = 1, 2, 3, 4 // DW_RLE_*; the others need relocation
	indexed := func() uint64 { return binary.LittleEndian.Uint64(s.addresses[8*r.next():]) }
	for base := s.base; ; {
		switch r.next() {
		case baseIndex:
			base = indexed()
		case indexIndex:
			spans = append(spans, [2]uint64{indexed(), indexed()})
		case indexLength:
			start := indexed()
			spans = append(spans, [2]uint64{start, start + r.next()})
		case offsetPair:
			spans = append(spans, [2]uint64{base + r.next(), base + r.next()})
		default:
			return spans
		}
	}
}
