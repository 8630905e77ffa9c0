package mapped

import (
	"errors"
	"io/fs"
	"os"
	"runtime/debug"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A version is one mapping of the file.
type version struct {
	file *os.File
	info fs.FileInfo
	data []byte // nil for an empty file, which cannot be mapped

	// A cut within a page raises no fault: the rest of the page reads as zeros.
	// So each read ends with a look at the last byte of the last page that was
	// not zero, or at the very last byte if they all were.
	sentinel int
	nonZero  bool

	holders atomic.Int64 // the readers, and the File; unmapped at 0
}

func mapVersion(path string) (*version, error) {
	// Without O_NONBLOCK, opening a FIFO would wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	v := &version{file: file}
	v.holders.Store(1)
	if err := v.mmap(); err != nil {
		v.release()
		return nil, &fs.PathError{Op: "map", Path: path, Err: err}
	}
	return v, nil
}

func (v *version) mmap() (err error) {
	if v.info, err = v.file.Stat(); err != nil {
		return err
	}
	if !v.info.Mode().IsRegular() {
		return errors.New("not a regular file")
	}
	if v.info.Size() == 0 {
		return nil
	}
	v.data, err = unix.Mmap(int(v.file.Fd()), 0, int(v.info.Size()), unix.PROT_READ, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return err
	}
	return v.guard(func(data []byte) error {
		v.sentinel = len(data) - 1
		lastPage := v.sentinel &^ (os.Getpagesize() - 1)
		for i := v.sentinel; i >= lastPage && !v.nonZero; i-- {
			if data[i] != 0 {
				v.sentinel, v.nonZero = i, true
			}
		}
		return nil
	})
}

func (v *version) matches(info fs.FileInfo) bool {
	return os.SameFile(v.info, info) && v.info.Size() == info.Size() && v.info.ModTime().Equal(info.ModTime())
}

func (v *version) viewAndRelease(read func([]byte) error) error {
	defer v.release()
	return v.guard(func(data []byte) error {
		err := read(data)
		if len(data) > 0 && data[v.sentinel] == 0 && v.nonZero && v.shrank() {
			return ErrTruncated
		}
		return err
	})
}

// shrank tells a truncation from a zero that was written in place.
func (v *version) shrank() bool {
	info, err := v.file.Stat()
	return err != nil || info.Size() < v.info.Size()
}

// guard calls read, and turns a fault within the mapping into ErrTruncated.
func (v *version) guard(read func([]byte) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			if !v.lostPage(p) {
				panic(p)
			}
			err = ErrTruncated
		}
	}()
	return read(v.data)
}

func (v *version) lostPage(panicked any) bool {
	fault, ok := panicked.(interface{ Addr() uintptr })
	if !ok {
		return false
	}
	offset := fault.Addr() - uintptr(unsafe.Pointer(unsafe.SliceData(v.data)))
	return offset < uintptr(len(v.data))
}

func (v *version) acquire() bool {
	for {
		n := v.holders.Load()
		if n == 0 {
			return false
		}
		if v.holders.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

func (v *version) release() {
	if v.holders.Add(-1) == 0 {
		v.unmap()
	}
}

// unmapIfUnread gives up the File's hold if it is the only one left.
func (v *version) unmapIfUnread() bool {
	if !v.holders.CompareAndSwap(1, 0) {
		return false
	}
	v.unmap()
	return true
}

func (v *version) unmap() {
	if v.data != nil {
		unix.Munmap(v.data)
	}
	v.file.Close()
}
