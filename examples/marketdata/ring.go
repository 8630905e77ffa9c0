package main

import (
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/hot"
)

const ringSize = 1 << 14

// A ring is the memory that the feed and the hot thread share.
type ring struct {
	written atomic.Uint64
	_       [120]byte // the two counters must not share a cache line
	read    atomic.Uint64
	_       [120]byte
	slots   [ringSize]quote
}

func mapRing(fd int) (*ring, error) {
	b, err := unix.Mmap(fd, 0, int(unsafe.Sizeof(ring{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return nil, err
	}
	return (*ring)(unsafe.Pointer(&b[0])), nil
}

func subscribeRing() (loop, *os.File, error) {
	fd, err := unix.MemfdCreate("quotes", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(fd), "quotes")
	if err := file.Truncate(int64(unsafe.Sizeof(ring{}))); err != nil {
		return nil, nil, err
	}
	quotes, err := mapRing(fd)
	return func(t *trader) error {
		for n := uint64(0); ; n++ {
			for quotes.written.Load() == n {
				hot.Pause()
			}
			t.take(quotes.slots[n%ringSize])
			quotes.read.Store(n + 1)
		}
	}, file, err
}

func publishRing() (sender, error) {
	quotes, err := mapRing(feedDescriptor)
	return func(burst []quote) error {
		n := quotes.written.Load()
		for n+uint64(len(burst)) > quotes.read.Load()+ringSize {
			time.Sleep(time.Millisecond)
		}
		for i, q := range burst {
			quotes.slots[(n+uint64(i))%ringSize] = q
		}
		quotes.written.Store(n + uint64(len(burst)))
		return nil
	}, err
}
