package trace

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile/event"
	"golang.org/x/sys/unix"
)

// A dataShower is given at least as many bytes as neededBytes says.
type dataShower func(b, data []byte) []byte

// shownElements bounds an array.
const shownElements = 32

// pointer decodes a parameter such as <T, >T[=+] or <>T, as package abi describes them.
func (p *builder) pointer(kind string) shower {
	typeName, length, isArray := strings.Cut(strings.Trim(kind, "<>]"), "[")
	layout, known := abi.LayoutOf(p.ABI, p.Name, typeName)
	if !known && p.ABI == abi.X32 {
		return p.number("ptr")
	}
	show, f := showerOf(&layout, ""), event.Fetch{Size: neededBytes(&layout), Output: kind[0] == '>'}
	switch {
	case isArray:
		return p.array(f, length, layout.Size, show)
	case layout.Fields == nil && strings.HasPrefix(kind, "<>"):
		return p.replaced(f.Size, show)
	case layout.Fields == nil:
		return p.pointed(f, f.Size, listOf(layout.Size, show))
	}
	return p.pointed(f, f.Size, show)
}

func (p *builder) array(f event.Fetch, length string, unit int, show dataShower) shower {
	if count, err := strconv.Atoi(length); err == nil {
		f.Size = count * unit
		return p.pointed(f, f.Size, listOf(unit, show))
	}
	counter := p.arg + 1
	if strings.HasSuffix(length, "-") {
		counter = p.arg - 1
	}
	// One more is fetched than shown, which tells whether there are more.
	if f.Count, f.Unit, f.Size = event.Arg(counter), unit, (shownElements+1)*unit; length[0] == '=' {
		f.Limit = event.Arg(event.Result)
	}
	return p.pointed(f, 0, listOf(unit, show))
}

// replaced shows a number as [before => after], or as one if the call left it as it was.
func (p *builder) replaced(size int, show dataShower) shower {
	arg, early, late := p.arg, p.fetch(event.Fetch{Size: size, Early: true}), p.fetch(event.Fetch{Size: size, Output: true})
	return func(b []byte, c *event.Call) []byte {
		before, after := c.Memory[early], c.Memory[late]
		if len(before) < size {
			return appendPointer(b, c.Args[arg])
		}
		if b = show(append(b, '['), before); len(after) >= size && !bytes.Equal(before, after) {
			b = show(append(b, " => "...), after)
		}
		return append(b, ']')
	}
}

func listOf(unit int, show dataShower) dataShower {
	return func(b, data []byte) []byte {
		b = append(b, '[')
		for i := range min(len(data)/unit, shownElements+1) {
			if i > 0 {
				b = append(b, ", "...)
			}
			if i == shownElements {
				return append(b, "...]"...)
			}
			b = show(b, data[i*unit:])
		}
		return append(b, ']')
	}
}

// neededBytes leaves out what follows the last field that is shown.
func neededBytes(layout *abi.Layout) int {
	if layout.Fields == nil {
		return layout.Size
	}
	last := layout.Fields[len(layout.Fields)-1]
	return last.Offset + last.Size*max(1, last.Count)
}

// load reads a number that starts data.
func load(layout *abi.Layout, data []byte) uint64 {
	var word [8]byte
	copy(word[:], data[:layout.Size])
	value := binary.LittleEndian.Uint64(word[:])
	if unused := 64 - 8*layout.Size; layout.Signed {
		return uint64(int64(value<<unused) >> unused)
	}
	return value
}

// loadField reads a number of the structure that starts data.
func loadField(f *abi.Field, data []byte) uint64 { return load(&f.Layout, data[f.Offset:]) }

func showerOf(layout *abi.Layout, meaning string) dataShower {
	switch layout.Type {
	case "timespec":
		return secondsShower(layout, 9)
	case "timeval":
		return secondsShower(layout, 6)
	case "sigset":
		return appendSignalSet
	case "siginfo":
		return func(b, data []byte) []byte { return appendSignalInfo(b, data, layout.Field("details").Size) }
	case "clone_args":
		return cloneArgsShower(layout)
	case "cap_data":
		return appendCapabilities
	case "ptr":
		meaning = cmp.Or(meaning, "ptr")
	}
	if layout.Fields != nil {
		return structureShower(layout)
	}
	show := appendUnsigned
	if meaning != "" {
		show = numberShowerOf(meaning)
	} else if layout.Signed {
		show = appendSigned
	}
	return func(b, data []byte) []byte { return show(b, load(layout, data)) }
}

func structureShower(layout *abi.Layout) dataShower {
	shows := make([]dataShower, len(layout.Fields))
	for i := range layout.Fields {
		switch f := &layout.Fields[i]; {
		case f.Type == "char":
			shows[i] = func(b, data []byte) []byte { return appendQuoted(b, untilZero(data), false) }
		case f.Count > 0:
			shows[i] = listOf(f.Size, showerOf(&f.Layout, f.Meaning))
		default:
			shows[i] = showerOf(&f.Layout, f.Meaning)
		}
	}
	return func(b, data []byte) []byte {
		separator := "{"
		for i := range layout.Fields {
			f := &layout.Fields[i]
			if value := data[f.Offset:][:f.Size*max(1, f.Count)]; !f.Optional || !isZero(value) {
				b, separator = shows[i](append(append(append(b, separator...), f.Name...), '='), value), ", "
			}
		}
		return append(b, '}')
	}
}

func isZero(data []byte) bool { return bytes.Count(data, []byte{0}) == len(data) }

func untilZero(data []byte) []byte {
	text, _, _ := bytes.Cut(data, []byte{0})
	return text
}

func word16(data []byte, at int) uint64 { return uint64(binary.NativeEndian.Uint16(data[at:])) }
func word32(data []byte, at int) uint64 { return uint64(binary.NativeEndian.Uint32(data[at:])) }
func word64(data []byte, at int) uint64 { return binary.NativeEndian.Uint64(data[at:]) }

// secondsShower is for a timespec or a timeval, whose fraction has so many digits.
func secondsShower(layout *abi.Layout, digits int) dataShower {
	oneSecond := int64(math.Pow10(digits))
	return func(b, data []byte) []byte {
		seconds, fraction := int64(loadField(&layout.Fields[0], data)), int64(loadField(&layout.Fields[1], data))
		switch {
		case fraction == unix.UTIME_NOW:
			return append(b, "UTIME_NOW"...)
		case fraction == unix.UTIME_OMIT:
			return append(b, "UTIME_OMIT"...)
		case fraction < 0 || fraction >= oneSecond: // the kernel refuses it
			return append(appendInt(append(appendInt(append(b, '{'), seconds), ", "...), fraction), '}')
		}
		if b = appendInt(append(b, '{'), seconds); fraction > 0 {
			b = bytes.TrimRight(appendPadded(append(b, '.'), fraction, digits), "0")
		}
		return append(b, " s}"...)
	}
}

// appendMembers writes the positions of the bits that are set, with runs as 0-3 if asked.
func appendMembers(b, set []byte, count int, asRuns bool) []byte {
	count = min(count, 8*len(set))
	has := func(i int) bool { return i < count && set[i/8]>>(i%8)&1 != 0 }
	b = append(b, '[')
	for i := 0; i < count; i++ {
		if !has(i) {
			continue
		}
		if b[len(b)-1] != '[' {
			b = append(b, ' ')
		}
		if b = appendInt(b, i); asRuns && has(i+1) && has(i+2) {
			for has(i + 1) {
				i++
			}
			b = appendInt(append(b, '-'), i)
		}
	}
	return append(b, ']')
}
