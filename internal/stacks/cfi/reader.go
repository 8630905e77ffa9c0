package cfi

// A reader walks little-endian bytes. Past their end it yields zeros and sets bad, so that
// callers check once, after a whole record.
type reader struct {
	data []byte
	pos  int
	addr uint64 // of data[0] in the program
	word int
	bad  bool
}

func (r *reader) more() bool { return !r.bad && r.pos < len(r.data) }

func (r *reader) take(n uint64) []byte {
	if r.bad || n > uint64(len(r.data)-r.pos) {
		r.bad = true
		return nil
	}
	b := r.data[r.pos : r.pos+int(n)]
	r.pos += int(n)
	return b
}

func (r *reader) unsigned(size int) (v uint64) {
	for i, b := range r.take(uint64(size)) {
		v |= uint64(b) << (8 * i)
	}
	return v
}

func (r *reader) signed(size int) int64 {
	shift := 64 - 8*size
	return int64(r.unsigned(size)<<shift) >> shift
}

func (r *reader) byte() byte { return byte(r.unsigned(1)) }

func (r *reader) leb() (v uint64, bits int) {
	for {
		b := r.byte()
		v |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return v, bits
		}
	}
}

func (r *reader) uleb() uint64 {
	v, _ := r.leb()
	return v
}

func (r *reader) sleb() int64 {
	v, bits := r.leb()
	shift := max(64-bits, 0)
	return int64(v<<shift) >> shift
}

func (r *reader) cstring() string {
	start := r.pos
	for r.byte() != 0 {
	}
	if r.bad {
		return ""
	}
	return string(r.data[start : r.pos-1])
}

// Pointer encodings of .eh_frame (DW_EH_PE_*).
const (
	encOmit    = 0xff
	encPCRel   = 0x10
	encDataRel = 0x30
	encSData4  = 0x0b
)

// pointer reads an address in the given encoding.
func (r *reader) pointer(encoding byte) (v uint64) {
	if encoding == encOmit {
		return 0
	}
	here := r.addr + uint64(r.pos)
	switch format := encoding & 0x0f; format {
	case 0x00:
		v = r.unsigned(r.word)
	case 0x01:
		v = r.uleb()
	case 0x02, 0x03, 0x04:
		v = r.unsigned(1 << (format - 1))
	case 0x09:
		v = uint64(r.sleb())
	case 0x0a, 0x0b, 0x0c:
		v = uint64(r.signed(1 << (format - 9)))
	default:
		r.bad = true
	}
	switch encoding & 0x70 {
	case 0:
	case encPCRel:
		v += here
	case encDataRel:
		v += r.addr
	default:
		r.bad = true
	}
	return truncate(v, r.word)
}

func truncate(v uint64, word int) uint64 {
	if word == 4 {
		return uint64(uint32(v))
	}
	return v
}
