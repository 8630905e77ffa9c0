package hot

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxAlloc is the size of the address space, and keeps the rounding from overflowing.
const maxAlloc = 1 << 47

// Memory is zeroed memory that does not fault: it is in RAM and locked there.
// The garbage collector does not look at it, so keep no Go pointers in it.
type Memory struct {
	data, mapping []byte
}

// Alloc returns size bytes of Memory. A size of one huge page or more comes from
// the reserved huge pages if enough are free, or else asks for transparent ones.
// Locking is subject to RLIMIT_MEMLOCK, often 8 MiB for an ordinary user.
func Alloc(size int) (*Memory, error) {
	if size <= 0 || size > maxAlloc {
		return nil, fmt.Errorf("hot: cannot allocate %d bytes", size)
	}
	m, err := mapMemory(size)
	if err != nil {
		return nil, fmt.Errorf("hot: allocate %d bytes: %w", size, os.NewSyscallError("mmap", err))
	}
	// Locking a private, writable mapping also faults it in for writing.
	if err := unix.Mlock(m.data); err != nil {
		unix.Munmap(m.mapping)
		return nil, fmt.Errorf("hot: lock %d bytes: %w; raise the limit with ulimit -l, or grant CAP_IPC_LOCK", size, err)
	}
	return m, nil
}

func mapMemory(size int) (*Memory, error) {
	mmap := func(length, flags int) ([]byte, error) {
		return unix.Mmap(-1, 0, length, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|flags)
	}
	if page := hugePageSize(); page > 0 && size >= page {
		if b, err := mmap((size+page-1)/page*page, unix.MAP_HUGETLB); err == nil {
			return &Memory{data: b[:size:size], mapping: b}, nil
		}
	}
	// A transparent huge page is what one page of page-table entries covers, and
	// is used only at an address that is a multiple of it.
	align := os.Getpagesize() * (os.Getpagesize() / 8)
	if size < align {
		b, err := mmap(size, 0)
		return &Memory{data: b, mapping: b}, err
	}
	b, err := mmap(size+align, 0)
	if err != nil {
		return nil, err
	}
	start := int(-uintptr(unsafe.Pointer(&b[0])) % uintptr(align))
	data := b[start : start+size : start+size]
	_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // small pages will do
	return &Memory{data: data, mapping: b}, nil
}

// hugePageSize returns the size of a reserved huge page, or 0.
func hugePageSize() int {
	info, _ := os.ReadFile("/proc/meminfo")
	_, rest, _ := strings.Cut(string(info), "Hugepagesize:")
	number, _, _ := strings.Cut(rest, "kB")
	kib, _ := strconv.Atoi(strings.TrimSpace(number))
	return kib << 10
}

// Bytes returns the memory, which is valid until Free.
func (m *Memory) Bytes() []byte { return m.data }

// Free returns the memory to the kernel. Nothing else does.
func (m *Memory) Free() error {
	if m.mapping == nil {
		return errors.New("hot: memory is already free")
	}
	mapping := m.mapping
	*m = Memory{}
	return os.NewSyscallError("munmap", unix.Munmap(mapping))
}
