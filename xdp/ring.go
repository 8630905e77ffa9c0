package xdp

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A ring is a queue that is shared with the kernel. One side produces and the other consumes.
//
// Each side's index is an atomic, which in Go is a full barrier. Storing ours comes after
// all that we did to the entries and frames, and loading theirs before all that we will.
type ring[T any] struct {
	producer, consumer, flags *atomic.Uint32
	entries                   []T    // a power of two of them
	next                      uint32 // our side's index, which runs ahead of the shared one
	mapping                   []byte
}

func (r *ring[T]) mmap(fd int, page int64, offsets unix.XDPRingOffset, size int) (err error) {
	length := int(offsets.Desc) + size*int(unsafe.Sizeof(*new(T)))
	if r.mapping, err = unix.Mmap(fd, page, length, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE); err != nil {
		return os.NewSyscallError("mmap", err)
	}
	word := func(offset uint64) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&r.mapping[offset])) }
	r.producer, r.consumer, r.flags = word(offsets.Producer), word(offsets.Consumer), word(offsets.Flags)
	r.entries = unsafe.Slice((*T)(unsafe.Pointer(&r.mapping[offsets.Desc])), size)
	return nil
}

// advance returns our next entry, to read or to fill.
//
//go:nosplit
func (r *ring[T]) advance() *T {
	entry := &r.entries[r.next&uint32(len(r.entries)-1)]
	r.next++
	return entry
}

// waiting returns the number of entries that the kernel has produced for us.
//
//go:nosplit
func (r *ring[T]) waiting() int { return int(r.producer.Load() - r.next) }

// untaken returns the number of our entries that the kernel has not consumed.
//
//go:nosplit
func (r *ring[T]) untaken() int { return int(r.next - r.consumer.Load()) }

// needsWakeup reports whether the kernel has stopped watching the ring.
//
//go:nosplit
func (r *ring[T]) needsWakeup() bool { return r.flags.Load()&unix.XDP_RING_NEED_WAKEUP != 0 }
