package batch

import "math/bits"

const wordBits = 64

// records is a batch: the bytes of some records, and where each one ends.
type records struct {
	data []byte
	ends []uint64 // bit i is set if a record ends with data[i]
}

func newRecords(size int) *records {
	return &records{data: make([]byte, 0, size), ends: make([]uint64, size/wordBits+1)}
}

func (r *records) room() int { return cap(r.data) - len(r.data) }

// add appends p, which fits and is not empty. If reading p faults, nothing is added.
func (r *records) add(p []byte) {
	end := len(r.data) + len(p)
	copy(r.data[len(r.data):end], p)
	r.data = r.data[:end]
	last := uint(end - 1)
	r.ends[last/wordBits] |= 1 << (last % wordBits)
}

func (r *records) reset() {
	clear(r.ends[:len(r.data)/wordBits+1])
	r.data = r.data[:0]
}

// endOf returns the end of the record that holds the byte at offset.
func (r *records) endOf(offset int) int {
	for {
		if rest := r.ends[offset/wordBits] >> (offset % wordBits); rest != 0 {
			return offset + bits.TrailingZeros64(rest) + 1
		}
		offset += wordBits - offset%wordBits
	}
}

// startsAt reports whether a record starts at offset.
func (r *records) startsAt(offset int) bool { return offset == 0 || r.endOf(offset-1) == offset }

// cut returns the end of the records from start that fit in limit bytes, or of the first one.
func (r *records) cut(start, limit int) int {
	if len(r.data)-start <= limit {
		return len(r.data)
	}
	end := r.endOf(start)
	for next := end; next-start <= limit; next = r.endOf(end) {
		end = next
	}
	return end
}

// countFrom returns the number of records that end after offset.
func (r *records) countFrom(offset int) (n uint64) {
	for ; offset < len(r.data); offset = r.endOf(offset) {
		n++
	}
	return n
}
