package trace

import (
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

// waitParam decodes what the calls that wait for descriptors or time take and give.
func (p *builder) waitParam(kind string) shower {
	arg := p.arg
	switch kind {
	case "timeleft":
		return p.timeLeft("timespec")
	case "timevalleft":
		return p.timeLeft("timeval")
	case "remaining":
		return p.remaining()
	case "pollfds":
		return p.pollFDs()
	case "fdset":
		return p.descriptorSet()
	case "selectmask":
		return p.pointed(event.Fetch{Address: event.Arg(arg).Load(0, p.pointerBytes()), Size: 8}, 8, appendSignalSet)
	}
	return nil
}

// timeLeft is a timeout that the kernel may overwrite with what is left of it.
func (p *builder) timeLeft(typeName string) shower {
	layout, known := abi.LayoutOf(p.ABI, p.Name, typeName)
	if !known {
		return p.number("ptr")
	}
	return p.pointed(event.Fetch{Size: layout.Size, Early: true}, layout.Size, showerOf(&layout, ""))
}

// remaining is written only when a signal cuts a relative sleep short.
func (p *builder) remaining() shower {
	const restartBlock = -516 // ERESTART_RESTARTBLOCK
	wasCut := func(c *event.Call) bool { return c.Ret == restartBlock && !c.Unfinished }
	return when(wasCut, p.pointer("<timespec"), p.number("ptr"))
}

func (p *builder) pollFDs() shower {
	layout, _ := abi.LayoutOf(p.ABI, p.Name, "pollfd")
	asked := layout
	asked.Fields = asked.Fields[:len(asked.Fields)-1] // without revents
	arg, piece := p.arg, len(p.Fetches)
	answered := p.array(event.Fetch{}, "+", layout.Size, showerOf(&layout, ""))
	showAsked := listOf(layout.Size, showerOf(&asked, ""))
	return func(b []byte, c *event.Call) []byte {
		switch {
		case c.Succeeded():
			return answered(b, c)
		case c.Memory[piece] == nil:
			return appendPointer(b, c.Args[arg])
		}
		return showAsked(b, c.Memory[piece])
	}
}

// descriptorSet shows one of select's sets as [asked] => [ready].
func (p *builder) descriptorSet() shower {
	f := event.Fetch{Extent: event.Bits, Count: event.Arg(0), Size: event.MaxEarlyBytes, Early: true}
	arg, asked := p.arg, p.fetch(f)
	f.Early, f.Output = false, true
	ready := p.fetch(f)
	return func(b []byte, c *event.Call) []byte {
		if c.Memory[asked] == nil {
			return appendPointer(b, c.Args[arg])
		}
		count := int(int32(c.Args[0]))
		if b = appendMembers(b, c.Memory[asked], count, false); count > 8*event.MaxEarlyBytes {
			b = append(b, "..."...)
		}
		if c.Memory[ready] != nil && c.Ret > 0 {
			b = appendMembers(append(b, " => "...), c.Memory[ready], count, false)
		}
		return b
	}
}
