// Package atomicfile writes a file whole or not at all.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// Check reports whether path could be written now, so that a long run is not made in vain.
// It leaves nothing behind.
func Check(path string) error {
	if isStream(path) {
		return Explain(path, unix.Access(path, unix.W_OK))
	}
	pending, err := begin(path)
	if err == nil {
		err = pending.Cleanup()
	}
	return Explain(path, err)
}

// Write replaces path with what fill writes. After an error, the earlier file is untouched.
func Write(path string, fill func(io.Writer) error) error {
	if isStream(path) {
		return Explain(path, writeStream(path, fill))
	}
	pending, err := begin(path)
	if err != nil {
		return Explain(path, err)
	}
	if err = fillBuffered(pending, fill); err == nil {
		err = pending.CloseAtomicallyReplace()
	}
	return Explain(path, errors.Join(err, pending.Cleanup()))
}

// WriteBytes is Write for contents that are already in memory.
func WriteBytes(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

func begin(path string) (*renameio.PendingFile, error) {
	if path == "" {
		return nil, errors.New("the file's name is empty")
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() || strings.HasSuffix(path, "/") {
		return nil, syscall.EISDIR
	}
	return renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
}

// isStream tells the devices, pipes and open descriptors that a rename must never replace.
func isStream(path string) bool {
	if path == "/dev/stdout" || path == "/dev/stderr" || strings.HasPrefix(path, "/dev/fd/") {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

func writeStream(path string, fill func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	return errors.Join(fillBuffered(file, fill), file.Close())
}

func fillBuffered(w io.Writer, fill func(io.Writer) error) error {
	buffered := bufio.NewWriter(w)
	if err := fill(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}

// Explain words a failure to write path. It names that path, and not a temporary file's.
func Explain(path string, err error) error {
	if err == nil {
		return nil
	}
	if errno := syscall.Errno(0); errors.As(err, &errno) {
		return fmt.Errorf("cannot write %s: %w: choose another path", path, errno)
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
