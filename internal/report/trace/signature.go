package trace

import (
	"fmt"
	"strings"
	"sync"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
)

const (
	// MaxPathBytes is the kernel's limit, with the final zero byte.
	MaxPathBytes = 4096
	// MaxBufferBytes bounds Filter.BufferBytes.
	MaxBufferBytes = 4096
	// MaxFetches and MaxDescriptors bound those of a Signature.
	MaxFetches     = 3
	MaxDescriptors = 2
	// MaxEarlyBytes bounds the one Fetch of a Signature that can be Early.
	MaxEarlyBytes = 16
)

// An Extent says how much of the memory behind an argument matters. The BPF program has the same values.
type Extent uint8

// The extents. Fetch.Size bounds each.
const (
	Fixed        Extent = iota + 1
	String              // up to a zero byte
	NextArgument        // as many bytes as the next argument says
	NextPollFDs         // eight bytes for each that the next argument counts
	NextPointed         // as many as the 32-bit number behind the next argument says
	Returned            // as many as the result says
	Vector              // the first buffer of an array of iovec, and no more than the result says
	Message             // the same for a msghdr
	Program             // an exec's path: after a success, as the kernel remembers it
	Arguments           // after a successful exec, the new arguments, each ending in a zero byte
)

// A Fetch is memory for a backend to copy, when the call returns.
type Fetch struct {
	Arg    int
	Extent Extent
	Size   int
	// Output is valid only after a success. Early is overwritten by the call, so copied at its entry.
	Output, Early bool
}

// A Signature says what the arguments of one syscall are.
type Signature struct {
	ABI  abi.ABI
	Name string
	// FDs lists the arguments that are descriptors.
	FDs []int
	// ReturnsFD says that the result is a descriptor, and ClosesFD that the first argument is
	// gone by the exit.
	ReturnsFD, ClosesFD bool
	Fetches             []Fetch

	params         []*param
	returnsAddress bool
	neverReturns   bool
}

// HasPath reports whether one of the arguments is a path or a socket's address.
func (s *Signature) HasPath() bool {
	for _, p := range s.params {
		if p.names {
			return true
		}
	}
	return false
}

func is32Bit(convention abi.ABI) bool { return convention != abi.X86_64 && convention != abi.ARM64 }

// NewSignature describes a syscall. Buffers are fetched only if bufferBytes is above 0. A call
// that the table lacks gets six arguments in hexadecimal.
func NewSignature(convention abi.ABI, name string, bufferBytes int) *Signature {
	s := &Signature{ABI: convention, Name: name, ClosesFD: name == "close"}
	entry, known := table()[name]
	// These take their arguments in memory, or in another order.
	if !known || convention == abi.I386 && (name == "mmap" || name == "select") {
		entry = declaration{params: strings.Fields("hex hex hex hex hex hex")}
	}
	s.ReturnsFD, s.returnsAddress, s.neverReturns = entry.result == "fd", entry.result == "address", entry.result == "never"
	for i, word := range entry.params {
		p := params[word]
		if p.wide && is32Bit(convention) || p.buffer && bufferBytes == 0 {
			p = params["ptr"]
		}
		s.params = append(s.params, p)
		if p.descriptor {
			s.FDs = append(s.FDs, i)
		}
		if fetch := p.fetch; fetch.Extent != 0 {
			if fetch.Arg = i; p.buffer {
				fetch.Size = min(bufferBytes, MaxBufferBytes)
			}
			s.Fetches = append(s.Fetches, fetch)
		}
	}
	return s
}

type declaration struct {
	params []string
	result string
	class  string
}

var table = sync.OnceValue(func() map[string]declaration {
	all := map[string]declaration{}
	for class, text := range declarations {
		for line := range strings.Lines(strings.TrimSpace(text)) {
			names, rest, ok := strings.Cut(line, ":")
			if !ok {
				panic(fmt.Sprintf("the declaration %q lacks a colon", line))
			}
			words, result, _ := strings.Cut(rest, "=")
			for name := range strings.FieldsSeq(names) {
				all[name] = declaration{strings.Fields(words), strings.TrimSpace(result), class}
			}
		}
	}
	return all
})
