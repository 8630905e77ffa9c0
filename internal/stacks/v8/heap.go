package v8

import (
	"encoding/binary"
	"math"
	"unicode/utf16"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

// A ref is a word of V8's: a pointer to an object, plus one, or a small integer in the upper half.
type ref uint64

const (
	objectTag = 1
	weakTag   = 2
	maxAddr   = 1 << 47
)

func (v ref) isObject() bool { return v%wordSize == objectTag && v < maxAddr }
func (v ref) isInt() bool    { return uint32(v) == 0 }
func (v ref) int() int       { return int(int32(v >> 32)) }
func (v ref) addr() uint64   { return uint64(v) - objectTag }

const (
	blockSize = 256
	blocks    = 32
	// These bound what one walk reads.
	maxWalkReads = managed.MaxReads / 2
	maxWalkBytes = 128 << 20
	// maxTable bounds each of V8's tables.
	maxTable = 1 << 20
	noType   = math.MaxUint64
)

// A heap reads V8's objects. What cannot be read is zero.
type heap struct {
	*layout
	process managed.Process
	// failures counts the reads that failed or met an object on the move, so that nothing half read is kept.
	failures         int
	reads, bytesRead int
	// Neighbouring fields are read at once, and kept to the end of the walk.
	starts [blocks]uint64
	blocks [blocks][blockSize]byte
}

func (h *heap) refresh() { h.starts, h.reads, h.bytesRead = [blocks]uint64{}, 0, 0 }

// lookAgain makes the next reads fresh ones. A whole collection can pass between two reads, so a
// copy is kept only if what led to it is still the same afterwards.
func (h *heap) lookAgain() { h.starts = [blocks]uint64{} }

func (h *heap) read(into []byte, addr uint64) bool {
	h.reads++
	h.bytesRead += len(into)
	ok := h.reads <= maxWalkReads && h.bytesRead <= maxWalkBytes && addr < maxAddr
	for done := 0; ok && done < len(into); done += managed.MaxRead {
		_, err := h.process.ReadAt(into[done:min(len(into), done+managed.MaxRead)], int64(addr)+int64(done))
		ok = err == nil
	}
	if !ok {
		h.failures++
	}
	return ok
}

// field returns the word at an offset in an object.
func (h *heap) field(object ref, offset uint64) ref {
	addr := object.addr() + offset
	start, i := addr&^(blockSize-1), addr/blockSize%blocks
	if !object.isObject() || start == 0 || offset%wordSize != 0 {
		return 0
	}
	if h.starts[i] != start {
		if h.starts[i] = 0; !h.read(h.blocks[i][:], start) {
			return 0
		}
		h.starts[i] = start
	}
	return ref(binary.LittleEndian.Uint64(h.blocks[i][addr-start:]))
}

func (h *heap) field32(object ref, offset uint64) uint64 {
	return uint64(uint32(h.field(object, offset&^(wordSize-1)) >> (offset % wordSize * 8)))
}

func (h *heap) typeOf(object ref) uint64 {
	shape := h.field(object, 0)
	if !shape.isObject() {
		if object.isObject() {
			h.failures++
		}
		return noType
	}
	return uint64(uint16(h.field32(shape, mapInstanceType)))
}

// gone reports whether an object's memory has been given back.
func (h *heap) gone(object ref) bool {
	failures := h.failures
	h.field(object, 0)
	return h.failures != failures
}

func (h *heap) length(array ref) int { return h.field(array, arrayLength).int() }

func (h *heap) element(array ref, index int) ref {
	if index < 0 || index >= h.length(array) {
		return 0
	}
	return h.field(array, arrayData+wordSize*uint64(index))
}

func (h *heap) copyOf(addr uint64, size int) []byte {
	if size <= 0 || size > maxTable {
		return nil
	}
	data := make([]byte, size)
	if !h.read(data, addr) {
		return nil
	}
	return data
}

func (h *heap) byteArray(array ref) []byte {
	if t := h.typeOf(array); t != h.types.bytes && t != h.types.trustedBytes {
		return nil
	}
	return h.copyOf(array.addr()+arrayData, h.length(array))
}

// The bits of a string's type.
const (
	firstNonString = 128
	oneByteString  = 8
	uncachedString = 16 // only a call into C++ would find its characters

	stringKinds    = 7
	flatString     = 0
	pairedString   = 1
	externalString = 2
	slicedString   = 3
	thinString     = 5
)

func (h *heap) stringLength(s ref) (int, bool) {
	if h.typeOf(s) >= firstNonString {
		return 0, false
	}
	return int(h.field32(s, stringLength)), true
}

// characters passes the first count UTF-16 units of a string to use, in pieces.
func (h *heap) characters(s ref, count int, use func([]uint16)) bool {
	type part struct {
		of          ref
		from, count int
	}
	const mostParts = 4096
	todo := []part{{s, 0, count}}
	for range mostParts {
		if len(todo) == 0 {
			return true
		}
		p := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if length, ok := h.stringLength(p.of); !ok || p.from < 0 || p.from+p.count > length {
			return false
		}
		t, ok := h.typeOf(p.of), true
		switch t & stringKinds {
		case flatString:
			ok = h.flatCharacters(p.of.addr()+stringData, t, p.from, p.count, use)
		case externalString:
			ok = t&uncachedString == 0 && h.flatCharacters(uint64(h.field(p.of, stringSecond)), t, p.from, p.count, use)
		case thinString:
			todo = append(todo, part{h.field(p.of, stringData), p.from, p.count})
		case slicedString:
			todo = append(todo, part{h.field(p.of, stringData), p.from + h.field(p.of, stringSecond).int(), p.count})
		case pairedString:
			first := h.field(p.of, stringData)
			length, _ := h.stringLength(first) // its own turn finds the fault
			inFirst := min(max(length-p.from, 0), p.count)
			todo = append(todo, part{h.field(p.of, stringSecond), max(p.from-length, 0), p.count - inFirst}, part{first, min(p.from, length), inFirst})
		default:
			ok = false
		}
		if !ok {
			return false
		}
	}
	return false
}

func (h *heap) flatCharacters(addr, stringType uint64, from, count int, use func([]uint16)) bool {
	const mostAtOnce = 32 << 10
	width := 2
	if stringType&oneByteString != 0 {
		width = 1
	}
	units := make([]uint16, min(count, mostAtOnce))
	raw := make([]byte, width*len(units))
	for end := from + count; from < end; from += len(units) {
		units = units[:min(len(units), end-from)]
		if !h.read(raw[:width*len(units)], addr+uint64(width*from)) {
			return false
		}
		for i := range units {
			if units[i] = uint16(raw[width*i]); width == 2 {
				units[i] |= uint16(raw[2*i+1]) << 8
			}
		}
		use(units)
	}
	return true
}

// text returns a string that is a name. A value of another type is no name.
func (h *heap) text(s ref) (text string, ok bool) {
	const longest = 1024
	length, isString := h.stringLength(s)
	if !isString {
		return "", s.isInt() || h.typeOf(s) != noType
	}
	var units []uint16
	ok = h.characters(s, min(length, longest), func(piece []uint16) { units = append(units, piece...) })
	return string(utf16.Decode(units)), ok
}
