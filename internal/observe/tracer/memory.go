package tracer

import (
	"bytes"
	"io"
)

// Memory is that of the task with this id. Reading it needs the right to trace the task, but no attach.
type Memory int

// ReadAt implements io.ReaderAt, with addresses as offsets.
func (m Memory) ReadAt(into []byte, addr int64) (int, error) {
	if len(into) == 0 {
		return 0, nil
	}
	n, err := readMemory(int(m), into, uint64(addr))
	if err == nil && n < len(into) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// String reads a string that ends in a zero byte, or its first limit bytes.
func (m Memory) String(addr uint64, limit int) (string, bool) {
	// An aligned chunk lies in one page, so no page beyond the string is touched.
	var chunk [256]byte
	var text []byte
	for len(text) < limit {
		at := addr + uint64(len(text))
		part := chunk[:min(len(chunk)-int(at%uint64(len(chunk))), limit-len(text))]
		if _, err := m.ReadAt(part, int64(at)); err != nil {
			return "", false
		}
		part, _, ended := bytes.Cut(part, []byte{0})
		if text = append(text, part...); ended {
			break
		}
	}
	return string(text), true
}
