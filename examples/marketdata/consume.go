package main

import (
	"encoding/binary"
	"io"
	"strconv"
	"unsafe"

	"github.com/ringtoll/ringtoll/hot"
)

const symbols = 1000

// A book holds the highest price of each symbol.
type book [symbols]uint32

func newBook() (*book, error) {
	m, err := hot.Alloc(int(unsafe.Sizeof(book{})))
	if err != nil {
		return nil, err
	}
	return (*book)(unsafe.Pointer(&m.Bytes()[0])), nil
}

// A log record is a quote's number, symbol and price. It stays binary until
// another thread has it, because formatting calls functions that can be preempted.
const recordSize = 16

// consume is the hot loop. All that it calls is inlined or has no stack check.
func consume(quotes *ring, b *book, journal *hot.Writer) {
	var record [recordSize]byte
	for n := uint64(0); ; n++ {
		for quotes.written.Load() == n {
			hot.Pause()
		}
		if q := quotes.slots[n%ringSize]; q.price > b[q.symbol%symbols] {
			b[q.symbol%symbols] = q.price
			binary.LittleEndian.PutUint64(record[0:], n)
			binary.LittleEndian.PutUint32(record[8:], q.symbol)
			binary.LittleEndian.PutUint32(record[12:], q.price)
			_, _ = journal.Write(record[:]) // an overflow is counted
		}
		quotes.read.Store(n + 1)
	}
}

// A printer turns log records into lines. It reuses its buffer, since the
// garbage collector is off.
type printer struct {
	out  io.Writer
	text []byte
}

func (p *printer) Write(records []byte) (int, error) {
	text := p.text[:0]
	for r := records; len(r) >= recordSize; r = r[recordSize:] {
		text = strconv.AppendUint(append(text, "quote "...), binary.LittleEndian.Uint64(r), 10)
		text = strconv.AppendUint(append(text, ": symbol "...), uint64(binary.LittleEndian.Uint32(r[8:])), 10)
		text = strconv.AppendUint(append(text, " reached "...), uint64(binary.LittleEndian.Uint32(r[12:])), 10)
		text = append(text, '\n')
	}
	p.text = text
	if _, err := p.out.Write(text); err != nil {
		return 0, err
	}
	return len(records), nil
}
