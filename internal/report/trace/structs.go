package trace

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/sockets"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

// The functions here are given at least as many bytes as their entry in params asks for.

func word32(data []byte, at uintptr) uint64 { return uint64(binary.NativeEndian.Uint32(data[at:])) }
func word64(data []byte, at uintptr) uint64 { return binary.NativeEndian.Uint64(data[at:]) }
func word16(data []byte, at uintptr) uint64 { return uint64(binary.NativeEndian.Uint16(data[at:])) }

func appendArguments(b, data []byte) []byte {
	b = append(b, '[')
	for more := len(data) > 0; more; {
		word, rest, whole := bytes.Cut(data, []byte{0})
		b = appendQuoted(b, word, !whole)
		if data, more = rest, len(rest) > 0; more {
			b = append(b, ", "...)
		}
	}
	return append(b, ']')
}

func appendOpenHow(b, data []byte) []byte {
	b = appendOpenFlags(append(b, "{flags="...), word64(data, 0))
	b = appendOctal(append(b, ", mode="...), word64(data, 8))
	return append(appendHex(append(b, ", resolve="...), word64(data, 16)), '}')
}

func appendPair(b, data []byte) []byte {
	b = appendInt(append(b, '['), int32(word32(data, 0)))
	return append(appendInt(append(b, ", "...), int32(word32(data, 4))), ']')
}

const (
	statBytes  = int(unsafe.Offsetof(unix.Stat_t{}.Size)) + 8
	statxBytes = int(unsafe.Offsetof(unix.Statx_t{}.Size)) + 8
)

func appendStat(b, data []byte) []byte {
	return appendFile(b, word32(data, unsafe.Offsetof(unix.Stat_t{}.Mode)), word64(data, unsafe.Offsetof(unix.Stat_t{}.Size)))
}

func appendStatx(b, data []byte) []byte {
	return appendFile(b, word16(data, unsafe.Offsetof(unix.Statx_t{}.Mode)), word64(data, unsafe.Offsetof(unix.Statx_t{}.Size)))
}

func appendFile(b []byte, mode, size uint64) []byte {
	b = fileTypes.one(append(b, "{mode="...), mode&unix.S_IFMT)
	b = appendOctal(append(b, '|'), mode&^unix.S_IFMT)
	return append(appendUnsigned(append(b, ", size="...), size), '}')
}

func showPollFDs(b []byte, c *event.Call, i int) []byte {
	data := c.Memory[i]
	if data == nil {
		return appendPointer(b, c.Args[i])
	}
	b = append(b, '[')
	for at := uintptr(0); int(at)+8 <= len(data); at += 8 {
		if at > 0 {
			b = append(b, ", "...)
		}
		b = appendInt(append(b, "{fd="...), int32(word32(data, at)))
		b = pollEvents.bits(append(b, ", events="...), word16(data, at+4))
		if ready := word16(data, at+6); ready != 0 && c.Succeeded() {
			b = pollEvents.bits(append(b, ", revents="...), ready)
		}
		b = append(b, '}')
	}
	if uint32(c.Args[i+1]) > shownPollFDs {
		b = append(b, ", ..."...)
	}
	return append(b, ']')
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
	b = families.one(append(b, '{'), word16(data, 0))
	if address := socketAddress(data); address != "" && word16(data, 0) == unix.AF_UNIX {
		b = appendQuoted(append(b, ' '), []byte(address), false)
	} else if address != "" {
		b = append(append(b, ' '), address...)
	}
	return append(b, '}')
}

func showWaitStatus(b []byte, c *event.Call, i int) []byte {
	if len(c.Memory[i]) < 4 || c.Ret <= 0 {
		return appendPointer(b, c.Args[i])
	}
	switch status := unix.WaitStatus(word32(c.Memory[i], 0)); {
	case status.Exited():
		b = appendInt(append(b, "[exited "...), status.ExitStatus())
	case status.Signaled():
		b = appendSignal(append(b, "[killed by "...), uint64(status.Signal()))
	case status.Stopped():
		b = appendSignal(append(b, "[stopped by "...), uint64(status.StopSignal()))
	default:
		b = append(b, "[continued"...)
	}
	return append(b, ']')
}

func appendLimit(b, data []byte) []byte {
	for i, label := range [...]string{"{soft=", ", hard="} {
		if limit := word64(data, uintptr(8*i)); limit == unix.RLIM_INFINITY {
			b = append(append(b, label...), "unlimited"...)
		} else {
			b = appendUnsigned(append(b, label...), limit)
		}
	}
	return append(b, '}')
}

const lastSignal = 64

// appendSignalSet writes a set that holds most signals as ~[those it lacks].
func appendSignalSet(b, data []byte) []byte {
	set := word64(data, 0)
	if bits.OnesCount64(set) > lastSignal/2 {
		b, set = append(b, '~'), ^set
	}
	b = append(b, '[')
	for set != 0 {
		b = appendSignal(b, uint64(bits.TrailingZeros64(set))+1)
		if set &= set - 1; set != 0 {
			b = append(b, ' ')
		}
	}
	return append(b, ']')
}

func appendAction(b, data []byte) []byte {
	b = names{{0, "SIG_DFL"}, {1, "SIG_IGN"}}.one(append(b, "{handler="...), word64(data, 0))
	return append(handlerFlags.bits(append(b, ", flags="...), word32(data, 8)), '}')
}

func appendTimespec(b, data []byte) []byte { return appendSeconds(b, data, 9) }

// appendSeconds writes a timespec or a timeval, whose fraction has so many digits.
func appendSeconds(b, data []byte, digits int) []byte {
	seconds, fraction := int64(word64(data, 0)), int64(word64(data, 8))
	b = appendInt(append(b, '{'), seconds)
	if fraction < 0 || len(appendInt(b, fraction)) > len(b)+digits {
		return append(appendInt(append(b, ", "...), fraction), '}') // the kernel refuses it
	}
	if fraction > 0 {
		b = bytes.TrimRight(appendPadded(append(b, '.'), fraction, digits), "0")
	}
	return append(b, " s}"...)
}
