// Package cfi reads call frame information, the tables in .eh_frame and .debug_frame that say
// where a function keeps its caller's registers.
//
// Nothing is parsed ahead of need: where the linker left a search table, a lookup touches one
// function's record, however large the file is. Corrupt tables give no row, never a panic.
package cfi

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
)

// A Section is bytes of a program, with the address that they are linked at.
type Section struct {
	Data []byte
	Addr uint64
}

// A Table answers lookups from one .eh_frame or .debug_frame.
type Table struct {
	frames Section
	word   int
	debug  bool

	search  Section // the linker's pairs of function and record, relative to search.Addr
	index   []indexEntry
	indexed bool
}

type indexEntry struct {
	start  uint64
	offset int
}

// EH returns the table of an .eh_frame. header is .eh_frame_hdr, and may be empty. word is the
// size of a pointer.
func EH(frames, header Section, word int) *Table {
	t := &Table{frames: frames, word: word}
	_, t.search = parseHeader(header, word)
	return t
}

// Debug returns the table of a .debug_frame.
func Debug(data []byte, word int) *Table {
	return &Table{frames: Section{Data: data}, word: word, debug: true}
}

// FramesAddr returns where .eh_frame is according to .eh_frame_hdr, or 0.
func FramesAddr(header Section, word int) uint64 {
	addr, _ := parseHeader(header, word)
	return addr
}

func parseHeader(header Section, word int) (frames uint64, search Section) {
	r := reader{data: header.Data, addr: header.Addr, word: word}
	version, framesEnc, countEnc, tableEnc := r.byte(), r.byte(), r.byte(), r.byte()
	frames = r.pointer(framesEnc)
	if r.bad || version != 1 {
		return 0, Section{}
	}
	count := r.pointer(countEnc)
	if tableEnc != encDataRel|encSData4 {
		return frames, Section{}
	}
	return frames, Section{r.take(count * 8), header.Addr}
}

// Find returns the row in force at pc.
func (t *Table) Find(pc uint64) (Row, bool) {
	offset, ok := t.locate(pc)
	if !ok {
		return Row{}, false
	}
	f, ok := t.function(offset)
	if !ok || pc < f.start || pc >= f.end {
		return Row{}, false
	}
	return f.run(pc)
}

// locate returns the offset of the last record that starts at or before pc.
func (t *Table) locate(pc uint64) (int, bool) {
	if n := len(t.search.Data) / 8; n > 0 {
		field := func(at int) uint64 {
			return truncate(t.search.Addr+uint64(int32(binary.LittleEndian.Uint32(t.search.Data[at:]))), t.word)
		}
		i := sort.Search(n, func(i int) bool { return field(8*i) > pc })
		if i == 0 {
			return 0, false
		}
		return int(field(8*i-4) - t.frames.Addr), true
	}
	if !t.indexed {
		t.buildIndex()
	}
	i := sort.Search(len(t.index), func(i int) bool { return t.index[i].start > pc })
	if i == 0 {
		return 0, false
	}
	return t.index[i-1].offset, true
}

func (t *Table) buildIndex() {
	t.indexed = true
	for offset := 0; ; {
		r, _, ok := t.record(offset)
		if !ok {
			break
		}
		// A linker leaves the records of discarded functions behind, at address 0.
		if f, ok := t.function(offset); ok && f.start != 0 && f.end > f.start {
			t.index = append(t.index, indexEntry{f.start, offset})
		}
		offset = len(r.data)
	}
	slices.SortFunc(t.index, func(a, b indexEntry) int { return cmp.Compare(a.start, b.start) })
}

// record returns a reader for the body of the record at offset, and the offset of its common
// record (CIE), which is -1 when it is one itself.
func (t *Table) record(offset int) (r reader, common int, ok bool) {
	if offset < 0 || offset >= len(t.frames.Data) {
		return r, 0, false
	}
	r = reader{data: t.frames.Data, pos: offset, addr: t.frames.Addr, word: t.word}
	length, idSize := r.unsigned(4), 4
	if length == 0xffffffff {
		length = r.unsigned(8)
		if t.debug {
			idSize = 8
		}
	}
	body := r.pos
	if r.take(length); r.bad {
		return r, 0, false
	}
	r.data, r.pos = r.data[:r.pos], body
	switch id := r.signed(idSize); {
	case t.debug:
		common = int(id)
	case id == 0:
		common = -1
	default:
		common = body - int(id)
	}
	return r, common, !r.bad
}

// A function is a frame description entry (FDE), with what its common record says.
type function struct {
	start, end    uint64
	codeAlign     uint64
	dataAlign     int64
	returnColumn  uint64
	encoding      byte
	augmented     bool
	signal        bool
	initial, body reader
}

func (t *Table) function(offset int) (f function, ok bool) {
	r, common, ok := t.record(offset)
	if !ok || !t.readCommon(common, &f) {
		return f, false
	}
	f.start = r.pointer(f.encoding)
	f.end = f.start + r.pointer(f.encoding&0x0f)
	if f.augmented {
		r.take(r.uleb())
	}
	f.body = r
	return f, !r.bad
}

func (t *Table) readCommon(offset int, f *function) bool {
	r, common, ok := t.record(offset)
	if !ok || common != -1 {
		return false
	}
	version, augmentation := r.byte(), r.cstring()
	if version >= 4 {
		r.take(2) // the sizes of an address and a segment
	}
	f.codeAlign, f.dataAlign = r.uleb(), r.sleb()
	if version == 1 {
		f.returnColumn = r.unsigned(1)
	} else {
		f.returnColumn = r.uleb()
	}
	if augmentation != "" {
		if augmentation[0] != 'z' {
			return false
		}
		f.augmented = true
		extra := reader{data: r.take(r.uleb()), word: t.word}
		for _, letter := range augmentation[1:] {
			switch letter {
			case 'R':
				f.encoding = extra.byte()
			case 'L':
				extra.byte()
			case 'P':
				extra.pointer(extra.byte() & 0x0f)
			case 'S':
				f.signal = true
			}
		}
	}
	f.initial = r
	return !r.bad && f.returnColumn < Columns
}
