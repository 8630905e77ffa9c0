package xdp

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"net/netip"
)

// The layout of the headers. Each offset is within its own header.
const (
	macSize       = 6
	etherTypeAt   = 12
	ethernetSize  = 14
	etherTypeIPv4 = 0x0800
	etherTypeIPv6 = 0x86dd

	ipv4WordsMask     = 0x0f // of the first byte: the header's size in 4-byte words
	ipv4LengthAt      = 2
	ipv4FragmentAt    = 6
	ipv4FragmentMask  = 0x3fff // more fragments, and the offset
	ipv4DontFragment  = 0x4000
	ipv4ProtocolAt    = 9
	ipv4ChecksumAt    = 10
	ipv4SourceAt      = 12
	ipv4DestinationAt = 16
	ipv4Size          = 20

	ipv6LengthAt      = 4
	ipv6ProtocolAt    = 6
	ipv6SourceAt      = 8
	ipv6DestinationAt = 24
	ipv6Size          = 40

	protocolUDP      = 17
	udpDestinationAt = 2
	udpLengthAt      = 4
	udpChecksumAt    = 6
	udpSize          = 8

	hopLimit = 64
	// validSum is the sum of data that includes its own checksum.
	validSum = 0xffff
)

// A UDPHeader is the addresses of one datagram.
type UDPHeader struct {
	FromMAC, ToMAC [6]byte
	From, To       netip.AddrPort
}

// Reply returns the header for an answer to a datagram that was not multicast.
func (h UDPHeader) Reply() UDPHeader {
	return UDPHeader{FromMAC: h.ToMAC, ToMAC: h.FromMAC, From: h.To, To: h.From}
}

// ParseUDP returns the payload within a frame, and fills in h unless that is nil.
// ok is false unless the frame is a whole UDP datagram with sound lengths and
// checksums. A checksum that a sender on this host left for the card to finish, as
// over veth, is sound. Like Receive, it can be called from a loop of package hot.
//
//go:nosplit
func ParseUDP(frame []byte, h *UDPHeader) (payload []byte, ok bool) {
	if len(frame) < ethernetSize+ipv4Size {
		return nil, false
	}
	var addresses, udp []byte
	switch binary.BigEndian.Uint16(frame[etherTypeAt:]) {
	case etherTypeIPv4:
		addresses, udp = withinIPv4(frame[ethernetSize:])
	case etherTypeIPv6:
		addresses, udp = withinIPv6(frame[ethernetSize:])
	}
	if len(udp) < udpSize {
		return nil, false
	}
	size := int(binary.BigEndian.Uint16(udp[udpLengthAt:]))
	if size < udpSize || size > len(udp) {
		return nil, false
	}
	isIPv4 := len(addresses) == 2*4
	pseudo, given := sum(addresses, uint64(protocolUDP+size)), binary.BigEndian.Uint16(udp[udpChecksumAt:])
	if given == 0 && !isIPv4 || given != 0 && given != pseudo && sum(udp[:size], uint64(pseudo)) != validSum {
		return nil, false
	}
	if h != nil {
		h.ToMAC, h.FromMAC = [macSize]byte(frame), [macSize]byte(frame[macSize:])
		half := len(addresses) / 2
		h.From = addrPort(addresses[:half], udp)
		h.To = addrPort(addresses[half:], udp[udpDestinationAt:])
	}
	return udp[udpSize:size:size], true
}

//go:nosplit
func addrPort(ip, port []byte) netip.AddrPort {
	if len(ip) == 4 {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(ip)), binary.BigEndian.Uint16(port))
	}
	return netip.AddrPortFrom(netip.AddrFrom16([16]byte(ip)), binary.BigEndian.Uint16(port))
}

// withinIPv4 returns a packet's two addresses and the UDP that it carries, or nothing.
//
//go:nosplit
func withinIPv4(ip []byte) (addresses, udp []byte) {
	header, total := int(ip[0]&ipv4WordsMask)*4, int(binary.BigEndian.Uint16(ip[ipv4LengthAt:]))
	if ip[0]>>4 != 4 || header < ipv4Size || total < header || total > len(ip) || ip[ipv4ProtocolAt] != protocolUDP ||
		binary.BigEndian.Uint16(ip[ipv4FragmentAt:])&ipv4FragmentMask != 0 || sum(ip[:header], 0) != validSum {
		return nil, nil
	}
	return ip[ipv4SourceAt:ipv4Size], ip[header:total]
}

