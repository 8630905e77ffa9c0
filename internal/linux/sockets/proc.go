package sockets

import (
	"encoding/hex"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

func listByProc(dir, protocol string) ([]Socket, error) {
	text, err := os.ReadFile(filepath.Join(dir, protocol))
	if err != nil {
		return nil, err
	}
	if protocol != Unix {
		six, _ := os.ReadFile(filepath.Join(dir, protocol+"6")) // absent without IPv6
		text = append(text, six...)
	}
	return parseTable(protocol, string(text)), nil
}

func parseTable(protocol, text string) []Socket {
	var list []Socket
	for line := range strings.Lines(text) {
		parse := parseInetLine
		if protocol == Unix {
			parse = parseUnixLine
		}
		if s, ok := parse(line); ok && s.State != timeWait {
			s.Protocol = protocol
			list = append(list, s)
		}
	}
	return list
}

// parseInetLine reads "sl local remote state tx:rx timer retransmits uid timeout inode ...".
func parseInetLine(line string) (Socket, bool) {
	f := strings.Fields(line)
	if len(f) < 10 {
		return Socket{}, false
	}
	inode, err := strconv.ParseUint(f[9], 10, 64)
	unsent, unread, _ := strings.Cut(f[4], ":")
	s := Socket{
		Inode: inode, State: State(hexNumber(f[3])),
		Local: parseEndpoint(f[1]), Remote: parseEndpoint(f[2]),
		Unread: hexNumber(unread), Unsent: hexNumber(unsent),
	}
	return s, err == nil && s.Local.IsValid() && s.Remote.IsValid()
}

// parseEndpoint reads "0100007F:18EB", whose address is printed as
// little-endian 32-bit words.
func parseEndpoint(text string) netip.AddrPort {
	address, port, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(address)
	for word := range slices.Chunk(raw, 4) {
		slices.Reverse(word)
	}
	addr, _ := netip.AddrFromSlice(raw)
	return netip.AddrPortFrom(addr.Unmap(), uint16(hexNumber(port)))
}

// parseUnixLine reads "address references protocol flags type state inode [path]".
func parseUnixLine(line string) (Socket, bool) {
	const accepting, connected = 0x10000, 3
	var f [7]string
	rest := strings.TrimSuffix(line, "\n")
	for i := range f {
		f[i], rest, _ = strings.Cut(strings.TrimLeft(rest, " "), " ")
	}
	inode, err := strconv.ParseUint(f[6], 10, 64)
	s := Socket{Inode: inode, State: Closed, Path: rest}
	switch {
	case hexNumber(f[3])&accepting != 0:
		s.State = Listen
	case hexNumber(f[5]) == connected:
		s.State = Established
	}
	return s, err == nil
}

func hexNumber(text string) uint32 {
	n, _ := strconv.ParseUint(text, 16, 32)
	return uint32(n)
}
