package bench

import (
	"bytes"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

var pageSize = os.Getpagesize()

// scratchDirs lists where a scratch file may go, best first.
func (r *rig) scratchDirs() []string {
	if r.Dir != "" {
		return []string{r.Dir}
	}
	return []string{os.TempDir(), "/var/tmp", "/dev/shm"}
}

// cachedFile returns a nameless file of the given size, all in the page cache.
func (r *rig) cachedFile(size int) int {
	return r.fileIn(r.scratchDirs(), size)
}

// diskFile is cachedFile on a file system that has a device behind it.
func (r *rig) diskFile(size int) int {
	var dirs []string
	for _, dir := range r.scratchDirs() {
		var fs unix.Statfs_t
		if unix.Statfs(dir, &fs) == nil && fs.Type != unix.TMPFS_MAGIC && fs.Type != unix.RAMFS_MAGIC {
			dirs = append(dirs, dir)
		}
	}
	if len(dirs) == 0 {
		r.skip("the scratch directory is in memory: name one on a disk with --dir")
		return -1
	}
	fd := r.fileIn(dirs, size)
	r.ok("write the scratch file out", unix.Fdatasync(fd))
	return fd
}

func (r *rig) fileIn(dirs []string, size int) int {
	var f *os.File
	var err error
	for _, dir := range dirs {
		if f, err = os.CreateTemp(dir, "ringtoll-bench-"); err == nil {
			break
		}
	}
	if !r.ok("no scratch file (name a directory with --dir)", errors.Unwrap(err)) {
		return -1
	}
	r.atEnd(func() { f.Close() })
	r.ok("unlink the scratch file", os.Remove(f.Name()))
	// One page a write: a large write would make large folios on some
	// file systems, and prices would depend on which.
	page := bytes.Repeat([]byte{1}, pageSize)
	for written := 0; written < size && r.err == nil; written += pageSize {
		_, err := f.Write(page)
		r.ok("fill the scratch file", errors.Unwrap(err))
	}
	return int(f.Fd())
}

// evict drops a clean file from the page cache.
func (r *rig) evict(fd int) {
	r.ok("evict the scratch file", unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED))
}

// mapping maps a file, or anonymous memory when fd is -1, until the row ends.
func (r *rig) mapping(fd, size, prot, flags int) []byte {
	if r.err != nil {
		return nil
	}
	mem, err := unix.Mmap(fd, 0, size, prot, flags)
	if r.ok("mmap", err) {
		r.atEnd(func() { unix.Munmap(mem) })
	}
	return mem
}

const (
	readWrite = unix.PROT_READ | unix.PROT_WRITE
	anonymous = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS
)

// smallPages maps anonymous memory that will not be given huge pages.
func (r *rig) smallPages(size int) []byte {
	mem := r.mapping(-1, size, readWrite, anonymous)
	_ = unix.Madvise(mem, unix.MADV_NOHUGEPAGE) // fails on a kernel that has none
	return mem
}

// discard makes the next touch of each page fault.
func (r *rig) discard(mem []byte) {
	r.ok("madvise", unix.Madvise(mem, unix.MADV_DONTNEED))
}
