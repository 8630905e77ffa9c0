// Package userfile reads a file that a user supplied into memory, up to a limit.
package userfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf16"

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
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		order = binary.BigEndian
	default:
		return bytes.TrimPrefix(data, []byte("\ufeff"))
	}
	words := make([]uint16, len(data)/2-1)
	for i := range words {
		words[i] = order.Uint16(data[2+2*i:])
	}
	return []byte(string(utf16.Decode(words)))
}
