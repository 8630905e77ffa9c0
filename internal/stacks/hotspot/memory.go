package hotspot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

const (
	wordSize = 8
	pageSize = 4096
)

// A block is a copy of some of the target's memory. Whatever lies outside it reads as zero, which
// no check takes for a pointer or a length. So a failed read needs no test of its own.
type block []byte

func (b block) from(offset uint64) block { return b[min(offset, uint64(len(b))):] }

func (b block) u8(offset uint64) uint64 {
	if b = b.from(offset); len(b) < 1 {
		return 0
	}
	return uint64(b[0])
}

func (b block) u16(offset uint64) uint64 {
	if b = b.from(offset); len(b) < 2 {
		return 0
	}
	return uint64(binary.LittleEndian.Uint16(b))
}

func (b block) u32(offset uint64) uint64 {
	if b = b.from(offset); len(b) < 4 {
		return 0
	}
	return uint64(binary.LittleEndian.Uint32(b))
}

func (b block) u64(offset uint64) uint64 {
	if b = b.from(offset); len(b) < 8 {
		return 0
	}
	return binary.LittleEndian.Uint64(b)
}

// i32 reads a signed number, to be added to an address.
func (b block) i32(offset uint64) uint64 { return uint64(int32(b.u32(offset))) }

// A memory reads a process.
type memory struct {
	from io.ReaderAt
	// gone stays set once the process has ended, since its id may be given to another.
	gone   bool
	denied bool
	// reads counts those of one walk, or of one thread's wait. A long one counts for each page.
	reads int
}

// read returns nil unless it got every byte.
func (m *memory) read(addr, size uint64) block {
	if m.gone || addr < pageSize || addr > math.MaxInt64 || size > managed.MaxRead || m.reads >= managed.MaxReads {
		return nil
	}
	m.reads += 1 + int(size/pageSize)
	b := make(block, size)
	if _, err := m.from.ReadAt(b, int64(addr)); err != nil {
		m.gone = errors.Is(err, unix.ESRCH) || errors.Is(err, fs.ErrNotExist)
		m.denied = m.denied || errors.Is(err, fs.ErrPermission)
		return nil
	}
	return b
}

// upTo reads less if the next page cannot be read.
func (m *memory) upTo(addr, size uint64) block {
	b := m.read(addr, size)
	if rest := pageSize - addr%pageSize; b == nil && rest < size {
		return m.read(addr, rest)
	}
	return b
}

func (m *memory) u32(addr uint64) uint64 { return m.read(addr, 4).u32(0) }
func (m *memory) u64(addr uint64) uint64 { return m.read(addr, wordSize).u64(0) }

// text reads at most so much of a C string.
func (m *memory) text(addr, limit uint64) string {
	text, _, _ := bytes.Cut(m.upTo(addr, limit), []byte{0})
	return string(text)
}

// A namePool reads the many short C strings of a table, a page at a time.
type namePool struct {
	mem   *memory
	pages map[uint64]block
}

func (p *namePool) at(addr uint64) string {
	const longestName, mostPages = 256, 2048
	start := addr &^ (pageSize - 1)
	page, known := p.pages[start]
	if !known && len(p.pages) < mostPages {
		if p.pages == nil {
			p.pages = map[uint64]block{}
		}
		page = p.mem.upTo(start, pageSize+longestName)
		p.pages[start] = page
	}
	page = page.from(addr - start)
	name, _, _ := bytes.Cut(page[:min(len(page), longestName)], []byte{0})
	return string(name)
}
