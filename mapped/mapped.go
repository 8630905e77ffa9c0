// Package mapped gives a read-only view of a file, with no syscall on a read.
//
// It is a memory map without the usual traps. A [File] follows its path when the
// file is replaced, a reader keeps the version that it began with, and a file
// that shrinks gives [ErrTruncated] where a plain map would raise SIGBUS.
//
// Update the file by writing a new one and renaming it over the old. A write in
// place shows through at once, so a reader can see it half done.
package mapped

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
)

// ErrTruncated means that the file shrank, or could not be read from its device,
// while it was mapped. Reads work again once the File has been refreshed.
var ErrTruncated = errors.New("mapped: file was truncated")

// A File is the current contents of a path. It is safe for concurrent use.
type File struct {
	path    string
	current atomic.Pointer[version] // nil once closed
	unwatch func()
	changes atomic.Uint64

	mu      sync.Mutex
	retired []*version    // replaced, but perhaps still being read
	changed chan struct{} // closed and replaced at each change
}

// Open maps the regular file at path, reading it into memory, and starts a
// goroutine that follows the path until Close. That sees a rename at once, and
// any other change, such as that of a symbolic link on the way, within a second.
// While the path is missing or unreadable, the last version stays.
func Open(path string) (*File, error) {
	if path != "" && path[0] != '/' {
		// Not filepath.Abs, whose cleaning changes what "link/.." means.
		dir, err := os.Getwd()
		if err != nil {
			return nil, fmt.Errorf("mapped: %w", err)
		}
		path = dir + "/" + path
	}
	v, err := mapVersion(path)
	if err != nil {
		return nil, fmt.Errorf("mapped: %w", err)
	}
	f := &File{path: path, changed: make(chan struct{})}
	f.current.Store(v)
	f.unwatch = watch(path, func() { _ = f.Refresh() })
	return f, nil
}

// View calls read with the file's contents and returns its error. The bytes stay
// the same version throughout. They must not be changed, kept after read returns,
// or used by another goroutine.
//
// If the file is truncated, View returns ErrTruncated, and read may have been cut
// off as by a panic: discard what it has worked out.
func (f *File) View(read func(data []byte) error) error {
	for {
		v := f.current.Load()
		if v == nil {
			return fmt.Errorf("mapped: %w", fs.ErrClosed)
		}
		if v.acquire() {
			return v.viewAndRelease(read)
		}
	}
}

// ReadAt implements io.ReaderAt. Two calls may see different versions.
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, fmt.Errorf("mapped: offset %d is negative", offset)
	}
	err = f.View(func(data []byte) error {
		n = copy(p, data[min(offset, int64(len(data))):])
		return nil
	})
	if err != nil {
		return 0, err
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Refresh looks at the path now, so that later reads see what is there. If that
// cannot be mapped, Refresh says why and the last version stays.
func (f *File) Refresh() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	old := f.current.Load()
	if old == nil {
		return fmt.Errorf("mapped: %w", fs.ErrClosed)
	}
	// The unmapping is done here so that no reader has to make the syscall.
	defer func() { f.retired = slices.DeleteFunc(f.retired, (*version).unmapIfUnread) }()
	if info, err := os.Stat(f.path); err == nil && old.matches(info) {
		return nil
	}
	v, err := mapVersion(f.path)
	if err != nil {
		return fmt.Errorf("mapped: %w", err)
	}
	f.current.Store(v)
	f.retired = append(f.retired, old)
	f.changes.Add(1)
	close(f.changed)
	f.changed = make(chan struct{})
	return nil
}

// Changed returns a channel that is closed once a newer version can be read, or
// the File is closed. Take it before reading, and no change is missed:
//
//	for {
//		changed := f.Changed()
//		if err := f.View(load); errors.Is(err, fs.ErrClosed) {
//			return
//		}
//		<-changed
//	}
func (f *File) Changed() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.changed
}

// Changes returns the number of versions since the first. It is one load from
// memory, for a loop that must not wait on a channel.
//
//go:nosplit
func (f *File) Changes() uint64 { return f.changes.Load() }

// Close stops following the path, and makes later reads fail with fs.ErrClosed.
// A read that is under way finishes undisturbed, and then unmaps its version.
func (f *File) Close() error {
	f.mu.Lock()
	last, retired := f.current.Swap(nil), f.retired
	f.retired = nil
	if last != nil {
		close(f.changed)
	}
	f.mu.Unlock()
	if last == nil {
		return fmt.Errorf("mapped: %w", fs.ErrClosed)
	}
	f.unwatch()
	for _, v := range append(retired, last) {
		v.release()
	}
	return nil
}
