package xdp

import (
	"encoding/binary"
	"fmt"
	"net/netip"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// A Match names traffic for a Filter to take. The zero Match is not valid.
type Match struct {
	etherType uint16
	to        netip.AddrPort // the address may be unset
}

// UDPPort matches the UDP datagrams for a port, to any address of IPv4 or IPv6.
// Fragments, and packets with a VLAN tag or an IPv6 extension header, stay the kernel's.
func UDPPort(port uint16) Match { return UDPAddr(netip.AddrPortFrom(netip.Addr{}, port)) }

// UDPAddr is UDPPort for one address, such as a multicast group. An unspecified
// address, 0.0.0.0 or ::, stands for all of its family.
func UDPAddr(to netip.AddrPort) Match {
	return Match{to: netip.AddrPortFrom(to.Addr().Unmap(), to.Port())}
}

// EtherType matches every frame of one protocol, such as 0x88f7 for PTP.
func EtherType(protocol uint16) Match { return Match{etherType: protocol} }

// Offsets in struct xdp_md, and what a program returns.
const (
	contextData    = 0
	contextDataEnd = 4
	contextQueue   = 16

	actionPass = 2
)

// The program's registers.
const (
	rContext = asm.R6
	rPacket  = asm.R7
	rEnd     = asm.R8
	rUDP     = asm.R9 // the UDP header
	rValue   = asm.R1
)

// An assembler collects instructions. A label names the next one.
type assembler struct {
	code  asm.Instructions
	label string
}

func (a *assembler) emit(code ...asm.Instruction) {
	if a.label != "" {
		code[0], a.label = code[0].WithSymbol(a.label), ""
	}
	a.code = append(a.code, code...)
}

// need leaves unless the packet has size bytes from base on.
func (a *assembler) need(base asm.Register, size int32, otherwise string) {
	a.emit(asm.Mov.Reg(rValue, base), asm.Add.Imm(rValue, size), asm.JGT.Reg(rValue, rEnd, otherwise))
}

// expect leaves unless the packet holds want at an offset from base.
func (a *assembler) expect(base asm.Register, offset int16, want []byte, otherwise string) {
	for ; len(want) >= 2; want, offset = want[2:], offset+2 {
		a.emit(asm.LoadMem(rValue, base, offset, asm.Half), asm.JNE.Imm(rValue, int32(binary.NativeEndian.Uint16(want)), otherwise))
	}
	if len(want) == 1 {
		a.emit(asm.LoadMem(rValue, base, offset, asm.Byte), asm.JNE.Imm(rValue, int32(want[0]), otherwise))
	}
}

func bigEndian(n uint16) []byte { return binary.BigEndian.AppendUint16(nil, n) }

func (a *assembler) matchIPv4(to netip.AddrPort, otherwise string) {
	a.expect(rPacket, etherTypeAt, bigEndian(etherTypeIPv4), otherwise)
	a.need(rPacket, ethernetSize+ipv4Size, otherwise)
	a.expect(rPacket, ethernetSize+ipv4ProtocolAt, []byte{protocolUDP}, otherwise)
	a.expectAddress(ethernetSize+ipv4DestinationAt, to.Addr(), otherwise)
	a.emit(
		asm.LoadMem(rValue, rPacket, ethernetSize+ipv4FragmentAt, asm.Half),
		asm.JSet.Imm(rValue, int32(binary.NativeEndian.Uint16(bigEndian(ipv4FragmentMask))), otherwise),

		asm.LoadMem(rValue, rPacket, ethernetSize, asm.Byte),
		asm.And.Imm(rValue, ipv4WordsMask),
		asm.LSh.Imm(rValue, 2),
		asm.JLT.Imm(rValue, ipv4Size, otherwise),
		asm.Mov.Reg(rUDP, rPacket),
		asm.Add.Reg(rUDP, rValue),
		asm.Add.Imm(rUDP, ethernetSize),
	)
	a.expectPort(to.Port(), otherwise)
}

func (a *assembler) matchIPv6(to netip.AddrPort, otherwise string) {
	a.expect(rPacket, etherTypeAt, bigEndian(etherTypeIPv6), otherwise)
	a.need(rPacket, ethernetSize+ipv6Size, otherwise)
	a.expect(rPacket, ethernetSize+ipv6ProtocolAt, []byte{protocolUDP}, otherwise)
	a.expectAddress(ethernetSize+ipv6DestinationAt, to.Addr(), otherwise)
	a.emit(asm.Mov.Reg(rUDP, rPacket), asm.Add.Imm(rUDP, ethernetSize+ipv6Size))
	a.expectPort(to.Port(), otherwise)
}

func (a *assembler) expectAddress(offset int16, ip netip.Addr, otherwise string) {
	if ip.IsValid() && !ip.IsUnspecified() {
		a.expect(rPacket, offset, ip.AsSlice(), otherwise)
	}
}

func (a *assembler) expectPort(port uint16, otherwise string) {
	a.need(rUDP, udpSize, otherwise)
	a.expect(rUDP, udpDestinationAt, bigEndian(port), otherwise)
}

// assemble returns a program that sends the matching packets to their queue's socket.
// Where a queue has none, it counts the packet in missed, and passes it on.
func assemble(matches []Match, sockets, missed *ebpf.Map) asm.Instructions {
	var a assembler
	a.emit(
		asm.Mov.Reg(rContext, asm.R1),
		asm.LoadMem(rPacket, rContext, contextData, asm.Word),
		asm.LoadMem(rEnd, rContext, contextDataEnd, asm.Word),
	)
	a.need(rPacket, ethernetSize, "pass")
	try := func(test func(otherwise string)) {
		next := fmt.Sprint("after ", len(a.code))
		test(next)
		a.emit(asm.Ja.Label("take"))
		a.label = next
	}
	for _, m := range matches {
		if m.etherType != 0 {
			try(func(next string) { a.expect(rPacket, etherTypeAt, bigEndian(m.etherType), next) })
			continue
		}
		if !m.to.Addr().Is6() {
			try(func(next string) { a.matchIPv4(m.to, next) })
		}
		if !m.to.Addr().Is4() {
			try(func(next string) { a.matchIPv6(m.to, next) })
		}
	}
	a.emit(asm.Ja.Label("pass"))

	a.label = "take"
	a.emit(
		asm.LoadMapPtr(asm.R1, sockets.FD()),
		asm.LoadMem(asm.R2, rContext, contextQueue, asm.Word),
		asm.Mov.Imm(asm.R3, actionPass),
		asm.FnRedirectMap.Call(),
		asm.JNE.Imm(asm.R0, actionPass, "return"),

		asm.LoadMapValue(asm.R1, missed.FD(), 0),
		asm.Mov.Imm(asm.R2, 1),
		asm.StoreXAdd(asm.R1, asm.R2, asm.DWord),

		asm.Mov.Imm(asm.R0, actionPass).WithSymbol("pass"),
		asm.Return().WithSymbol("return"),
	)
	return a.code
}
