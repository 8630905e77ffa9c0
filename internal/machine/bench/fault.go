package bench

import (
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// batchPages is small enough that freed pages come straight back from the
// CPU's own list, so a hypervisor's second-level faults stay out of the price.
const batchPages = 64

func writePages(mem []byte, stride int) {
	for i := 0; i < len(mem); i += stride {
		mem[i] = 2
	}
}

func readPages(mem []byte) {
	var sum byte
	for i := 0; i < len(mem); i += pageSize {
		sum += mem[i]
	}
	sink.Store(int64(sum))
}

func anonFault(r *rig) {
	mem := r.smallPages(batchPages * pageSize)
	u := r.batches(batchPages, func() { r.discard(mem) }, func() { writePages(mem, pageSize) })
	r.expect("faults", u.minor, 1)
}

func fileFault(r *rig) {
	const pages = 256
	mem := r.mapping(r.cachedFile(pages*pageSize), pages*pageSize, unix.PROT_READ, unix.MAP_SHARED)
	u := r.batches(pages, func() { r.discard(mem) }, func() { readPages(mem) })
	if u.minor == 0 {
		r.skip("the kernel counted no faults")
		return
	}
	r.out.NS /= u.minor
	r.metric("pages", 1/u.minor)
}

func cowFault(r *rig) {
	mem := r.mapping(r.cachedFile(batchPages*pageSize), batchPages*pageSize, readWrite, unix.MAP_PRIVATE)
	share := func() {
		r.discard(mem)
		readPages(mem)
	}
	r.expect("faults", r.batches(batchPages, share, func() { writePages(mem, pageSize) }).minor, 1)
}

func hugeFault(r *rig) {
	text, err := os.ReadFile("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size")
	size, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || size <= 0 {
		r.skip("this kernel has no transparent huge pages")
		return
	}
	mem := r.mapping(-1, 2*size, readWrite, anonymous)
	if r.err != nil {
		return
	}
	mem = mem[-int(uintptr(unsafe.Pointer(&mem[0])))&(size-1):][:size]
	r.ok("ask for huge pages", unix.Madvise(mem, unix.MADV_HUGEPAGE))
	// The second half faults too, unless the first fault brought a huge page.
	u := r.batches(1, func() { r.discard(mem) }, func() { writePages(mem, size/2) })
	if u.minor > 1.5 {
		r.skip("the kernel gave no huge page: they are turned off, or memory is too fragmented")
	}
	r.metric("pages", float64(size/pageSize))
}

const diskPages = 16

func majorFault(r *rig) {
	fd := r.diskFile(diskPages * pageSize)
	mem := r.mapping(fd, diskPages*pageSize, unix.PROT_READ, unix.MAP_SHARED)
	r.ok("turn readahead off", unix.Madvise(mem, unix.MADV_RANDOM))
	evict := func() {
		r.discard(mem)
		r.evict(fd)
	}
	u := r.batches(diskPages, evict, func() { readPages(mem) })
	if u.major == 0 {
		r.skip("this file system keeps the file in memory: name a directory on a disk with --dir")
	}
	r.expect("faults", u.major, 1)
}

// A region is anonymous memory that a row maps anew for each batch.
type region struct {
	r     *rig
	start unsafe.Pointer // nil when nothing is mapped
}

func (r *rig) region() *region {
	g := &region{r: r}
	r.atEnd(g.unmap)
	return g
}

func (g *region) populate() {
	start, err := unix.MmapPtr(-1, 0, nil, uintptr(batchPages*pageSize), readWrite, anonymous|unix.MAP_POPULATE)
	if g.r.ok("mmap", err) {
		g.start = start
	}
}

func (g *region) unmap() {
	if g.start != nil {
		g.r.ok("munmap", unix.MunmapPtr(g.start, uintptr(batchPages*pageSize)))
		g.start = nil
	}
}

func (g *region) unmapByPage() {
	for i := range batchPages {
		g.r.ok("munmap", unix.MunmapPtr(unsafe.Add(g.start, i*pageSize), uintptr(pageSize)))
	}
	g.start = nil
}

func populate(r *rig) {
	g := r.region()
	r.batches(batchPages, g.unmap, g.populate)
}

func prefaulted(r *rig) {
	g := r.region()
	renew := func() {
		g.unmap()
		g.populate()
	}
	u := r.batches(batchPages, renew, func() {
		writePages(unsafe.Slice((*byte)(g.start), batchPages*pageSize), pageSize)
	})
	r.metric("faults", u.minor)
}

func munmapAlone(r *rig) {
	g := r.region()
	r.batches(batchPages, g.populate, g.unmapByPage)
}

// munmapShootdown keeps the address space live on a second CPU, so that each
// munmap must flush that CPU's TLB too.
func munmapShootdown(r *rig) {
	var stop atomic.Bool
	r.thread(r.Other, func() {
		for !stop.Load() {
		}
	})
	r.atEnd(func() { stop.Store(true) })
	munmapAlone(r)
}
