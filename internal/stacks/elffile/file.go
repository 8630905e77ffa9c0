// Package elffile gives access to the bytes, symbols and identity of an ELF file that is mapped
// into memory, so that only the pages which are needed are ever read.
//
// A mapped file can be cut short at any time by its owner. Call everything here inside Guard.
package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"

	"github.com/ulikunitz/xz"
)

// MaxInflated is the largest size to which one compressed section may expand.
const MaxInflated = 256 << 20

// Guard runs read, and turns a fault on a mapped file, or a parser's panic, into an error.
func Guard(read func()) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the file is corrupt or was cut short (%v)", r)
		}
	}()
	read()
	return nil
}

// A File is a parsed ELF file. The slices that it returns point into its bytes.
type File struct {
	*elf.File
	Bytes []byte
	Word  int // the size of a pointer
}

// Parse reads the headers. A file whose section table is corrupt is treated as having none: the
// loader does not read it either, and the segments still serve for unwinding.
func Parse(data []byte) (*File, error) {
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil && len(data) >= 64 {
		f, err = elf.NewFile(withoutSections(data))
	}
	if err != nil {
		return nil, fmt.Errorf("not a valid ELF file: %w", err)
	}
	if f.Data != elf.ELFDATA2LSB {
		return nil, errors.New("a big-endian ELF file")
	}
	word := 8
	if f.Class == elf.ELFCLASS32 {
		word = 4
	}
	return &File{f, data, word}, nil
}

// withoutSections reads as the file does, but for a header that names no section table.
type withoutSections []byte

func (data withoutSections) ReadAt(p []byte, off int64) (int, error) {
	n, err := bytes.NewReader(data).ReadAt(p, off)
	header := slices.Clone(data[:64])
	if elf.Class(header[elf.EI_CLASS]) == elf.ELFCLASS32 {
		clear(header[32:36])
		clear(header[48:52])
	} else {
		clear(header[40:48])
		clear(header[60:64])
	}
	if off >= 0 && off < 64 {
		copy(p[:n], header[off:])
	}
	return n, err
}

func (f *File) slice(offset, size uint64) []byte {
	if offset > uint64(len(f.Bytes)) {
		return nil
	}
	rest := f.Bytes[offset:]
	return rest[:min(size, uint64(len(rest)))]
}

// Segment returns the bytes that the file holds for p.
func (f *File) Segment(p *elf.Prog) []byte { return f.slice(p.Off, p.Filesz) }

// Prog returns the first segment of a type, or nil.
func (f *File) Prog(kind elf.ProgType) *elf.Prog {
	for _, p := range f.Progs {
		if p.Type == kind {
			return p
		}
	}
	return nil
}

// At returns the bytes from a linked address to the end of its segment.
func (f *File) At(addr uint64) []byte {
	for _, p := range f.Progs {
		if skip := addr - p.Vaddr; p.Type == elf.PT_LOAD && skip < p.Filesz {
			return f.slice(p.Off+skip, p.Filesz-skip)
		}
	}
	return nil
}

// CodeAddr returns the linked address of the code at an offset in the file.
func (f *File) CodeAddr(offset uint64) (addr uint64, ok bool) {
	for _, p := range f.Progs {
		if skip := offset - p.Off; p.Type == elf.PT_LOAD && skip < p.Filesz {
			return p.Vaddr + skip, true
		}
	}
	return 0, false
}

// Pointer decodes the pointer at the start of b.
func (f *File) Pointer(b []byte) uint64 {
	if f.Word == 4 {
		return uint64(binary.LittleEndian.Uint32(b))
	}
	return binary.LittleEndian.Uint64(b)
}

// Raw returns a section's bytes as they are stored. s may be nil.
func (f *File) Raw(s *elf.Section) []byte {
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil
	}
	return f.slice(s.Offset, s.FileSize)
}

func (f *File) debugSection(name string) *elf.Section {
	if s := f.Section(".debug_" + name); s != nil {
		return s
	}
	return f.Section(".zdebug_" + name)
}

