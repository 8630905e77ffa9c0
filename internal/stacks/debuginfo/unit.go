package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"path"
	"slices"
	"sort"
)

// A unit is one compilation unit. All but entry is filled in by parse, and may be dropped again.
type unit struct {
	entry  *dwarf.Entry
	parsed bool
	// home and top are where its functions are described: with entry, or in a split unit.
	home       *Info
	top        *dwarf.Entry
	lacksSplit bool
	files      []string
	rows       []row // by address
	scopes     []scope
	spans      []scopeSpan // a scope's come after those of its parent
}

// A row gives the line of the code from addr to the next row. After a sequence, file is -1.
type row struct {
	addr       uint64
	file, line int32
}

// A scope is a function, or a call inlined into the scope at index parent.
type scope struct {
	offset             dwarf.Offset
	parent             int32
	callFile, callLine int32
}

type scopeSpan struct {
	start, end uint64
	scope      int32
}

func (in *Info) parse(u *unit) {
	if u.parsed {
		return
	}
	if in.kept > maxKept {
		for _, other := range in.units {
			*other = unit{entry: other.entry}
		}
		in.kept = 0
	}
	u.parsed = true
	in.readLines(u)
	u.home, u.top = in, u.entry
	spansOf := in.ranges
	if in.splitName(u) != "" {
		if s := in.openSplit(u); s != nil {
			u.home, u.top, spansOf = s.Info, s.entry, s.spansOf
		} else {
			u.lacksSplit = true
		}
	}
	u.readScopes(spansOf)
	in.kept += len(u.rows) + len(u.scopes) + len(u.spans)
}

func (in *Info) readLines(u *unit) {
	r, err := in.data.LineReader(u.entry)
	if err != nil || r == nil {
		return
	}
	index := map[*dwarf.LineFile]int32{}
	var e dwarf.LineEntry
	for sequence := 0; r.Next(&e) == nil; {
		file, known := index[e.File]
		if !known {
			file = int32(slices.Index(r.Files(), e.File))
			index[e.File] = file
		}
		if n := len(u.rows); n > sequence && u.rows[n-1].addr == e.Address {
			u.rows = u.rows[:n-1] // it covers no code
		}
		if !e.EndSequence {
			u.rows = append(u.rows, row{e.Address, file, int32(e.Line)})
			continue
		}
		u.rows = append(u.rows, row{e.Address, -1, 0})
		if u.rows[sequence].addr == 0 { // discarded by the linker
			u.rows = u.rows[:sequence]
		}
		sequence = len(u.rows)
	}
	// Where one sequence begins at the end of another, the beginning must come second.
	slices.SortFunc(u.rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.addr, b.addr), cmp.Compare(a.file, b.file)) })
	directory := in.text(u.entry, dwarf.AttrCompDir)
	for _, f := range r.Files() {
		switch {
		case f == nil:
			u.files = append(u.files, "")
		case !path.IsAbs(f.Name) && path.IsAbs(directory): // debug/dwarf leaves DWARF 5 paths relative
			u.files = append(u.files, path.Join(directory, f.Name))
		default:
			u.files = append(u.files, path.Clean(f.Name))
		}
	}
}

func (u *unit) readScopes(spansOf func(*dwarf.Entry) [][2]uint64) {
	if !u.top.Children {
		return
	}
	r := u.home.data.Reader()
	r.Seek(u.top.Offset)
	if _, err := r.Next(); err != nil {
		return
	}
	for open := []int32{-1}; len(open) > 0; {
		e, err := r.Next()
		if err != nil || e == nil {
			return
		}
		current := open[len(open)-1]
		switch e.Tag {
		case 0:
			open = open[:len(open)-1]
		case dwarf.TagSubprogram:
			current = u.addScope(e, -1, spansOf(e))
		case dwarf.TagInlinedSubroutine:
			if current >= 0 {
				current = u.addScope(e, current, spansOf(e))
			}
		}
		if e.Children {
			open = append(open, current)
		}
	}
}

func (u *unit) addScope(e *dwarf.Entry, parent int32, spans [][2]uint64) int32 {
	if len(spans) == 0 && parent < 0 {
		return -1
	}
	file, _ := e.Val(dwarf.AttrCallFile).(int64)
	line, _ := e.Val(dwarf.AttrCallLine).(int64)
	index := int32(len(u.scopes))
	u.scopes = append(u.scopes, scope{e.Offset, parent, int32(file), int32(line)})
	for _, s := range spans {
		u.spans = append(u.spans, scopeSpan{s[0], s[1], index})
	}
	return index
}

func (u *unit) innermost(pc uint64) int {
	for _, s := range slices.Backward(u.spans) {
		if s.start <= pc && pc < s.end {
			return int(s.scope)
		}
	}
	return -1
}

func (u *unit) file(index int64) string {
	if index < 0 || index >= int64(len(u.files)) {
		return ""
	}
	return u.files[index]
}

func (u *unit) lineAt(pc uint64) (file string, line int) {
	i := sort.Search(len(u.rows), func(i int) bool { return u.rows[i].addr > pc })
	if i == 0 {
		return "", 0
	}
	return u.file(int64(u.rows[i-1].file)), int(max(u.rows[i-1].line, 0))
}

func (u *unit) language() string {
	switch code, _ := u.top.Val(dwarf.AttrLanguage).(int64); code {
	case 0x01, 0x02, 0x0c, 0x1d, 0x2c:
		return "c"
	case 0x04, 0x19, 0x1a, 0x21, 0x2a, 0x2b:
		return "c++"
	case 0x16:
		return "go"
	case 0x1c:
		return "rust"
	}
	return ""
}
