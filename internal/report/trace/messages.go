package trace

import (
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile/event"
	"golang.org/x/sys/unix"
)

// controlBytes bounds a message's control data, which then holds over a hundred descriptors.
const controlBytes = 512

// A message decodes a msghdr, or the first of an array of mmsghdr.
type message struct {
	header, control abi.Layout
	// These are fetches. earlyHeader is -1 for a message that is sent.
	headers, earlyHeader, name, controls int
	buffers                              *vector
}

func (p *builder) messageParam(kind string) shower {
	kind, output := strings.CutPrefix(kind, "out")
	if kind != "msghdr" && kind != "mmsghdr" {
		return nil
	}
	layout, known := abi.LayoutOf(p.ABI, p.Name, kind)
	if !known {
		return p.number("ptr")
	}
	if kind == "mmsghdr" {
		return p.messages(&layout, output)
	}
	arg, m := p.arg, p.message(event.Fetch{Size: layout.Size}, event.Arg(event.Result), output)
	return func(b []byte, c *event.Call) []byte {
		if len(c.Memory[m.headers]) < layout.Size {
			return appendPointer(b, c.Args[arg])
		}
		return append(m.append(append(b, '{'), c, uint64(c.Ret)), '}')
	}
}

// messages shows the first message whole, and of each that went through, how many bytes did.
func (p *builder) messages(layout *abi.Layout, output bool) shower {
	arg, length := p.arg, layout.Field("length")
	f := event.Fetch{Count: event.Arg(event.Result), Unit: layout.Size, Size: shownElements * layout.Size, Output: true}
	m := p.message(f, event.Arg(arg).Load(length.Offset, length.Size), output)
	return func(b []byte, c *event.Call) []byte {
		headers := c.Memory[m.headers]
		if len(headers) < layout.Size {
			return appendPointer(b, c.Args[arg])
		}
		b = append(m.append(append(b, "[{"...), c, loadField(length, headers)), ", "...)
		for at := 0; at+layout.Size <= len(headers); at += layout.Size {
			if at > 0 {
				b = append(b, ", {"...)
			}
			b = append(appendUnsigned(append(b, "length="...), loadField(length, headers[at:])), '}')
		}
		if c.Ret > shownElements {
			b = append(b, ", ..."...)
		}
		return append(b, ']')
	}
}

func (p *builder) message(headers event.Fetch, moved event.Source, output bool) *message {
	m := &message{headers: p.fetch(headers), earlyHeader: -1}
	m.header, _ = abi.LayoutOf(p.ABI, p.Name, "msghdr")
	m.control, _ = abi.LayoutOf(p.ABI, p.Name, "cmsghdr")
	field := func(name string) event.Source {
		return event.Arg(p.arg).Load(m.header.Field(name).Offset, m.header.Field(name).Size)
	}
	name := event.Fetch{Count: field("namelen"), Unit: 1, Size: socketAddressBytes}
	if output {
		name, m.earlyHeader = filled(field("namelen"), socketAddressBytes), p.fetch(event.Fetch{Size: m.header.Size, Early: true})
	}
	name.Address = field("name")
	m.name = p.fetch(name)
	m.controls = p.fetch(event.Fetch{Address: field("control"), Count: field("controllen"), Unit: 1, Size: controlBytes, Output: output})
	m.buffers = p.vector(field("iov"), field("iovlen"), moved, output)
	return m
}

// append writes the fields that are in use.
func (m *message) append(b []byte, c *event.Call, moved uint64) []byte {
	field := func(name string) uint64 { return loadField(m.header.Field(name), c.Memory[m.headers]) }
	received := m.earlyHeader >= 0
	if name := c.Memory[m.name]; len(name) >= 2 {
		b = appendSocketAddress(append(b, "name="...), name)
	}
	if field("name") != 0 {
		b = append(afterComma(b), "namelen="...)
		if received && len(c.Memory[m.earlyHeader]) >= m.header.Size {
			if room := loadField(m.header.Field("namelen"), c.Memory[m.earlyHeader]); room != field("namelen") {
				b = append(appendUnsigned(b, room), " => "...)
			}
		}
		b = appendUnsigned(b, field("namelen"))
	}
	b = m.buffers.append(append(afterComma(b), "iov="...), c, field("iov"), field("iovlen"), moved)
	b = appendUnsigned(append(b, ", iovlen="...), field("iovlen"))
	if controls := c.Memory[m.controls]; len(controls) > 0 {
		b = appendUnsigned(append(m.appendControls(append(b, ", control="...), controls), ", controllen="...), field("controllen"))
	}
	if flags := field("flags"); flags != 0 && received && c.Succeeded() {
		b = constantsOf("msgflags").append(append(b, ", flags="...), flags)
	}
	return b
}

func (m *message) appendControls(b, data []byte) []byte {
	b = append(b, '[')
	word := m.control.Field("length").Size
	for len(data) >= m.control.Size {
		length, level := loadField(m.control.Field("length"), data), loadField(m.control.Field("level"), data)
		if length < uint64(m.control.Size) {
			break
		}
		end := int(min(length, uint64(len(data))))
		b = append(constantsOf("level").append(append(afterComma(b), '{'), level), ", "...)
		b = appendControl(b, level, loadField(m.control.Field("type"), data), data[m.control.Size:end])
		b = append(appendUnsigned(append(b, ", length="...), length), '}')
		data = data[min(len(data), (end+word-1)/word*word):]
	}
	return append(b, ']')
}

var (
	appendDescriptorList = listOf(4, func(b, data []byte) []byte { return appendInt(b, int32(word32(data, 0))) })
	credentials, _       = abi.LayoutOf(abi.Native, "", "ucred")
)

func appendControl(b []byte, level, kind uint64, payload []byte) []byte {
	if level != unix.SOL_SOCKET {
		return optionsOf(level).one(b, kind)
	}
	switch b = constantsOf("controltype").append(b, kind); {
	case kind == unix.SCM_RIGHTS:
		return appendDescriptorList(append(b, ", "...), payload)
	case kind == unix.SCM_CREDENTIALS && len(payload) >= credentials.Size:
		return showerOf(&credentials, "")(append(b, ", "...), payload)
	}
	return b
}
