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
	Signals        uint64
	Faults, Stacks bool
}

// Keeps judges a call by its result and its duration.
func (r *Request) Keeps(c *Call) bool {
	failed := !c.Unfinished && !c.Succeeded() && !abi.IsRestart(c.Ret)
	return (!r.Failed || failed) && (!r.Successful || c.Succeeded()) && c.DurationNS >= int64(r.SlowerThan)
}

const (
	// MaxPathBytes is the kernel's limit, with the final zero byte.
	MaxPathBytes = 4096
	// MaxBufferBytes bounds any other Fetch.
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
	// HasPath says that one of the arguments is a path or a socket's address.
	HasPath bool
	// Data is the report's own.
	Data any
}
