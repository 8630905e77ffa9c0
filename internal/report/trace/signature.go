// Package trace chooses, decodes and prints single crossings.
//
// It never touches a target. A Filter makes the request for a recorder, and a Printer turns what the
// recorder copied into lines. How each call is decoded follows from its declaration in package abi.
package trace

import (
	"cmp"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

// A shower appends one argument of a call. Appending nothing leaves the argument out.
type shower func(b []byte, c *event.Call) []byte

// A decoder is how one syscall is shown. It is the Data of its event.Signature.
type decoder struct {
	params []shower
	// names give what the call acts on, or "".
	names  []func(c *event.Call) string
	result string
	// showResult is nil unless the result has a meaning beside its number.
	showResult numberShower
	// moved returns the bytes that a call which reads or writes has moved, as far as they were copied.
	moved func(c *event.Call) []byte
}

func decoderOf(c *event.Call) *decoder { return c.Data.(*decoder) }

// A style is how strings are shown.
type style struct {
	// shownBytes is how much of each buffer is shown, and fetchedBytes how much is copied.
	shownBytes, fetchedBytes int
	// hex is 1 to show in hexadecimal a string that is not all ASCII text, and 2 for every string.
	hex int
}

// A builder makes a signature, one parameter at a time.
type builder struct {
	*event.Signature
	*decoder
	style
	// arg is the register of the parameter at hand, and paired says that the next holds its high half.
	arg    int
	paired bool
	// pathOf has the fetch of each argument that is a path.
	pathOf map[int]int
}

// newSignature describes a syscall. A call that the table lacks gets six arguments in hexadecimal.
func newSignature(convention abi.ABI, name string, style style) *event.Signature {
	declared, known := abi.SignatureOf(convention, name)
	for i := 0; !known && i < len(event.Call{}.Args); i++ {
		declared.Params = append(declared.Params, abi.Param{Type: "hex", Arg: i})
	}
	s := build(convention, name, declared, style)
	for _, p := range declared.Params {
		if !p.Command {
			continue
		}
		commands := constantsOf(p.Type)
		s.Commands, s.CommandArg, s.CommandMask = map[uint32]*event.Signature{}, p.Arg, ^uint32(commands.flags.union())
		for _, command := range commands.choices {
			if variant, ok := declared.Commands[command.name]; ok {
				s.Commands[uint32(command.value)] = build(convention, name, variant, style)
			}
		}
	}
	return s
}

func build(convention abi.ABI, name string, declared abi.Signature, style style) *event.Signature {
	d := &decoder{result: declared.Result}
	s := &event.Signature{ABI: convention, Name: name, ClosesFD: name == "close", ReturnsFD: d.result == "fd", Data: d}
	if !s.ReturnsFD {
		d.showResult = numberShowerOf(d.result)
	}
	p := &builder{Signature: s, decoder: d, style: style, pathOf: map[int]int{}}
	for _, param := range declared.Params {
		p.arg, p.paired = param.Arg, param.Paired
		if param.Type != "unused" {
			d.params = append(d.params, p.param(param.Type))
		}
	}
	return s
}

// param panics on a type that does not exist, which a test rules out.
func (p *builder) param(kind string) shower {
	if kind[0] == '<' || kind[0] == '>' {
		return p.pointer(kind)
	}
	for _, family := range []func(string) shower{p.fileParam, p.bufferParam, p.socketParam, p.messageParam, p.waitParam, p.processParam} {
		if show := family(kind); show != nil {
			return show
		}
	}
	return p.number(kind)
}

// fetch asks for memory, by default that behind the parameter at hand, and returns its index in Call.Memory.
func (p *builder) fetch(f event.Fetch) int {
	f.Extent = cmp.Or(f.Extent, event.Bytes)
	f.Address = cmp.Or(f.Address, event.Arg(p.arg))
	p.Fetches = append(p.Fetches, f)
	return len(p.Fetches) - 1
}

// pointed shows the pointer itself unless it led to at least so many bytes.
func (p *builder) pointed(f event.Fetch, least int, show dataShower) shower {
	arg, piece := p.arg, p.fetch(f)
	return func(b []byte, c *event.Call) []byte {
		if data := c.Memory[piece]; data != nil && len(data) >= least {
			return show(b, data)
		}
		return appendPointer(b, c.Args[arg])
	}
}

// when shows a parameter only in the calls in which the kernel heeds it, and otherwise as the other says.
func when(heeded func(c *event.Call) bool, show, otherwise shower) shower {
	return func(b []byte, c *event.Call) []byte {
		if heeded(c) {
			return show(b, c)
		}
		return otherwise(b, c)
	}
}

func nothing(b []byte, _ *event.Call) []byte { return b }

func hasAny(arg int, flags uint64) func(*event.Call) bool {
	return func(c *event.Call) bool { return c.Args[arg]&flags != 0 }
}

func labelled(label string, show shower) shower {
	return func(b []byte, c *event.Call) []byte { return show(append(append(b, label...), '='), c) }
}
