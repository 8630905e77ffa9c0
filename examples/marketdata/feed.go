package main

import (
	"math/rand/v2"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const ringSize = 1 << 14

type quote struct{ symbol, price uint32 }

// A ring is the memory that the feed and the hot thread share.
type ring struct {
	written atomic.Uint64
	_       [120]byte // the two counters must not share a cache line
	read    atomic.Uint64
	_       [120]byte
	slots   [ringSize]quote
}

func createRing() (*os.File, *ring, error) {
	fd, err := unix.MemfdCreate("quotes", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(fd), "quotes")
	if err := file.Truncate(int64(unsafe.Sizeof(ring{}))); err != nil {
		return nil, nil, err
	}
	r, err := mapRing(fd)
	return file, r, err
}

func mapRing(fd int) (*ring, error) {
	b, err := unix.Mmap(fd, 0, int(unsafe.Sizeof(ring{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return nil, err
	}
	return (*ring)(unsafe.Pointer(&b[0])), nil
}

// feed stands in for an exchange: it sends a burst of quotes every millisecond.
func feed() error {
	quotes, err := mapRing(3)
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(1, 2))
	var n uint64
	for began := time.Now(); time.Since(began) < *duration; time.Sleep(time.Millisecond) {
		for end := min(n+100, quotes.read.Load()+ringSize); n < end; n++ {
			quotes.slots[n%ringSize] = quote{symbol: random.Uint32N(symbols), price: random.Uint32N(1_000_000)}
		}
		quotes.written.Store(n)
	}
	return nil
}
