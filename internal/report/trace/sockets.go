package trace

import (
	"encoding/binary"
	"net/netip"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/sockets"
	"github.com/ringtoll/ringtoll/internal/profile/event"
	"golang.org/x/sys/unix"
)

const (
	socketAddressBytes = 112
	// optionBytes holds the longest option that is shown, and one more.
	optionBytes = 17
)

func (p *builder) socketParam(kind string) shower {
	arg := p.arg
	switch kind {
	case "sockaddr":
		piece := len(p.Fetches)
		p.HasPath, p.names = true, append(p.names, func(c *event.Call) string { return socketAddress(c.Memory[piece]) })
		return p.pointed(event.Fetch{Count: event.Arg(arg + 1), Unit: 1, Size: socketAddressBytes}, 2, appendSocketAddress)
	case "outsockaddr":
		return p.pointed(filled(event.Arg(arg+1).Load(0, 4), socketAddressBytes), 2, appendSocketAddress)
	case "protocol":
		return func(b []byte, c *event.Call) []byte { return appendProtocol(b, int32(c.Args[0]), c.Args[arg]) }
	case "sockopt":
		return func(b []byte, c *event.Call) []byte {
			return optionsOf(c.Args[arg-1]).one(b, uint64(uint32(c.Args[arg])))
		}
	case "optval":
		return p.optionValue(event.Fetch{Count: event.Arg(arg + 1), Unit: 1, Size: optionBytes})
	case "outoptval":
		return p.optionValue(filled(event.Arg(arg+1).Load(0, 4), optionBytes))
	}
	return nil
}

// filled is a buffer whose length the kernel replaces with what it had to give, which may be more.
func filled(length event.Source, most int) event.Fetch {
	return event.Fetch{Count: length, Room: length, Unit: 1, Size: most, Output: true}
}

func appendProtocol(b []byte, family int32, protocol uint64) []byte {
	switch family {
	case unix.AF_INET, unix.AF_INET6:
		return constantsOf("ipprotocol").append(b, protocol)
	case unix.AF_NETLINK:
		return constantsOf("netlinkprotocol").append(b, protocol)
	}
	return appendInt(b, int32(protocol))
}

// optionsOf returns the options of a level, whose set bears the level's name.
func optionsOf(level uint64) names {
	name, _ := constantsOf("level").choices.find(uint64(uint32(level)))
	if options := constantsOf(name); options != nil {
		return options.choices
	}
	return nil
}

// optionValue shows plain numbers and known structures alone: any other option can be a key.
func (p *builder) optionValue(f event.Fetch) shower {
	arg, piece := p.arg, p.fetch(f)
	type structure struct {
		size int
		show dataShower
	}
	structures := map[int32]structure{}
	for option, typeName := range map[int32]string{
		unix.SO_LINGER: "linger", unix.SO_RCVTIMEO: "timeval", unix.SO_SNDTIMEO: "timeval", unix.SO_PEERCRED: "ucred",
	} {
		if layout, known := abi.LayoutOf(p.ABI, p.Name, typeName); known {
			structures[option] = structure{layout.Size, showerOf(&layout, "")}
		}
	}
	return func(b []byte, c *event.Call) []byte {
		data, level, option := c.Memory[piece], int32(c.Args[arg-2]), int32(c.Args[arg-1])
		switch known, isStructure := structures[option]; {
		case data == nil:
		case level == unix.SOL_SOCKET && isStructure && len(data) == known.size:
			return known.show(b, data)
		case level == unix.SOL_SOCKET && option == unix.SO_BINDTODEVICE, level == unix.SOL_TCP && option == unix.TCP_CONGESTION:
			return p.quote(b, untilZero(data), false)
		case level == unix.SOL_SOCKET && option == unix.SO_ERROR && len(data) == 4 && !isZero(data):
			return append(append(append(b, '['), abi.ErrnoName(int(word32(data, 0)))...), ']')
		case level == unix.SOL_SOCKET && option == unix.SO_TYPE && len(data) == 4:
			return append(constantsOf("socktype").append(append(b, '['), word32(data, 0)), ']')
		case len(data) == 4:
			return append(appendInt(append(b, '['), int32(word32(data, 0))), ']')
		}
		return appendPointer(b, c.Args[arg])
	}
}

// socketAddress spells an address as descriptors do, or returns "" for one that has no spelling.
func socketAddress(data []byte) string {
	if len(data) < 3 {
		return ""
	}
	switch family := word16(data, 0); {
	case family == unix.AF_INET && len(data) >= 8:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(data[4:])), binary.BigEndian.Uint16(data[2:])).String()
	case family == unix.AF_INET6 && len(data) >= 24:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(data[8:])).Unmap(), binary.BigEndian.Uint16(data[2:])).String()
	case family == unix.AF_UNIX:
		return sockets.UnixPath(data[2:])
	}
	return ""
}

func appendSocketAddress(b, data []byte) []byte {
	family, address := word16(data, 0), socketAddress(data)
	switch b = constantsOf("family").append(append(b, '{'), family); {
	case address != "" && family == unix.AF_UNIX:
		b = appendQuoted(append(b, ' '), []byte(address), false)
	case address != "":
		b = append(append(b, ' '), address...)
	case family == unix.AF_NETLINK && len(data) >= unix.SizeofSockaddrNetlink:
		b = appendHex(append(appendUnsigned(append(b, " pid="...), word32(data, 4)), " groups="...), word32(data, 8))
	}
	return append(b, '}')
}
