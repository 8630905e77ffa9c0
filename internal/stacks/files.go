package stacks

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// A root is a process's root directory, held open so that its files can be found after it died.
type root struct {
	fd         int
	dev, inode uint64
	namespace  string
}

// holdRoot returns the root of the process with the given /proc directory, or nil.
func (r *Resolver) holdRoot(proc string) *root {
	var st unix.Stat_t
	namespace, err := os.Readlink(proc + "/ns/mnt")
	if err != nil || unix.Stat(proc+"/root", &st) != nil {
		return nil
	}
	for _, held := range r.roots {
		if held.namespace == namespace && held.dev == st.Dev && held.inode == st.Ino {
			return held
		}
	}
	if len(r.roots) == maxRoots {
		return nil
	}
	fd, err := unix.Open(proc+"/root", unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	held := &root{fd, st.Dev, st.Ino, namespace}
	r.roots = append(r.roots, held)
	return held
}

// A handle refers to a regular file without having opened it: the target chooses the paths, and
// opening a device or a FIFO has effects.
type handle struct {
	fd   int
	stat unix.Stat_t
}

// find looks a path up inside the root, or as it stands if in is nil.
func (in *root) find(path string) (h handle, err error) {
	const flags = unix.O_PATH | unix.O_CLOEXEC
	if in == nil {
		h.fd, err = unix.Open(path, flags, 0)
	} else {
		h.fd, err = unix.Openat2(in.fd, path, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_IN_ROOT})
		if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.EAGAIN) { // a filter, or a rename under way
			h.fd, err = unix.Openat(in.fd, strings.TrimLeft(path, "/"), flags, 0)
		}
	}
	if err != nil {
		return h, err
	}
	if err = unix.Fstat(h.fd, &h.stat); err == nil && h.stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = errors.New("not a regular file")
	}
	if err != nil {
		h.close()
	}
	return h, err
}

func (h handle) close() { unix.Close(h.fd) }

func (h handle) open() (*os.File, error) {
	f, err := os.Open(fmt.Sprint("/proc/self/fd/", h.fd))
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		err = pathErr.Err // the path would mean nothing to the user
	}
	return f, err
}

// mmap maps the file until the Resolver is closed. That holds it without a descriptor.
func (r *Resolver) mmap(h handle) ([]byte, error) {
	if len(r.mapped) >= maxImages {
		return nil, fmt.Errorf("%d files are held already", maxImages)
	}
	f, err := h.open()
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := unix.Mmap(int(f.Fd()), 0, int(h.stat.Size), unix.PROT_READ, unix.MAP_PRIVATE)
	if err == nil {
		r.mapped = append(r.mapped, data)
	}
	return data, err
}

func (r *Resolver) release() {
	for _, data := range r.mapped {
		unix.Munmap(data)
	}
	for _, held := range r.roots {
		unix.Close(held.fd)
	}
	for _, j := range r.jits {
		j.file.Close()
	}
}

// A fileKey tells one version of a file from every other. That of a file which could not be
// found has only an inode and a path.
type fileKey struct {
	dev, inode uint64
	size       int64
	modified   unix.Timespec
	path       string
}

func (h handle) key() fileKey {
	return fileKey{dev: h.stat.Dev, inode: h.stat.Ino, size: h.stat.Size, modified: h.stat.Mtim}
}

// findMapped finds the file behind a mapping. Each way can lead to another file by now, since
// the process may have moved on and the path may have been reused, so the inode decides.
func (s *Space) findMapped(m Mapping, path string) (handle, error) {
	cause := errors.New("it was deleted or replaced")
	var h handle
	try := func(in *root, path string) bool {
		var err error
		if h, err = in.find(path); err != nil {
			if errors.Is(err, unix.EACCES) && in != nil {
				cause = err
			}
			return false
		}
		// overlayfs can put the layer's number in the high bits.
		if m.Inode == 0 || uint32(h.stat.Ino) == uint32(m.Inode) {
			return true
		}
		h.close()
		return false
	}
	proc := s.proc()
	if m.Inode != 0 && try(nil, fmt.Sprintf("%s/map_files/%x-%x", proc, m.Start, m.End)) ||
		s.root != nil && try(s.root, path) ||
		m.Inode != 0 && try(nil, proc+"/exe") ||
		try(nil, path) {
		return h, nil
	}
	for _, held := range s.resolver.roots {
		if m.Inode != 0 && held != s.root && try(held, path) {
			s.root = held
			return h, nil
		}
	}
	return h, cause
}
