// Package userfile reads a file that a user supplied into memory, up to a limit.
package userfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ringtoll/ringtoll/internal/base/units"
)

// ErrTooLarge is wrapped by the error for input past the limit.
var ErrTooLarge = errors.New("too large")

// File returns the contents of the file at path. Its errors name the file.
func File(path string, limit int64) ([]byte, error) {
	data, err := readFile(path, limit)
	if pathError := (*fs.PathError)(nil); errors.As(err, &pathError) {
		err = pathError.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return data, nil
}

func readFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge(limit)
	}
	return Read(file, limit)
}

// Read reads r to its end.
func Read(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge(limit)
	}
	return data, err
}

func tooLarge(limit int64) error {
	return fmt.Errorf("%w: the limit is %s", ErrTooLarge, units.Bytes(float64(limit)))
}

// Text returns data as UTF-8 without a byte order mark. Windows tools save UTF-16 with one.
func Text(data []byte) []byte {
	// The decoders replace what they cannot read, and never fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text
}
