package stacks

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

const (
	pageSize = 4096
	// maxReach is how far above the stack pointer an address is taken to be on the same stack.
	maxReach = 8 << 20
)

// A stackReader reads words from a sample's copy of the stack, and else from the process.
type stackReader struct {
	base      uint64
	copied    []byte
	memory    io.ReaderAt
	goroutine Goroutine
	word      uint64
	used      uint64

	pageAddr uint64
	page     []byte // of buffer
	buffer   [pageSize]byte
}

func (r *stackReader) reset(sample *Sample, word uint64) {
	r.base, r.copied, r.memory, r.word = sample.Regs.SP, sample.Stack, sample.Memory, word
	r.used, r.pageAddr, r.page, r.goroutine = 0, math.MaxUint64, nil, sample.Goroutine
}

// Word implements cfi.Machine.
func (r *stackReader) Word(addr uint64) (uint64, bool) {
	var b []byte
	skip := addr - r.base
	if other := addr - r.goroutine.Start; other < uint64(len(r.goroutine.Stack)) {
		b = r.goroutine.Stack[other:]
	} else if skip < maxReach {
		r.used = max(r.used, skip+r.word)
		b = r.copied[min(skip, uint64(len(r.copied))):]
	}
	if uint64(len(b)) < r.word {
		b = r.fromProcess(addr)
	}
	switch {
	case uint64(len(b)) < r.word:
		return 0, false
	case r.word == 4:
		return uint64(binary.LittleEndian.Uint32(b)), true
	}
	return binary.LittleEndian.Uint64(b), true
}

func (r *stackReader) fromProcess(addr uint64) []byte {
	if r.memory == nil || addr > math.MaxInt64 {
		return nil
	}
	if start := addr &^ (pageSize - 1); start != r.pageAddr {
		n, _ := r.memory.ReadAt(r.buffer[:], int64(start)) // a short page is the error
		r.pageAddr, r.page = start, r.buffer[:max(n, 0)]
	}
	return r.page[min(addr-r.pageAddr, uint64(len(r.page))):]
}

// readProcess reads the memory of a running process. A short read is an error.
func readProcess(pid int, into []byte, addr uint64) (int, error) {
	if len(into) == 0 {
		return 0, nil
	}
	local := unix.Iovec{Base: &into[0]}
	local.SetLen(len(into))
	n, err := unix.ProcessVMReadv(pid, []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(into)}}, 0)
	switch {
	case errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS): // a container's filter
		mem, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
		if err != nil {
			return 0, err
		}
		defer mem.Close()
		return mem.ReadAt(into, int64(addr))
	case err != nil:
		return 0, err
	case n < len(into):
		return n, io.ErrUnexpectedEOF
	}
	return n, nil
}
