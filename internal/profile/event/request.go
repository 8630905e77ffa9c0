package event

import (
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
)

// A Request says which events a report wants.
type Request struct {
	// Signature returns nil for a call that is never wanted. Unnamed says that a number without a name can be.
	Signature func(convention abi.ABI, name string) *Signature
	Unnamed   bool
	// A call is wanted if it passes all of these.
	Failed, Successful bool
	SlowerThan         time.Duration
	// KeepsPaths, unless it is nil, judges a call once its memory and descriptors are known.
	KeepsPaths func(*Call) bool

	// Signals has bit N-1 set for each signal N that is wanted.
	Signals               uint64
	Exits, Faults, Stacks bool
}

// Keeps judges a call by its result and its duration.
func (r *Request) Keeps(c *Call) bool {
	failed := !c.Unfinished && !c.Succeeded() && !abi.IsRestart(c.Ret)
	return (!r.Failed || failed) && (!r.Successful || c.Succeeded()) && c.DurationNS >= int64(r.SlowerThan)
}

const (
	// MaxPathBytes is the kernel's limit, with the final zero byte.
	MaxPathBytes = 4096
	// MaxBufferBytes bounds any other Fetch, and MaxVectorBuffers the buffers of a Vector.
	MaxBufferBytes   = 64 << 10
	MaxVectorBuffers = 16
	// MaxFetches and MaxDescriptors bound those of a Signature.
	MaxFetches     = 8
	MaxDescriptors = 2
	// MaxEarlyBytes bounds a Fetch that is Early.
	MaxEarlyBytes = 128
)

// An Extent says how much of the memory at an address matters. The BPF program has the same values.
type Extent uint8

// The extents. Fetch.Size bounds each.
const (
	Bytes     Extent = iota + 1 // Unit bytes for each of Count, or without a Count all of Size
	Bits                        // a bit for each of Count
	String                      // up to a zero byte
	Vector                      // the start of each of Count buffers, one after another, whose iovecs have two words of Unit bytes
	Program                     // an exec's path: after a success, as the kernel remembers it
	Arguments                   // an exec's arguments, each ending in a zero byte; after a failure the first few, by pointers of Unit bytes
)

// A Source says where a number comes from: a register, and then up to two loads from memory.
// The zero Source is none.
type Source struct {
	// Register is an argument's index, or Result, plus 1.
	Register uint8
	// Each load adds an offset to the number so far, and reads so many bytes there.
	Offsets, Widths [2]uint8
}

// Arg is the Source that is an argument, or with Result the call's result.
func Arg(index int) Source { return Source{Register: uint8(index + 1)} }

// Load is the Source that lies at an offset from where s points.
func (s Source) Load(offset, width int) Source {
	step := min(1, s.Widths[0])
	s.Offsets[step], s.Widths[step] = uint8(offset), uint8(width)
	return s
}

// A Fetch is memory for a backend to copy, when the call returns.
type Fetch struct {
	Extent  Extent
	Address Source
	// Count is a C int, as is Limit, which bounds it, or for a Vector the sum of the buffers. Room is a
	// second bound, read as the call begins: the kernel replaces a buffer's length with the one it needed.
	Count, Limit, Room Source
	Unit, Size         int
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
	// HasPath says that one of the arguments is a path or a socket's address.
	HasPath bool
	// Commands holds the signatures that take this one's place, by the value of argument CommandArg
	// under CommandMask. They need nothing from the call's entry.
	Commands    map[uint32]*Signature
	CommandArg  int
	CommandMask uint32
	// Data is the report's own.
	Data any
}

// For returns the signature that applies to a call with these arguments.
func (s *Signature) For(args *[6]uint64) *Signature {
	if command := s.Commands[uint32(args[s.CommandArg])&s.CommandMask]; command != nil {
		return command
	}
	return s
}
