package trace

import (
	"math"
	"strconv"
	"sync"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile/event"
	"golang.org/x/sys/unix"
)

type numberShower func(b []byte, value uint64) []byte

// numberShowers has the types of number that are no set of constants. Those that are a C int ignore
// what the register holds above it.
var numberShowers = map[string]numberShower{
	"int":     func(b []byte, v uint64) []byte { return appendInt(b, int32(v)) },
	"uint":    func(b []byte, v uint64) []byte { return appendUnsigned(b, uint64(uint32(v))) },
	"hex32":   func(b []byte, v uint64) []byte { return appendHex(b, uint64(uint32(v))) },
	"mode":    func(b []byte, v uint64) []byte { return appendOctal(b, uint64(uint16(v))) },
	"pages":   func(b []byte, v uint64) []byte { return appendHex(b, v*mmapUnit) },
	"size":    appendUnsigned,
	"long":    appendSigned,
	"offset":  appendSigned,
	"hex":     appendHex,
	"mask64":  appendHex,
	"address": appendHex,
	"ptr":     appendPointer,
	"signal":  appendSignal,
	"limit":   appendLimit,
	"device":  appendDevice,
	"cookie":  appendCookie,

	"position": appendSigned,
	"filemode": withPermissions("filetype"),
	"ipcmode":  withPermissions("ipcflags"),
	"clone":    appendCloneFlags,
}

// mmapUnit is what mmap2 counts its offset in, whatever the size of a page.
const mmapUnit = 4096

// numberShowerOf returns nil for what is no type of number.
func numberShowerOf(kind string) numberShower {
	if show := numberShowers[kind]; show != nil {
		return show
	}
	if set := constantsOf(kind); set != nil {
		return set.append
	}
	return nil
}

func (p *builder) number(kind string) shower {
	arg, show := p.arg, numberShowerOf(kind)
	switch {
	case show == nil:
		panic("trace: no parameter is called " + kind)
	case p.paired:
		return func(b []byte, c *event.Call) []byte { return show(b, c.Args[arg]|c.Args[arg+1]<<32) }
	case kind == "long" && (p.ABI == abi.I386 || p.ABI == abi.ARM):
		show = numberShowers["int"]
	}
	return func(b []byte, c *event.Call) []byte { return show(b, c.Args[arg]) }
}

func appendUnsigned(b []byte, value uint64) []byte { return strconv.AppendUint(b, value, 10) }
func appendSigned(b []byte, value uint64) []byte   { return appendInt(b, int64(value)) }

const lastSignal = 64

func appendSignal(b []byte, value uint64) []byte {
	if number := int32(value); number < 1 || number > lastSignal {
		return appendInt(b, number)
	}
	return append(b, abi.SignalName(int(int32(value)))...)
}

func appendLimit(b []byte, limit uint64) []byte {
	if limit == unix.RLIM_INFINITY {
		return append(b, "unlimited"...)
	}
	return appendUnsigned(b, limit)
}

func appendDevice(b []byte, device uint64) []byte {
	return appendUnsigned(append(appendUnsigned(b, uint64(unix.Major(device))), ':'), uint64(unix.Minor(device)))
}

// appendCookie writes a number of the program's own, which is most often a descriptor or a pointer.
func appendCookie(b []byte, value uint64) []byte {
	const mostDescriptors = 1 << 20
	if value < mostDescriptors {
		return appendUnsigned(b, value)
	}
	return appendHex(b, value)
}

func withPermissions(set string) numberShower {
	const permissions = 0o777
	return func(b []byte, value uint64) []byte {
		if flags := uint64(uint16(value)) &^ permissions; flags != 0 {
			b = append(constantsOf(set).append(b, flags), '|')
		}
		return appendOctal(b, value&permissions)
	}
}

func appendCloneFlags(b []byte, flags uint64) []byte {
	set := constantsOf("cloneflags")
	if signal := flags & unix.CSIGNAL; signal != 0 {
		return set.flags.moreBits(appendSignal(b, signal), flags&^unix.CSIGNAL)
	}
	return set.append(b, flags)
}

// constants are an abi.Constants, ready for use.
type constants struct {
	choices, flags names
	// mask has the bits that the kernel looks at, and choiceMask those that make the choice.
	mask, choiceMask uint64
}

var knownConstants sync.Map

// constantsOf returns nil if there is no such set.
func constantsOf(set string) *constants {
	if known, ok := knownConstants.Load(set); ok {
		return known.(*constants)
	}
	declared := abi.ConstantsOf(set)
	if declared == nil {
		return nil
	}
	c := &constants{choices: namesFrom(declared.Choices), flags: namesFrom(declared.Flags), mask: math.MaxUint32}
	if c.choiceMask = c.choices.union(); c.flags.union() > math.MaxUint32 || set == "handler" {
		c.mask = math.MaxUint64
	}
	knownConstants.Store(set, c)
	return c
}

func namesFrom(declared []abi.Constant) names {
	all := make(names, len(declared))
	for i, constant := range declared {
		all[i].name, all[i].value = constant.Name, uint64(constant.Value)
		if constant.Value < 0 {
			all[i].value = uint64(uint32(constant.Value))
		}
	}
	return all
}

func (c *constants) append(b []byte, value uint64) []byte {
	switch value &= c.mask; {
	case len(c.flags) == 0:
		return c.choices.one(b, value)
	case len(c.choices) == 0:
		return c.flags.bits(b, value)
	}
	return c.flags.moreBits(c.choices.one(b, value&c.choiceMask), value&^c.choiceMask)
}
