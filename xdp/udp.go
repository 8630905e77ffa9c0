package xdp

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"net"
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
	// The steps are small, since functions without a stack check share under 800 bytes
	// of stack, and a build for the debugger uses several times the usual.
	p := packet{frame: frame}
	if !p.findUDP() || !p.checkLength() || !p.checkSum() {
		return nil, false
	}
	if h != nil {
		h.ToMAC, h.FromMAC = [macSize]byte(frame), [macSize]byte(frame[macSize:])
		p.readAddress(&h.From, p.source, p.udp)
		p.readAddress(&h.To, p.source+p.addressSize, p.udp+udpDestinationAt)
	}
	return frame[p.udp+udpSize : p.end : p.end], true
}

// A packet is a frame, and what has been found in it.
type packet struct {
	frame       []byte
	addressSize int
	// Offsets in frame. The destination's address follows the source's.
	source, udp, end int
}

//go:nosplit
func (p *packet) word(at int) int { return int(p.frame[at])<<8 | int(p.frame[at+1]) }

//go:nosplit
func (p *packet) findUDP() bool {
	const ip = ethernetSize
	if len(p.frame) < ip+ipv4Size {
		return false
	}
	switch etherType, version := p.word(etherTypeAt), p.frame[ip]>>4; {
	case etherType == etherTypeIPv4 && version == 4:
		p.addressSize, p.source = net.IPv4len, ip+ipv4SourceAt
		p.udp, p.end = ip+int(p.frame[ip]&ipv4WordsMask)*4, ip+p.word(ip+ipv4LengthAt)
		return p.frame[ip+ipv4ProtocolAt] == protocolUDP && p.word(ip+ipv4FragmentAt)&ipv4FragmentMask == 0 &&
			ip+ipv4Size <= p.udp && p.udp <= len(p.frame) && sum(p.frame[ip:p.udp], 0) == validSum
	case etherType == etherTypeIPv6 && version == 6:
		p.addressSize, p.source = net.IPv6len, ip+ipv6SourceAt
		p.udp, p.end = ip+ipv6Size, ip+ipv6Size+p.word(ip+ipv6LengthAt)
		return p.frame[ip+ipv6ProtocolAt] == protocolUDP
	}
	return false
}

// checkLength moves end from that of the IP packet to that of the datagram.
//
//go:nosplit
func (p *packet) checkLength() bool {
	if p.end > len(p.frame) || p.end < p.udp+udpSize {
		return false
	}
	size, room := p.word(p.udp+udpLengthAt), p.end-p.udp
	p.end = p.udp + size
	return udpSize <= size && size <= room
}

//go:nosplit
func (p *packet) checkSum() bool {
	given := p.word(p.udp + udpChecksumAt)
	if given == 0 {
		return p.addressSize == net.IPv4len // only there may a sender leave it out
	}
	pseudo := sum(p.frame[p.source:p.source+2*p.addressSize], uint64(protocolUDP+p.end-p.udp))
	return given == int(pseudo) || sum(p.frame[p.udp:p.end], uint64(pseudo)) == validSum
}

//go:nosplit
func (p *packet) readAddress(to *netip.AddrPort, ipAt, portAt int) {
	var ip netip.Addr
	if p.addressSize == net.IPv4len {
		ip = netip.AddrFrom4([net.IPv4len]byte(p.frame[ipAt:]))
	} else {
		ip = netip.AddrFrom16([net.IPv6len]byte(p.frame[ipAt:]))
	}
	*to = netip.AddrPortFrom(ip, uint16(p.word(portAt)))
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
