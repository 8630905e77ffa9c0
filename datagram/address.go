package datagram

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"golang.org/x/sys/unix"
)

// A sockaddr is the kernel's form of an address of either family.
type sockaddr [unix.SizeofSockaddrInet6]byte

// Offsets in a sockaddr, which begins with its family.
const (
	portAt  = 2
	ipv4At  = 4
	ipv6At  = 8
	scopeAt = 24
)

// zones remembers the interfaces of link-local addresses, since a lookup takes several syscalls.
type zones struct {
	indexes map[string]uint32
	names   map[uint32]string
}

func (z *zones) index(name string) (uint32, error) {
	if index, known := z.indexes[name]; known || name == "" {
		return index, nil
	}
	var index uint64
	if device, err := net.InterfaceByName(name); err == nil {
		index = uint64(device.Index)
	} else if index, err = strconv.ParseUint(name, 10, 32); err != nil {
		return 0, fmt.Errorf("zone %q: %w", name, unix.ENODEV)
	}
	if z.indexes == nil {
		z.indexes = map[string]uint32{}
	}
	z.indexes[name] = uint32(index)
	return uint32(index), nil
}

func (z *zones) name(index uint32) string {
	name, known := z.names[index]
	if known {
		return name
	}
	name = strconv.FormatUint(uint64(index), 10)
	if device, err := net.InterfaceByIndex(int(index)); err == nil {
		name = device.Name
	}
	if z.names == nil {
		z.names = map[uint32]string{}
	}
	z.names[index] = name
	return name
}

// set writes peer for a socket of the family, and returns the size.
func (s *sockaddr) set(peer netip.AddrPort, family int, z *zones) (uint32, error) {
	*s = sockaddr{}
	binary.NativeEndian.PutUint16(s[:], uint16(family))
	binary.BigEndian.PutUint16(s[portAt:], peer.Port())
	ip := peer.Addr()
	if family == unix.AF_INET {
		if ip = ip.Unmap(); !ip.Is4() {
			return 0, unix.EAFNOSUPPORT
		}
		*(*[4]byte)(s[ipv4At:]) = ip.As4()
		return unix.SizeofSockaddrInet4, nil
	}
	*(*[16]byte)(s[ipv6At:]) = ip.As16()
	scope, err := z.index(ip.Zone())
	binary.NativeEndian.PutUint32(s[scopeAt:], scope)
	return unix.SizeofSockaddrInet6, err
}

func (s *sockaddr) get(z *zones) netip.AddrPort {
	port := binary.BigEndian.Uint16(s[portAt:])
	if binary.NativeEndian.Uint16(s[:]) == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(s[ipv4At:])), port)
	}
	ip := netip.AddrFrom16([16]byte(s[ipv6At:])).Unmap()
	if scope := binary.NativeEndian.Uint32(s[scopeAt:]); scope != 0 {
		ip = ip.WithZone(z.name(scope))
	}
	return netip.AddrPortFrom(ip, port)
}
