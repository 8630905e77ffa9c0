package outfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// errKeepInode says that a rename would change more of a file than its contents.
var errKeepInode = errors.New("the file must be written in place")

func writeRegular(path string, data []byte) error {
	pending, err := beginReplacing(path)
	if errors.Is(err, errKeepInode) {
		return overwrite(path, data)
	} else if err != nil {
		return err
	}
	if _, err = pending.Write(data); err == nil {
		err = pending.CloseAtomicallyReplace()
	}
	return errors.Join(err, pending.Cleanup())
}

// rehearse does all of writeRegular that can be undone.
func rehearse(path string) error {
	pending, err := beginReplacing(path)
	if errors.Is(err, errKeepInode) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0)
		if err != nil {
			return err
		}
		return file.Close()
	} else if err != nil {
		return err
	}
	// A full disk still has room for an empty file.
	_, err = pending.Write(make([]byte, os.Getpagesize()))
	return errors.Join(err, pending.Cleanup())
}

// beginReplacing makes the temporary file that will take the place of path.
func beginReplacing(path string) (*renameio.PendingFile, error) {
	if path == "" {
		return nil, errors.New("the file's name is empty")
	}
	var old unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BASIC_STATS, &old)
	exists := err == nil
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err // such as a link that the kernel will not follow for this user
	case old.Mode&unix.S_IFMT == unix.S_IFDIR || strings.HasSuffix(path, "/"):
		return nil, syscall.EISDIR
	case old.Nlink > 1 || old.Attributes&(unix.STATX_ATTR_MOUNT_ROOT|unix.STATX_ATTR_IMMUTABLE|unix.STATX_ATTR_APPEND) != 0:
		return nil, errKeepInode
	}
	path = followLinks(path)
	dir, _ := filepath.Split(path)
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir+"."),
		renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	switch {
	case exists && (errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS)):
		return nil, errKeepInode
	case exists && err == nil && pending.Chown(int(old.Uid), int(old.Gid)) != nil:
		return nil, errors.Join(errKeepInode, pending.Cleanup())
	}
	return pending, err
}

// followLinks returns where path leads, even if nothing is there yet. The kernel has just followed
// the same links, so they end.
func followLinks(path string) string {
	const mostLinks = 40
	for range mostLinks {
		dir, name := filepath.Split(path)
		if resolved, err := filepath.EvalSymlinks(dir + "."); err == nil {
			dir = resolved
			path = filepath.Join(dir, name)
		}
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if path = next; !filepath.IsAbs(next) {
			path = dir + "/" + next
		}
	}
	return path
}

// overwrite claims the room first, so that a full disk does not cost the old contents.
func overwrite(path string, data []byte) error {
	// With O_CREATE, the kernel protects other users' files in shared directories.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0)
	if err != nil {
		return err
	}
	err = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, int64(len(data)))
	if !errors.Is(err, unix.ENOSPC) && !errors.Is(err, unix.EDQUOT) {
		if _, err = file.Write(data); err == nil {
			err = file.Truncate(int64(len(data)))
		}
	}
	return errors.Join(err, file.Close())
}
