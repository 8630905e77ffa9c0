package trace

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile/event"
	"golang.org/x/sys/unix"
)

const (
	stringBytes   = 256
	argumentBytes = 1024
)

// fileParam decodes descriptors and paths. Like its kin, it returns nil for another kind.
func (p *builder) fileParam(kind string) shower {
	arg := p.arg
	switch kind {
	case "fd":
		if strings.HasPrefix(p.Name, "mmap") {
			return p.descriptor(func(c *event.Call) bool { return c.Args[arg-1]&unix.MAP_ANONYMOUS == 0 })
		}
		return p.descriptor(nil)
	case "dirfd":
		return p.directory()
	case "path":
		return p.path(event.String)
	case "program":
		return p.path(event.Program)
	case "string":
		return p.text(p.fetch(event.Fetch{Extent: event.String, Size: stringBytes}))
	case "outpath":
		f := event.Fetch{Count: event.Arg(event.Result), Unit: 1, Size: event.MaxPathBytes, Output: true}
		return p.pointed(f, 0, func(b, data []byte) []byte { return p.quote(b, untilZero(data), false) })
	case "fdpair":
		return p.pointer(">int[2]")
	case "createmode":
		return when(hasAny(arg-1, unix.O_CREAT|unix.O_TMPFILE&^unix.O_DIRECTORY), p.number("mode"), nothing)
	case "nodedevice":
		isDevice := func(c *event.Call) bool {
			return c.Args[arg-1]&unix.S_IFMT == unix.S_IFCHR || c.Args[arg-1]&unix.S_IFMT == unix.S_IFBLK
		}
		return when(isDevice, p.number("device"), nothing)
	case "highlow":
		return func(b []byte, c *event.Call) []byte { return appendSigned(b, c.Args[arg]<<32|c.Args[arg+1]) }
	}
	return nil
}

// descriptor names one in the calls in which the kernel heeds it, which for nil is all.
func (p *builder) descriptor(heeded func(*event.Call) bool) shower {
	arg := p.arg
	object := func(c *event.Call) descriptor.Object {
		if heeded != nil && !heeded(c) {
			return descriptor.Object{}
		}
		return c.Descriptors[arg]
	}
	p.FDs = append(p.FDs, arg)
	p.names = append(p.names, func(c *event.Call) string { return object(c).Name })
	return func(b []byte, c *event.Call) []byte { return appendDescriptor(b, int32(c.Args[arg]), object(c)) }
}

// directory is where the path in the next argument starts, unless that is absolute.
func (p *builder) directory() shower {
	arg := p.arg
	pathIn := func(c *event.Call) []byte { return c.Memory[p.pathOf[arg+1]] }
	show := p.descriptor(func(c *event.Call) bool { return !bytes.HasPrefix(pathIn(c), []byte("/")) })
	p.names[len(p.names)-1] = func(c *event.Call) string {
		if len(pathIn(c)) > 0 {
			return ""
		}
		return c.Descriptors[arg].Name
	}
	return func(b []byte, c *event.Call) []byte {
		if int32(c.Args[arg]) == unix.AT_FDCWD {
			return append(b, "AT_FDCWD"...)
		}
		return show(b, c)
	}
}

func (p *builder) path(extent event.Extent) shower {
	arg, piece := p.arg, p.fetch(event.Fetch{Extent: extent, Size: event.MaxPathBytes})
	hasDirectory := slices.Contains(p.FDs, arg-1)
	p.HasPath, p.pathOf[arg] = true, piece
	p.names = append(p.names, func(c *event.Call) string {
		name := string(c.Memory[piece])
		if hasDirectory && name != "" && name[0] != '/' && c.Descriptors[arg-1].Kind == descriptor.File {
			return path.Join(c.Descriptors[arg-1].Name, name)
		}
		return name
	})
	return p.text(piece)
}

func (p *builder) text(piece int) shower {
	arg := p.arg
	return func(b []byte, c *event.Call) []byte {
		switch text := c.Memory[piece]; {
		case text != nil:
			return p.quote(b, text, len(text) >= c.Fetches[piece].Size-1)
		case c.Args[arg] == 0:
			return append(b, "NULL"...)
		}
		return append(appendHex(b, c.Args[arg]), " (unreadable)"...)
	}
}

func (s style) quote(b, text []byte, cut bool) []byte {
	isBinary := func(c byte) bool { return (c < ' ' || c > '~') && c != '\t' && c != '\n' && c != '\r' }
	if s.hex == 0 || s.hex == 1 && !slices.ContainsFunc(text, isBinary) {
		return appendQuoted(b, text, cut)
	}
	b = append(b, '"')
	for _, c := range text {
		b = append(b, '\\', 'x', hexDigits[c>>4], hexDigits[c&15])
	}
	if b = append(b, '"'); cut {
		b = append(b, "..."...)
	}
	return b
}
