package cpython

import "encoding/binary"

// The formats of the hook's records are those of bpf/python.h in package follow.

// The flags of a copied frame.
const (
	copiedEndsCall = 1 << iota
	copiedCutShort // no frame, but the mark that those beyond it could not be read
)

const copiedFrameBytes = 16

// A CopiedCode is a code object as the hook has found it. Name and File are whole string objects.
type CopiedCode struct {
	ID                uint64
	FirstLine         int32
	Name, File, Lines []byte
}

// Learn takes a code object that copied frames will refer to. It keeps none of its slices.
func (r *Runtime) Learn(c CopiedCode) {
	if r.facts == nil || len(r.copiedCodes) >= maxCodes {
		return
	}
	if r.copiedCodes == nil {
		r.copiedCodes = map[uint64]*code{}
	}
	r.copiedCodes[c.ID] = r.codeOf(c)
}

func (r *Runtime) fromCopy(copied []byte) (whole bool) {
	r.buffer = r.buffer[:0]
	for le := binary.LittleEndian; len(copied) >= copiedFrameBytes; copied = copied[copiedFrameBytes:] {
		id, offset, flags := le.Uint64(copied), int32(le.Uint32(copied[8:])), le.Uint32(copied[12:])
		c := r.copiedCodes[id]
		if flags&copiedCutShort != 0 || id != 0 && c == nil {
			return false
		}
		r.add(c, int(offset), flags&copiedEndsCall != 0)
	}
	return true
}
