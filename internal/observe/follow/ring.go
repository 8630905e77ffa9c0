package follow

import (
	"errors"
	"os"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// A ring reads a BPF ring buffer in place. The usual reader maps it twice over, so that no record
// wraps, and both mappings count as ringtoll's memory. This one maps only one record more.
type ring struct {
	consumerPage, mapped []byte
	consumer, producer   *atomic.Uint64
	data                 []byte
	size                 uint64
}

// largestRecord is more than a record of the deepest stack takes.
const largestRecord = 512 << 10

func openRing(table *ebpf.Map) (*ring, error) {
	page, size := os.Getpagesize(), int(table.MaxEntries())
	r := &ring{size: uint64(size)}
	var err error
	if r.consumerPage, err = unix.Mmap(table.FD(), 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return nil, err
	}
	if r.mapped, err = unix.Mmap(table.FD(), int64(page), page+size+min(size, largestRecord), unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return nil, errors.Join(err, unix.Munmap(r.consumerPage))
	}
	r.consumer, r.producer = (*atomic.Uint64)(unsafe.Pointer(&r.consumerPage[0])), (*atomic.Uint64)(unsafe.Pointer(&r.mapped[0]))
	r.data = r.mapped[page:]
	return r, nil
}

// read hands over the records that have been begun by now, and returns their size.
func (r *ring) read(handle func([]byte)) (handled uint64) {
	const align = 8
	first, end := r.consumer.Load(), r.producer.Load()
	at := first
	for at < end {
		record := r.data[at%r.size:]
		header := (*atomic.Uint32)(unsafe.Pointer(&record[0])).Load()
		if header&unix.BPF_RINGBUF_BUSY_BIT != 0 {
			runtime.Gosched() // a hook is filling it, which takes microseconds
			continue
		}
		length := uint64(header &^ unix.BPF_RINGBUF_DISCARD_BIT)
		if header&unix.BPF_RINGBUF_DISCARD_BIT == 0 {
			handle(record[unix.BPF_RINGBUF_HDR_SZ:][:length:length])
		}
		at += (unix.BPF_RINGBUF_HDR_SZ + length + align - 1) &^ (align - 1)
		r.consumer.Store(at)
	}
	return at - first
}

func (r *ring) close() {
	_, _ = unix.Munmap(r.consumerPage), unix.Munmap(r.mapped) // both are whole mappings
}