// HasDebug reports whether the section .debug_NAME has content.
func (f *File) HasDebug(name string) bool { return len(f.Raw(f.debugSection(name))) > 0 }

// Debug returns the section .debug_NAME, inflated if need be, or nil if there is none.
func (f *File) Debug(name string) ([]byte, error) {
	s := f.debugSection(name)
	raw := f.Raw(s)
	if len(raw) == 0 || s.Flags&elf.SHF_COMPRESSED == 0 && s.Name[1] != 'z' {
		return raw, nil
	}
	r := s.Open() // this also sets the size of a .zdebug section
	if s.Size > MaxInflated || s.Size > 1024*uint64(len(raw)) {
		return nil, fmt.Errorf("%s expands beyond the limit of %d MiB", s.Name, MaxInflated>>20)
	}
	data := make([]byte, s.Size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, fmt.Errorf("inflate %s: %w", s.Name, err)
	}
	return data, nil
}

// BuildID returns the GNU build id in hexadecimal, or "".
func (f *File) BuildID() string {
	const gnuBuildID = 3
	for _, s := range f.Sections {
		if s.Type != elf.SHT_NOTE {
			continue
		}
		for b := f.Raw(s); len(b) >= 12; {
			field := func(i int) uint64 { return uint64(binary.LittleEndian.Uint32(b[4*i:])) }
			start := 12 + (field(0)+3)&^3
			end := start + field(1)
			if end > uint64(len(b)) {
				break
			}
			if field(2) == gnuBuildID && string(b[12:start]) == "GNU\x00" {
				return hex.EncodeToString(b[start:end])
			}
			b = b[min((end+3)&^3, uint64(len(b))):]
		}
	}
	return ""
}

// DebugLink returns the name and checksum of the separate debug file, or "".
func (f *File) DebugLink() (name string, crc uint32) {
	b := f.Raw(f.Section(".gnu_debuglink"))
	if len(b) < 8 {
		return "", 0
	}
	return CString(b, 0), binary.LittleEndian.Uint32(b[len(b)-4:])
}

// AltLink returns the path and id of the file into which dwz moved shared DWARF, or "".
func (f *File) AltLink() (path, id string) {
	if path, id, isShared := f.supplement(); path != "" && !isShared {
		return path, id
	}
	name, buildID, _ := bytes.Cut(f.Raw(f.Section(".gnu_debugaltlink")), []byte{0})
	return string(name), hex.EncodeToString(buildID)
}

// AltID returns the id by which other files' AltLink know this one.
func (f *File) AltID() string {
	if _, id, isShared := f.supplement(); isShared {
		return id
	}
	return f.BuildID()
}

// supplement reads .debug_sup, which is DWARF 5's form of the link, and stands in both files.
func (f *File) supplement() (path, id string, isShared bool) {
	const versionBytes = 2
	b, _ := f.Debug("sup")
	if len(b) <= versionBytes {
		return "", "", false
	}
	name, rest, _ := bytes.Cut(b[versionBytes+1:], []byte{0})
	_, lengthBytes := binary.Uvarint(rest)
	return string(name), hex.EncodeToString(rest[max(lengthBytes, 0):]), b[versionBytes] != 0
}

// PackedSymbols returns the small ELF file in .gnu_debugdata, which has the functions that
// stripping took away, or nil.
func (f *File) PackedSymbols() *File {
	const maxPacked = 64 << 20
	r, err := xz.NewReader(bytes.NewReader(f.Raw(f.Section(".gnu_debugdata"))))
	if err != nil {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(r, maxPacked))
	if err != nil {
		return nil
	}
	packed, _ := Parse(data)
	return packed
}

const maxName = 1 << 16

// CString returns a copy of the string at an offset in a string table.
func CString(table []byte, offset uint64) string {
	if offset >= uint64(len(table)) {
		return ""
	}
	rest := table[offset:]
	name, _, _ := bytes.Cut(rest[:min(len(rest), maxName)], []byte{0})
	return string(name)
}
