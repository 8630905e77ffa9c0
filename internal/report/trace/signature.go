// Package trace chooses, decodes and prints single crossings.
//
// It never touches a target. A Filter makes the request for a recorder, and a Printer turns what the
// recorder copied into lines.
package trace

import (
	"slices"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

// A decoder is how one syscall is shown. It is the Data of its event.Signature.
type decoder struct {
	params []*param
	result string
}

func decoderOf(c *event.Call) *decoder { return c.Data.(*decoder) }

// newSignature describes a syscall. Buffers are fetched only if bufferBytes is above 0. A call
// that the table lacks gets six arguments in hexadecimal.
func newSignature(convention abi.ABI, name string, bufferBytes int) *event.Signature {
	declared, known := abi.SignatureOf(convention, name)
	if !known {
		declared.Params = slices.Repeat([]abi.Param{{Type: "hex"}}, 6)
	}
	d := &decoder{result: declared.Result}
	s := &event.Signature{ABI: convention, Name: name, ClosesFD: name == "close", ReturnsFD: d.result == "fd", Data: d}
	for i, declared := range declared.Params {
		p := params[declared.Type]
		if p.wide && convention.Is32Bit() || p.buffer && bufferBytes == 0 {
			p = params["ptr"]
		}
		d.params, s.HasPath = append(d.params, p), s.HasPath || p.names
		if p.descriptor {
			s.FDs = append(s.FDs, i)
		}
		if fetch := p.fetch; fetch.Extent != 0 {
			if fetch.Arg = i; p.buffer {
				fetch.Size = min(bufferBytes, event.MaxBufferBytes)
			}
			s.Fetches = append(s.Fetches, fetch)
		}
	}
	return s
}
