package hotspot

// A stream reads HotSpot's compressed numbers, of one to five bytes each.
type stream struct {
	rest block
	// excluded is how many low byte values the encoding avoids: none in Java 17, and zero later.
	excluded uint32
	// broken is set once a read has run off the end. Every later one gives 0.
	broken bool
}

func (l *layout) stream(data block) stream {
	if l.version == java17 {
		return stream{rest: data}
	}
	return stream{rest: data, excluded: 1}
}

const (
	longestNumber = 5
	// A byte of this value or more is followed by another, which weighs 64 times as much.
	firstHighByte, highBits = 192, 6
)

func (s *stream) byte() uint32 {
	if s.broken = s.broken || len(s.rest) == 0; s.broken {
		return 0
	}
	b := s.rest[0]
	s.rest = s.rest[1:]
	return uint32(b)
}

func (s *stream) unsigned() (sum uint32) {
	for i := range longestNumber {
		b := s.byte()
		if s.broken = s.broken || b < s.excluded; s.broken {
			return 0
		}
		if sum += (b - s.excluded) << (highBits * i); b < firstHighByte {
			break
		}
	}
	return sum
}

func (s *stream) signed() int {
	v := s.unsigned()
	return int(int32(v>>1) ^ -int32(v&1))
}

// lineOf reads a method's line table for the line of a bytecode. It gives 0 if there is none.
func (s stream) lineOf(bci int) int {
	// A byte holds both steps, unless it is the escape.
	const end, escape, lineBits = 0, 0xff, 3
	var at, line, bestAt, best int
	for {
		switch b := s.byte(); {
		case s.broken:
			return 0
		case b == end:
			return max(best, 0)
		case b == escape:
			at += s.signed()
			line += s.signed()
		default:
			at, line = at+int(b>>lineBits), line+int(b&(1<<lineBits-1))
		}
		if at == bci && !s.broken {
			return max(line, 0)
		}
		if bestAt <= at && at < bci {
			bestAt, best = at, line
		}
	}
}