//go:nosplit
func withinIPv6(ip []byte) (addresses, udp []byte) {
	total := ipv6Size + int(binary.BigEndian.Uint16(ip[ipv6LengthAt:]))
	if ip[0]>>4 != 6 || total > len(ip) || ip[ipv6ProtocolAt] != protocolUDP {
		return nil, nil
	}
	return ip[ipv6SourceAt:ipv6Size], ip[ipv6Size:total]
}

var (
	errFamilies = errors.New("xdp: From and To must both be IPv4 or both IPv6")
	errTooLong  = errors.New("xdp: the payload does not fit in a datagram")
)

// AppendUDP appends the frame that carries payload, with its checksums.
func AppendUDP(frame []byte, h UDPHeader, payload []byte) ([]byte, error) {
	from, to, size := h.From.Addr().Unmap(), h.To.Addr().Unmap(), udpSize+len(payload)
	switch {
	case !from.IsValid() || from.BitLen() != to.BitLen():
		return frame, errFamilies
	case size > math.MaxUint16 || from.Is4() && ipv4Size+size > math.MaxUint16:
		return frame, errTooLong
	}
	put := binary.BigEndian.AppendUint16
	frame = append(append(frame, h.ToMAC[:]...), h.FromMAC[:]...)
	if from.Is4() {
		frame = appendIPv4(put(frame, etherTypeIPv4), from.As4(), to.As4(), size)
	} else {
		frame = appendIPv6(put(frame, etherTypeIPv6), from.As16(), to.As16(), size)
	}
	start := len(frame)
	pseudo := sum(frame[start-2*from.BitLen()/8:], uint64(protocolUDP+size))
	frame = append(put(put(put(put(frame, h.From.Port()), h.To.Port()), uint16(size)), 0), payload...)
	checksum := ^sum(frame[start:], uint64(pseudo))
	if checksum == 0 {
		checksum = math.MaxUint16 // zero would mean that there is none
	}
	binary.BigEndian.PutUint16(frame[start+udpChecksumAt:], checksum)
	return frame, nil
}

func appendIPv4(frame []byte, from, to [4]byte, size int) []byte {
	ip := [ipv4Size]byte{0: 4<<4 | ipv4Size/4, ipv4ProtocolAt - 1: hopLimit, ipv4ProtocolAt: protocolUDP}
	binary.BigEndian.PutUint16(ip[ipv4LengthAt:], uint16(ipv4Size+size))
	binary.BigEndian.PutUint16(ip[ipv4FragmentAt:], ipv4DontFragment)
	copy(ip[ipv4SourceAt:], from[:])
	copy(ip[ipv4DestinationAt:], to[:])
	binary.BigEndian.PutUint16(ip[ipv4ChecksumAt:], ^sum(ip[:], 0))
	return append(frame, ip[:]...)
}

func appendIPv6(frame []byte, from, to [16]byte, size int) []byte {
	ip := [ipv6Size]byte{0: 6 << 4, ipv6ProtocolAt: protocolUDP, ipv6ProtocolAt + 1: hopLimit}
	binary.BigEndian.PutUint16(ip[ipv6LengthAt:], uint16(size))
	copy(ip[ipv6SourceAt:], from[:])
	copy(ip[ipv6DestinationAt:], to[:])
	return append(frame, ip[:]...)
}

// sum adds data to total as 16-bit words, with each carry added back in.
//
//go:nosplit
func sum(data []byte, total uint64) uint16 {
	var carry uint64
	for ; len(data) >= 8; data = data[8:] {
		total, carry = bits.Add64(total, binary.BigEndian.Uint64(data), carry)
	}
	total = total>>32 + total&math.MaxUint32 + carry
	for ; len(data) >= 2; data = data[2:] {
		total += uint64(binary.BigEndian.Uint16(data))
	}
	if len(data) == 1 {
		total += uint64(data[0]) << 8
	}
	for total > math.MaxUint16 {
		total = total>>16 + total&math.MaxUint16
	}
	return uint16(total)
}
