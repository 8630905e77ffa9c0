// Package outfile is the one way in which ringtoll writes a file that the user has named.
//
// A file is written whole or not at all. One that is there already keeps its owner, its mode and
// the links that lead to it.
package outfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Check reports whether path could be written now, so that a long run is not made in vain.
// It changes nothing.
func Check(path string) error {
	if isStream(path) {
		return explain(path, unix.Access(path, unix.W_OK))
	}
	return explain(path, rehearse(path))
}

// Write puts what fill writes at path. After an error, an earlier file is untouched. Once ctx has
// ended, Write gives up on a pipe that nobody reads.
func Write(ctx context.Context, path string, fill func(io.Writer) error) error {
	var data bytes.Buffer
	if err := fill(&data); err != nil {
		return err
	}
	return WriteBytes(ctx, path, data.Bytes())
}

// WriteBytes is Write for contents that are already in memory.
func WriteBytes(ctx context.Context, path string, data []byte) error {
	if isStream(path) {
		return explain(path, writeStream(ctx, path, data))
	}
	return explain(path, writeRegular(path, data))
}

// Save is Write for the result of a run, which cannot be made again. If path fails, the result
// goes to a new file elsewhere, which the error names.
func Save(ctx context.Context, path string, fill func(io.Writer) error) error {
	var data bytes.Buffer
	if err := fill(&data); err != nil {
		return err
	}
	err := WriteBytes(ctx, path, data.Bytes())
	if err == nil {
		return nil
	}
	for _, dir := range []string{os.TempDir(), "/var/tmp", ".", "/dev/shm"} {
		if refuge, ok := writeNew(dir, filepath.Ext(path), data.Bytes()); ok {
			return fmt.Errorf("cannot write %s: %w; saved as %s instead", path, errors.Unwrap(err), refuge)
		}
	}
	return err
}

func writeNew(dir, extension string, data []byte) (path string, ok bool) {
	file, err := os.CreateTemp(dir, "ringtoll-*"+extension)
	if err != nil {
		return "", false
	}
	giveToCaller(file)
	_, err = file.Write(data)
	if errors.Join(err, file.Close()) != nil {
		os.Remove(file.Name())
		return "", false
	}
	return file.Name(), true
}

// explain words a failure to write path. It names that path, and not a temporary file's.
func explain(path string, err error) error {
	if err == nil {
		return nil
	}
	if errno := syscall.Errno(0); errors.As(err, &errno) {
		return fmt.Errorf("cannot write %s: %w: choose another path", path, errno)
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
