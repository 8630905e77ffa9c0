package trace

import (
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
)

// Everything here appends, because a trace can have a million lines a second.

type names []struct {
	value uint64
	name  string
}

func (all names) find(value uint64) (string, bool) {
	for _, n := range all {
		if n.value == value {
			return n.name, true
		}
	}
	return "", false
}

func (all names) union() (bits uint64) {
	for _, n := range all {
		bits |= n.value
	}
	return bits
}

// one appends the name of a value, or its number.
func (all names) one(b []byte, value uint64) []byte {
	if name, ok := all.find(value); ok {
		return append(b, name...)
	}
	if value > 0xfff {
		return appendHex(b, value)
	}
	return strconv.AppendUint(b, value, 10)
}

// bits appends the names of the bits of a value.
func (all names) bits(b []byte, value uint64) []byte {
	if value == 0 {
		return all.one(b, 0)
	}
	start := len(b)
	b = all.moreBits(b, value)
	return append(b[:start], b[start+1:]...)
}

// moreBits puts a bar before each name, and appends nothing for 0.
func (all names) moreBits(b []byte, value uint64) []byte {
	for _, n := range all {
		if n.value != 0 && value&n.value == n.value {
			b, value = append(append(b, '|'), n.name...), value&^n.value
		}
	}
	if value != 0 {
		b = appendHex(append(b, '|'), value)
	}
	return b
}

func appendInt[N int | int32 | int64](b []byte, n N) []byte {
	return strconv.AppendInt(b, int64(n), 10)
}

func appendHex(b []byte, value uint64) []byte {
	if value == 0 {
		return append(b, '0')
	}
	return strconv.AppendUint(append(b, "0x"...), value, 16)
}

func appendPointer(b []byte, value uint64) []byte {
	if value == 0 {
		return append(b, "NULL"...)
	}
	return appendHex(b, value)
}

func appendOctal(b []byte, value uint64) []byte {
	if value != 0 {
		b = append(b, '0')
	}
	return strconv.AppendUint(b, value, 8)
}

// appendPadded appends the last width digits of a number that is not negative.
func appendPadded(b []byte, n int64, width int) []byte {
	b = append(b, "000000000"[:width]...)
	for i := len(b) - 1; i >= len(b)-width; i, n = i-1, n/10 {
		b[i] += byte(n % 10)
	}
	return b
}

// appendDuration gives three digits, cut off and not rounded.
func appendDuration(b []byte, ns int64) []byte {
	unit, size := " ns", int64(1)
	for _, larger := range [...]string{" µs", " ms", " s"} {
		if ns >= 1000*size {
			unit, size = larger, 1000*size
		}
	}
	whole, rest := ns/size, ns%size
	b = appendInt(b, whole)
	switch {
	case size == 1 || whole >= 100:
	case whole >= 10:
		b = appendPadded(append(b, '.'), rest*10/size, 1)
	default:
		b = appendPadded(append(b, '.'), rest*100/size, 2)
	}
	return append(b, unit...)
}

const hexDigits = "0123456789abcdef"

// appendEscaped appends untrusted text so that it can neither drive a terminal nor end its quotes.
func appendEscaped[T string | []byte](b []byte, text T) []byte {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			b = append(b, '\\', c)
		case c >= ' ' && c < 0x7f:
			b = append(b, c)
		case c == '\n':
			b = append(b, `\n`...)
		case c == '\r':
			b = append(b, `\r`...)
		case c == '\t':
			b = append(b, `\t`...)
		default:
			r, size := utf8.DecodeRuneInString(string(text[i:min(i+utf8.UTFMax, len(text))]))
			if r != utf8.RuneError && unicode.IsPrint(r) {
				b, i = utf8.AppendRune(b, r), i+size-1
			} else {
				b = append(b, '\\', 'x', hexDigits[c>>4], hexDigits[c&15])
			}
		}
	}
	return b
}

func appendQuoted(b, text []byte, cut bool) []byte {
	b = append(appendEscaped(append(b, '"'), text), '"')
	if cut {
		b = append(b, "..."...)
	}
	return b
}

// appendJSONString writes bytes that are no UTF-8 as U+FFFD.
func appendJSONString[T string | []byte](b []byte, text T) []byte {
	b = append(b, '"')
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '"' || c == '\\':
			b = append(b, '\\', c)
		case c >= ' ' && c < 0x7f:
			b = append(b, c)
		default:
			r, size := utf8.DecodeRuneInString(string(text[i:min(i+utf8.UTFMax, len(text))]))
			if i += size - 1; unicode.IsPrint(r) || r > 0xffff {
				b = utf8.AppendRune(b, r)
			} else {
				b = append(b, '\\', 'u', hexDigits[r>>12], hexDigits[r>>8&15], hexDigits[r>>4&15], hexDigits[r&15])
			}
		}
	}
	return append(b, '"')
}

func appendDescriptor(b []byte, fd int32, object descriptor.Object) []byte {
	b = appendInt(b, fd)
	if object.Name == "" {
		return b
	}
	b = append(b, '<')
	if object.Kind == descriptor.TCP || object.Kind == descriptor.UDP || object.Kind == descriptor.Unix {
		b = append(append(b, object.Kind...), ':')
	}
	return append(appendEscaped(b, object.Name), '>')
}
