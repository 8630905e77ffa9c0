package main

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/ringtoll/ringtoll/hot"
)

const symbols = 1000

// A book holds the highest price of each symbol.
type book [symbols]uint32

// A trader is the hot thread's work, which is the same on every rung.
type trader struct {
	book    *book
	journal *hot.Writer
	line    []byte
	seen    atomic.Uint64
}

func newTrader() (*trader, error) {
	m, err := hot.Alloc(int(unsafe.Sizeof(book{})))
	if err != nil {
		return nil, err
	}
	const longestLine = 128
	return &trader{book: (*book)(unsafe.Pointer(&m.Bytes()[0])), journal: hot.NewWriter(1 << 20), line: make([]byte, longestLine)}, nil
}

// take logs a quote that is a new high. Neither it nor what it calls has a stack check.
//
//go:nosplit
func (t *trader) take(q quote) {
	if high := &t.book[q.symbol%symbols]; q.price > *high {
		*high = q.price
		line := hot.AppendUint(append(t.line[:0], "quote "...), t.seen.Load())
		line = hot.AppendUint(append(line, ": symbol "...), uint64(q.symbol))
		line = hot.AppendUint(append(line, " reached "...), uint64(q.price))
		_, _ = t.journal.Write(append(line, '\n')) // an overflow is counted
	}
	t.seen.Add(1)
}

//go:nosplit
func (t *trader) takeDatagram(data []byte) {
	if len(data) == quoteSize {
		t.take(quote{symbol: binary.BigEndian.Uint32(data), price: binary.BigEndian.Uint32(data[4:])})
	}
}
