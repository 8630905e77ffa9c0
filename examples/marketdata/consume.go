package main

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/ringtoll/ringtoll/hot"
)

const (
	symbols     = 1000
	longestLine = 128
)

// A book holds the highest price of each symbol.
type book [symbols]uint32

// A trader is the hot thread's work, which is the same on every rung.
type trader struct {
	book    *book
	journal *hot.Writer
	line    [longestLine]byte
	used    int
	seen    atomic.Uint64
}

func newTrader() (*trader, error) {
	m, err := hot.Alloc(int(unsafe.Sizeof(book{})))
	if err != nil {
		return nil, err
	}
	return &trader{book: (*book)(unsafe.Pointer(&m.Bytes()[0])), journal: hot.NewWriter(1 << 20)}, nil
}

// take logs a quote that is a new high. Neither it nor what it calls has a stack check.
// Such functions share under 800 bytes of stack, so each is kept small.
//
//go:nosplit
func (t *trader) take(q quote) {
	if high := &t.book[q.symbol%symbols]; q.price > *high {
		*high = q.price
		t.addField("quote ", t.seen.Load())
		t.addField(": symbol ", uint64(q.symbol))
		t.addField(" reached ", uint64(q.price))
		t.endLine()
	}
	t.seen.Add(1)
}

//go:nosplit
func (t *trader) addField(label string, n uint64) {
	t.used += copy(t.line[t.used:], label)
	t.used = len(hot.AppendUint(t.line[:t.used], n))
}

//go:nosplit
func (t *trader) endLine() {
	t.line[t.used] = '\n'
	_, _ = t.journal.Write(t.line[:t.used+1]) // an overflow is counted
	t.used = 0
}

// parseQuote gives what is no quote the price 0, which is never a high.
//
//go:nosplit
func parseQuote(data []byte) quote {
	if len(data) != quoteSize {
		return quote{}
	}
	return quote{symbol: binary.BigEndian.Uint32(data), price: binary.BigEndian.Uint32(data[4:])}
}
