package stacks

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"golang.org/x/sys/unix"
)

// A root is a directory that processes have as theirs. It is not held open, which would keep its
// file system busy, but found again through one of them or by its path.
type root struct {
	id   rootID
	proc string // the directory in /proc of the last process that was seen to have it
	path string // in ringtoll's own view, if that is known
}

type rootID struct {
	dev, inode uint64
	namespace  string
}

func rootIDOf(dir string) (id rootID, ok bool) {
	var st unix.Stat_t
	namespace := proc.Dir(dir).Namespace("mnt")
	ok = namespace != "" && unix.Stat(dir+"/root", &st) == nil
	return rootID{st.Dev, st.Ino, namespace}, ok
}

// rootOf returns the root of the process with the given /proc directory, or nil if that has gone.
func (r *Resolver) rootOf(dir string) *root {
	id, ok := rootIDOf(dir)
	switch {
	case !ok:
		return nil
	case id == r.host.id:
		return r.host
	case r.roots[id] == nil:
		if len(r.roots) == maxRoots {
			clear(r.roots)
		}
		r.roots[id] = &root{id: id}
	}
	r.roots[id].proc = dir
	return r.roots[id]
}

const directoryFlags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC

func (in *root) open() (fd int, err error) {
	if in.proc != "" {
		if id, ok := rootIDOf(in.proc); ok && id == in.id {
			return unix.Open(in.proc+"/root", directoryFlags, 0)
		}
	}
	return unix.Openat2(unix.AT_FDCWD, in.path, &unix.OpenHow{Flags: directoryFlags, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// A view is the files as a process sees them. The zero view is ringtoll's own.
type view struct {
	root  *root
	owner *owner
}

// open opens a regular file.
func (v view) open(path string) (h handle, err error) {
	dir, how := unix.AT_FDCWD, uint64(0)
	if v.root != nil && v.root.path != "/" {
		if dir, err = v.root.open(); err != nil {
			return h, err
		}
		defer unix.Close(dir)
		how = unix.RESOLVE_IN_ROOT
	}
	if v.owner == nil {
		return openRegular(dir, path, how)
	}
	// A link into /proc would lead to ringtoll's own descriptors.
	asOwner := v.owner.act(func() { h, err = openRegular(dir, path, how|unix.RESOLVE_NO_MAGICLINKS) })
	if err == nil && !asOwner && !v.owner.mayRead(&h.stat) {
		h.Close()
		return handle{}, unix.EACCES
	}
	return h, err
}

// A handle is an open regular file.
type handle struct {
	*os.File
	stat unix.Stat_t
}

// openRegular looks before it opens: the target chooses the paths, and opening a device or a FIFO
// has effects.
func openRegular(dir int, path string, resolve uint64) (h handle, err error) {
	const flags = unix.O_PATH | unix.O_CLOEXEC
	found, err := unix.Openat2(dir, path, &unix.OpenHow{Flags: flags, Resolve: resolve})
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.EAGAIN) { // a filter, or a rename under way
		if dir != unix.AT_FDCWD {
			path = strings.TrimLeft(path, "/")
		}
		found, err = unix.Openat(dir, path, flags, 0)
	}
	if err != nil {
		return h, err
	}
	defer unix.Close(found)
	if err = unix.Fstat(found, &h.stat); err != nil {
		return h, err
	}
	if h.stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return h, errors.New("not a regular file")
	}
	// Without O_NONBLOCK, a lease on the file would hold ringtoll up.
	fd, err := unix.Open(fmt.Sprint("/proc/self/fd/", found), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err == nil {
		h.File = os.NewFile(uintptr(fd), path)
	}
	return h, err
}

// dense returns the file up to its first hole. A sparse file costs the target nothing, whatever its size.
func (h handle) dense() *io.SectionReader {
	end, err := h.Seek(0, unix.SEEK_HOLE)
	if err != nil {
		end = h.stat.Size
	}
	return io.NewSectionReader(h, 0, end)
}

// mountID returns 0 if the kernel does not say.
func mountID(dir int, path string) uint64 {
	var st unix.Statx_t
	_ = unix.Statx(dir, path, unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &st)
	return st.Mnt_id
}
