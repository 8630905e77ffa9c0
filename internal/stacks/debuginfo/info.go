// Package debuginfo turns addresses into source lines and inlined calls by DWARF. It reads one
// compilation unit at a time, and keeps only so many. Call it inside elffile.Guard.
package debuginfo

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"fmt"
	"slices"
	"sort"

	"github.com/ringtoll/ringtoll/internal/stacks/elffile"
)

// maxKept bounds the line rows and scopes that one file keeps parsed, at about 30 bytes each.
const maxKept = 1 << 20

// Info is the DWARF of one file.
type Info struct {
	data      *dwarf.Data
	sections  map[string][]byte
	findSplit SplitFinder
	alt       *Info // what dwz moved out of this file, or nil
	units     []*unit
	spans     []unitSpan
	kept      int
}

type unitSpan struct {
	start, end uint64
	unit       *unit
}

// Open indexes the compilation units of f. alt is the file that f.AltLink names, or nil.
func Open(f, alt *elffile.File, findSplit SplitFinder) (*Info, error) {
	in, err := load(f)
	if err != nil {
		return nil, err
	}
	if in.findSplit = findSplit; alt != nil {
		if in.alt, err = load(alt); err != nil {
			return nil, err
		}
	}
	for r := in.data.Reader(); ; r.SkipChildren() {
		e, err := r.Next()
		if err != nil {
			return nil, fmt.Errorf("read DWARF: %w", err)
		}
		if e == nil {
			break
		}
		if e.Tag != dwarf.TagCompileUnit && e.Tag != dwarf.TagSkeletonUnit {
			continue
		}
		u := &unit{entry: e}
		in.units = append(in.units, u)
		for _, span := range in.ranges(e) {
			in.spans = append(in.spans, unitSpan{span[0], span[1], u})
		}
	}
	slices.SortStableFunc(in.spans, func(a, b unitSpan) int { return cmp.Compare(a.start, b.start) })
	return in, nil
}

const dwarf64Mark, dwarf64Header = "\xff\xff\xff\xff", 16

// laterSections came with DWARF 5.
var laterSections = []string{"addr", "line_str", "str_offsets", "rnglists"}

func load(f *elffile.File) (*Info, error) {
	s := map[string][]byte{}
	for _, name := range append([]string{"abbrev", "info", "line", "ranges", "str"}, laterSections...) {
		var err error
		if s[name], err = f.Debug(name); err != nil {
			return nil, err
		}
	}
	return fromSections(s)
}

func fromSections(s map[string][]byte) (*Info, error) {
	if len(s["info"]) == 0 { // dwz may have moved nothing but strings
		return &Info{data: &dwarf.Data{}, sections: s}, nil
	}
	// Until debug/dwarf has found a unit's base, it reads this header as if it held offsets of strings.
	if offsets := s["str_offsets"]; bytes.HasPrefix(offsets, []byte(dwarf64Mark)) {
		s["str_offsets"] = append(make([]byte, dwarf64Header), offsets[dwarf64Header:]...)
	}
	data, err := dwarf.New(s["abbrev"], nil, nil, s["info"], s["line"], nil, s["ranges"], s["str"])
	for _, name := range laterSections {
		if err == nil && s[name] != nil {
			err = data.AddSection(".debug_"+name, s[name])
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read DWARF: %w", err)
	}
	return &Info{data: data, sections: s}, nil
}

// ranges returns an entry's code, without what the linker discarded and left at address 0.
func (in *Info) ranges(e *dwarf.Entry) [][2]uint64 {
	spans, _ := in.data.Ranges(e) // a corrupt list costs this entry alone
	return withoutDiscarded(spans)
}

func withoutDiscarded(spans [][2]uint64) [][2]uint64 {
	return slices.DeleteFunc(spans, func(s [2]uint64) bool { return s[0] <= 1 || s[1] <= s[0] })
}

func (in *Info) unitAt(pc uint64) *unit {
	i := sort.Search(len(in.spans), func(i int) bool { return in.spans[i].start > pc })
	if i == 0 || pc >= in.spans[i-1].end {
		return nil
	}
	return in.spans[i-1].unit
}

// A Position is a line of a function. Either name may be empty.
type Position struct {
	Name     string // as in the source, without its namespace
	Linkage  string // mangled
	File     string
	Line     int
	Language string // "c", "c++", "rust", "go" or ""
}

// Positions returns where pc is in the source, the innermost inlined call first. in may be nil.
func (in *Info) Positions(pc uint64) []Position {
	if in == nil {
		return nil
	}
	u := in.unitAt(pc)
	if u == nil {
		return nil
	}
	in.parse(u)
	p := Position{Language: u.language()}
	if u.lacksSplit && !u.entry.Children {
		return nil // the line may be that of any function that was inlined here
	}
	p.File, p.Line = u.lineAt(pc)
	var positions []Position
	for i := u.innermost(pc); i >= 0; i = int(u.scopes[i].parent) {
		s := u.scopes[i]
		p.Name, p.Linkage = u.home.names(s.offset)
		positions = append(positions, p)
		p.File, p.Line = u.file(int64(s.callFile)), int(s.callLine)
	}
	if positions == nil && p.File != "" {
		return []Position{p}
	}
	return positions
}

// Functions calls found for each copy of each function, inlined or not, with its stretches of code.
func (in *Info) Functions(found func(name, linkage string, spans [][2]uint64, inlined bool)) {
	var spans [][2]uint64
	for _, u := range in.units {
		in.parse(u)
		for i, span := range u.spans {
			if spans = append(spans, [2]uint64{span.start, span.end}); i+1 < len(u.spans) && u.spans[i+1].scope == span.scope {
				continue
			}
			s := u.scopes[span.scope]
			name, linkage := u.home.names(s.offset)
			found(name, linkage, spans, s.parent >= 0)
			spans = spans[:0]
		}
	}
}

// names follows an entry to the declarations that carry its names.
func (in *Info) names(offset dwarf.Offset) (name, linkage string) {
	const mipsLinkageName = 0x2007 // what compilers wrote before DWARF 4
	for hops := 0; hops < 8 && in != nil && linkage == ""; hops++ {
		r := in.data.Reader()
		r.Seek(offset)
		e, err := r.Next()
		if err != nil || e == nil {
			break
		}
		name = cmp.Or(name, in.text(e, dwarf.AttrName))
		linkage = cmp.Or(in.text(e, dwarf.AttrLinkageName), in.text(e, mipsLinkageName))
		switch next := cmp.Or(e.Val(dwarf.AttrAbstractOrigin), e.Val(dwarf.AttrSpecification)).(type) {
		case dwarf.Offset:
			offset = next
		case int64:
			in, offset = in.alt, dwarf.Offset(next)
		case uint32: // DWARF 5's form of the same
			in, offset = in.alt, dwarf.Offset(next)
		default:
			return name, linkage
		}
	}
	return name, linkage
}

func (in *Info) text(e *dwarf.Entry, attr dwarf.Attr) string {
	switch v := e.Val(attr).(type) {
	case string:
		return v
	case int64:
		return in.altString(uint64(v))
	case uint32:
		return in.altString(uint64(v))
	}
	return ""
}

func (in *Info) altString(offset uint64) string {
	if in.alt == nil {
		return ""
	}
	return elffile.CString(in.alt.sections["str"], offset)
}
