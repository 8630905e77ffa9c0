package stacks

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// A fileKey tells one version of a file from every other. That of a file which could not be
// found has only an inode and a path.
type fileKey struct {
	dev, inode       uint64
	size, modifiedNS int64
	path             string
}

func keyOf(st *unix.Stat_t) fileKey {
	return fileKey{dev: st.Dev, inode: st.Ino, size: st.Size, modifiedNS: st.Mtim.Nano()}
}

// A FileFacts is what the kernel knew of a file as it was mapped. With it, a file can be found and
// told from others after its process has gone.
type FileFacts struct {
	Dev              uint64
	Size, ModifiedNS int64
	Generation       uint32
	// UID and GID are the process's.
	UID, GID int
	// Stored is where the file's bytes lie, which for an overlay is in one of its layers.
	Stored StoredFile
	// Content is the whole file, if the kernel has copied it.
	Content []byte
}

// A StoredFile is a path from the top of a file system, wherever that is mounted.
type StoredFile struct {
	Dev, Inode uint64
	Path       string
}

// A kernelKey is a fileKey in the kernel's own numbers, which stat does not always give.
type kernelKey struct {
	fileKey
	generation uint32
}

func (m *Mapping) kernelKey() kernelKey {
	return kernelKey{fileKey{dev: m.Facts.Dev, inode: m.Inode, size: m.Facts.Size, modifiedNS: m.Facts.ModifiedNS}, m.Facts.Generation}
}

// isFile reports whether a file is the one that was mapped.
func (m *Mapping) isFile(st *unix.Stat_t) bool {
	// overlayfs can put the layer's number in the high bits.
	same := m.Inode == 0 || uint32(st.Ino) == uint32(m.Inode)
	if f := m.Facts; f != nil {
		return (same || st.Ino == f.Stored.Inode) && st.Size == f.Size && st.Mtim.Nano() == f.ModifiedNS
	}
	return same
}

// A source is what is needed to open a mapped file.
type source struct {
	Mapping
	path string
	proc string
	view view
}

// open finds the file behind a mapping. Each way can lead to another file by now, since the
// process may have moved on and the path may have been reused, so the inode decides.
func (from *source) open(r *Resolver) (h handle, cause error) {
	cause = errors.New("it was deleted or replaced")
	accept := func(found handle, err error) bool {
		if err != nil {
			return false
		}
		if !from.isFile(&found.stat) {
			found.Close()
			return false
		}
		h = found
		return true
	}
	// The kernel's own links lead only to what the process has, so they need none of its rights.
	linked := func(name string) bool { return from.Inode != 0 && accept(view{}.open(from.proc+"/"+name)) }
	if linked(fmt.Sprintf("map_files/%x-%x", from.Start, from.End)) {
		return h, nil
	}
	found, err := from.view.open(from.path)
	if errors.Is(err, unix.EACCES) {
		cause = err
	}
	if accept(found, err) || linked("exe") || accept(from.openStored(r)) || accept(view{owner: from.view.owner}.open(from.path)) ||
		slices.ContainsFunc(from.descriptors(), linked) {
		return h, nil
	}
	return h, cause
}

// descriptors lists those that may refer to a file which has no path.
func (from *source) descriptors() (names []string) {
	if from.path == from.Path && !strings.HasPrefix(from.path, memfdPrefix) {
		return nil
	}
	const mostTried = 1024
	dir, err := os.Open(from.proc + "/fd")
	if err != nil {
		return nil
	}
	defer dir.Close()
	numbers, _ := dir.Readdirnames(mostTried)
	for _, number := range numbers {
		if link, _ := os.Readlink(from.proc + "/fd/" + number); strings.HasPrefix(link, from.path) {
			names = append(names, "fd/"+number)
		}
	}
	return names
}

// openStored finds a file through any mount of its file system that ringtoll has. That also shows
// where the root of a process that has gone was.
func (from *source) openStored(r *Resolver) (handle, error) {
	if from.Facts == nil {
		return handle{}, fs.ErrNotExist
	}
	stored := from.Facts.Stored
	device := fmt.Sprintf("%d:%d", unix.Major(stored.Dev), unix.Minor(stored.Dev))
	for _, mount := range r.ownMounts() {
		below, ok := strings.CutPrefix(stored.Path, strings.TrimSuffix(mount.Root, "/")+"/")
		if mount.MajorMinorVer != device || !ok {
			continue
		}
		whole := path.Join(mount.MountPoint, below)
		h, err := openRegular(unix.AT_FDCWD, whole, unix.RESOLVE_NO_SYMLINKS)
		if err != nil {
			continue
		}
		if top, ok := strings.CutSuffix(whole, from.path); ok && top != "" && from.view.root == nil {
			from.view.root = &root{path: top}
		}
		return h, nil
	}
	return handle{}, fs.ErrNotExist
}

func (r *Resolver) ownMounts() []*procfs.MountInfo {
	const fresh = 50 * time.Millisecond
	if time.Since(r.mountsRead) > fresh {
		r.mounts, _ = procfs.GetMounts() // without them, one way to a file is closed
		r.mountsRead = time.Now()
	}
	return r.mounts
}
