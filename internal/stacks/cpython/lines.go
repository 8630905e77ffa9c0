package cpython

// lineAt returns the line of the instruction at an offset, or 0 if it has none.
func (s *source) lineAt(offset int) int {
	switch {
	case offset < 0: // the frame has not begun to run
		return max(s.firstLine, 0)
	case s.minor == 10:
		return max(lineByPairs(s.lines, s.firstLine, offset), 0)
	}
	return max(lineByLocations(s.lines, s.firstLine, offset), 0)
}

// lineByPairs reads 3.10's table, whose entries are a length in bytes and a change of line.
func lineByPairs(table string, line, offset int) int {
	const noLine = -128
	for end := 0; len(table) >= 2; table = table[2:] {
		change := int(int8(table[1]))
		if change != noLine {
			line += change
		}
		if end += int(table[0]); offset >= end {
			continue
		}
		if change == noLine {
			break
		}
		return line
	}
	return 0
}

// lineByLocations reads the table of 3.11 and later. An entry's first byte, the only one with the
// top bit, has its form and the number of instructions.
func lineByLocations(table string, line, offset int) int {
	const (
		startsEntry, bytesPerInstruction          = 0x80, 2
		firstOneLine, noColumns, long, noLocation = 10, 13, 14, 15
	)
	for at, end := 0, 0; at < len(table); at++ {
		if table[at]&startsEntry == 0 {
			continue
		}
		form := int(table[at] >> 3 & 0xf)
		switch {
		case form == noColumns || form == long:
			line += signedNumber(table[at+1:])
		case form >= firstOneLine && form < noColumns:
			line += form - firstOneLine
		}
		if end += bytesPerInstruction * int(table[at]&7+1); offset >= end {
			continue
		}
		if form == noLocation {
			break
		}
		return line
	}
	return 0
}

// signedNumber reads six bits a byte, lowest first, with the sign in the lowest bit of all.
func signedNumber(b string) int {
	const bits, more, mostBytes = 6, 1 << 6, 5
	n := 0
	for i := 0; i < min(len(b), mostBytes); i++ {
		if n |= int(b[i]&(more-1)) << (bits * i); b[i]&more == 0 {
			break
		}
	}
	if n&1 != 0 {
		return -(n >> 1)
	}
	return n >> 1
}
