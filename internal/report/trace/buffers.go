package trace

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile/event"
	"golang.org/x/sys/unix"
)

// bufferParam decodes the contents that only -s shows.
func (p *builder) bufferParam(kind string) shower {
	arg, output := p.arg, strings.HasPrefix(kind, "out")
	switch kind {
	case "inbuf", "outbuf":
		return p.buffer(output)
	case "iovec", "outiovec":
		v := p.vector(event.Arg(arg), event.Arg(arg+1), event.Arg(event.Result), output)
		return func(b []byte, c *event.Call) []byte { return v.append(b, c, c.Args[arg], c.Args[arg+1], uint64(c.Ret)) }
	}
	return nil
}

// isDiscarded reports whether a call that receives has dropped its bytes in place of copying them.
func isDiscarded(c *event.Call) bool {
	flags := uint64(0)
	switch c.Name {
	case "recv", "recvfrom", "recvmmsg":
		flags = c.Args[3]
	case "recvmsg":
		flags = c.Args[2]
	}
	return flags&unix.MSG_TRUNC != 0 && c.Descriptors[0].Kind == descriptor.TCP
}

func (p *builder) buffer(output bool) shower {
	if p.fetchedBytes == 0 {
		return p.number("ptr")
	}
	// A result can exceed the buffer, as that of getxattr does, or of recv with MSG_TRUNC.
	f := event.Fetch{Count: event.Arg(p.arg + 1), Unit: 1, Size: p.fetchedBytes, Output: output}
	if output {
		f.Limit = event.Arg(event.Result)
	}
	arg, piece := p.arg, p.fetch(f)
	p.moved = func(c *event.Call) []byte { return c.Memory[piece] }
	return func(b []byte, c *event.Call) []byte {
		size := c.Args[arg+1]
		if output {
			size = min(size, uint64(c.Ret))
		}
		if c.Memory[piece] == nil || p.shownBytes == 0 || isDiscarded(c) {
			return appendPointer(b, c.Args[arg])
		}
		return p.appendContents(b, c.Memory[piece], size)
	}
}

func (s style) appendContents(b, data []byte, size uint64) []byte {
	data = data[:min(len(data), s.shownBytes)]
	return s.quote(b, data, uint64(len(data)) < size)
}

// A vector decodes an array of iovec.
type vector struct {
	style
	// list and contents are fetches. contents is -1 if buffers are not copied.
	list, contents int
	word           abi.Layout
	output         bool
}

// vector takes moved to bound the buffers of an output.
func (p *builder) vector(address, count, moved event.Source, output bool) *vector {
	v := &vector{style: p.style, contents: -1, output: output, word: abi.Layout{Size: p.pointerBytes()}}
	v.list = p.fetch(event.Fetch{Address: address, Count: count, Unit: 2 * v.word.Size, Size: 2 * v.word.Size * event.MaxVectorBuffers})
	if p.fetchedBytes > 0 {
		f := event.Fetch{Extent: event.Vector, Address: address, Count: count, Unit: v.word.Size, Size: p.fetchedBytes, Output: output}
		if output {
			f.Limit = moved
		}
		v.contents, p.moved = p.fetch(f), v.unbroken
	}
	return v
}

func (p *builder) pointerBytes() int {
	if p.ABI.Is32Bit() {
		return 4
	}
	return 8
}

// unbroken returns the contents up to the first buffer that was too long to copy whole.
func (v *vector) unbroken(c *event.Call) []byte {
	contents, size := c.Memory[v.contents], 0
	for list := c.Memory[v.list]; len(list) >= 2*v.word.Size; list = list[2*v.word.Size:] {
		length := load(&v.word, list[v.word.Size:])
		if size += int(min(length, uint64(v.fetchedBytes))); length > uint64(v.fetchedBytes) {
			break
		}
	}
	return contents[:min(size, len(contents))]
}

// append writes each buffer as {contents, length}.
func (v *vector) append(b []byte, c *event.Call, address, count, moved uint64) []byte {
	list, contents := c.Memory[v.list], []byte(nil)
	if list == nil {
		return appendPointer(b, address)
	}
	if v.contents >= 0 && v.shownBytes > 0 && !isDiscarded(c) {
		contents = c.Memory[v.contents]
	}
	b = append(b, '[')
	for ; len(list) >= 2*v.word.Size; list = list[2*v.word.Size:] {
		base, length := load(&v.word, list), load(&v.word, list[v.word.Size:])
		filled := length
		if v.output {
			filled = min(length, moved)
			moved -= filled
		}
		if b = append(afterComma(b), '{'); contents == nil {
			b = appendPointer(b, base)
		} else {
			copied := min(filled, uint64(min(v.fetchedBytes, len(contents))))
			b, contents = v.appendContents(b, contents[:copied], filled), contents[copied:]
		}
		b = append(appendUnsigned(append(b, ", "...), length), '}')
	}
	if uint32(count) > event.MaxVectorBuffers {
		b = append(b, ", ..."...)
	}
	return append(b, ']')
}

// afterComma adds a comma and a space unless a list has just begun.
func afterComma(b []byte) []byte {
	if last := b[len(b)-1]; last == '[' || last == '{' {
		return b
	}
	return append(b, ", "...)
}

// dumps are the descriptors whose data is shown in full. Each is nil for none.
type dumps struct{ read, written *set }

// of returns what a call has moved through a chosen descriptor.
func (d dumps) of(c *event.Call) []byte {
	decoder, chosen := decoderOf(c), d.written
	if decoder.result == "read" {
		chosen = d.read
	} else if decoder.result != "written" {
		return nil
	}
	if chosen == nil || decoder.moved == nil || !c.Succeeded() || isDiscarded(c) || !chosen.has(strconv.Itoa(int(int32(c.Args[0])))) {
		return nil
	}
	data := decoder.moved(c)
	return data[:min(int64(len(data)), max(0, c.Ret))]
}

// appendDump adds a line for each 16 bytes, and one for those of the total that are missing.
func appendDump(b, data []byte, total int64) []byte {
	if len(data) == 0 {
		return b
	}
	for line := range strings.Lines(hex.Dump(data)) {
		b = append(append(b, "\n | "...), strings.TrimSuffix(line, "\n")...)
	}
	if missing := total - int64(len(data)); missing > 0 {
		b = append(append(b, "\n | ... and "...), units.Plural(missing, "more byte")...)
	}
	return b
}
