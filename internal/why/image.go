package why

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

// image is a process's program and memory. Without the right to them, every read fails.
type image struct {
	dir             proc.Dir
	memory, program *os.File
	elf             *elf.File
	// narrow is set for a 32-bit program.
	narrow, isGo bool

	maps      []byte       // filled on demand
	variables []elf.Symbol // at their addresses in memory; filled on demand
}

func openImage(dir proc.Dir) image {
	m := image{dir: dir}
	m.memory, _ = os.Open(dir.Path("mem"))
	if m.program, _ = os.Open(dir.Path("exe")); m.program == nil {
		return m
	}
	if m.elf, _ = elf.NewFile(m.program); m.elf != nil {
		m.narrow = m.elf.Class == elf.ELFCLASS32
		m.isGo = m.elf.Section(".go.buildinfo") != nil
	}
	return m
}

func (m *image) close() {
	m.memory.Close()
	m.program.Close()
}

func (m *image) abi() abi.ABI {
	switch {
	case !m.narrow:
		return abi.Native
	case abi.Native == abi.ARM64:
		return abi.ARM
	}
	return abi.I386
}

// wordSize is that of a long or a pointer.
func (m *image) wordSize() int {
	if m.narrow {
		return 4
	}
	return 8
}

// bytes returns size bytes from address, or nil.
func (m *image) bytes(address uint64, size int) []byte {
	if data := m.upTo(address, size); len(data) == size {
		return data
	}
	return nil
}

// upTo is bytes that comes up short at the end of a mapping.
func (m *image) upTo(address uint64, size int) []byte {
	data := make([]byte, size)
	n, _ := m.memory.ReadAt(data, int64(address))
	return data[:n]
}

// integers returns count integers of size 4 or 8 from address, or nil.
func (m *image) integers(address uint64, count, size int) []uint64 {
	return decodeIntegers(m.bytes(address, count*size), size)
}

// word returns the 64 bits at address, or 0.
func (m *image) word(address uint64) uint64 {
	if data := m.bytes(address, 8); data != nil {
		return binary.LittleEndian.Uint64(data)
	}
	return 0
}

func decodeIntegers(data []byte, size int) (values []uint64) {
	for ; len(data) >= size; data = data[size:] {
		if size == 4 {
			values = append(values, uint64(binary.LittleEndian.Uint32(data)))
		} else {
			values = append(values, binary.LittleEndian.Uint64(data))
		}
	}
	return values
}

// path returns the string at address, or "".
func (m *image) path(address uint64) string {
	return unix.ByteSliceToString(m.upTo(address, unix.PathMax))
}

// variable names an address after the program's global variable there, or else by number.
func (m *image) variable(address uint64) string {
	if m.variables == nil {
		m.variables = m.readVariables()
	}
	for _, v := range m.variables {
		if address == v.Value {
			return demangle.Filter(v.Name)
		}
		if address > v.Value && address-v.Value < v.Size {
			return fmt.Sprintf("%s+%#x", demangle.Filter(v.Name), address-v.Value)
		}
	}
	return fmt.Sprintf("%#x", address)
}

func (m *image) readVariables() []elf.Symbol {
	const largestTable, auxEntry = 4 << 20, 9
	variables := []elf.Symbol{}
	if m.elf == nil || m.isGo {
		return variables
	}
	if table := m.elf.SectionByType(elf.SHT_SYMTAB); table == nil || table.Size > largestTable {
		return variables
	}
	symbols, _ := m.elf.Symbols()
	auxv, _ := os.ReadFile(m.dir.Path("auxv"))
	for pairs := decodeIntegers(auxv, m.wordSize()); len(pairs) >= 2; pairs = pairs[2:] {
		if pairs[0] != auxEntry {
			continue
		}
		for _, symbol := range symbols {
			if elf.ST_TYPE(symbol.Info) == elf.STT_OBJECT && symbol.Section != elf.SHN_UNDEF {
				symbol.Value += pairs[1] - m.elf.Entry
				variables = append(variables, symbol)
			}
		}
	}
	return variables
}

// isPrivate reports whether no other process can have the memory at address.
func (m *image) isPrivate(address uint64) bool {
	if m.maps == nil {
		m.maps, _ = os.ReadFile(m.dir.Path("maps"))
	}
	for line := range bytes.Lines(m.maps) {
		span, rest, _ := strings.Cut(string(line), " ")
		first, last, _ := strings.Cut(span, "-")
		start, _ := strconv.ParseUint(first, 16, 64)
		if end, _ := strconv.ParseUint(last, 16, 64); start <= address && address < end {
			return strings.HasPrefix(rest, "rw-p")
		}
	}
	return false
}
