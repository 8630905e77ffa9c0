package profile

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/ringtoll/ringtoll/internal/base/userfile"
)

// A saved profile is gzip-compressed JSON that starts with its format's name and version.
const (
	formatName    = "ringtoll-profile"
	formatVersion = 2
	// MaxFileBytes bounds a saved profile, compressed or not.
	MaxFileBytes = 256 << 20
)

// ErrForeign says that a file is not a profile at all.
var ErrForeign = errors.New("not a ringtoll profile: record one with `ringtoll profile -o FILE`")

var errDamaged = errors.New("the profile is truncated or damaged: copy or record it again")

var errTooDense = errors.New("the file has more entries than any profile of its size: copy or record it again")

type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// Encode writes p in the saved format.
func Encode(w io.Writer, p *Profile) error {
	saved, err := json.Marshal(pack(p))
	if err != nil {
		return err
	}
	if len(saved) > MaxFileBytes {
		return fmt.Errorf("the profile is larger than %d MiB: record fewer threads or a shorter run", MaxFileBytes>>20)
	}
	compressed, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if _, err := compressed.Write(saved); err != nil {
		return err
	}
	return compressed.Close()
}

// Load reads a saved profile. Its errors name the file.
func Load(path string) (*Profile, error) {
	data, err := userfile.File(path, MaxFileBytes)
	if err != nil {
		return nil, err
	}
	p, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// Decode reads the bytes of a saved profile, also one that somebody has decompressed.
func Decode(data []byte) (*Profile, error) {
	data, err := decompress(data)
	if err != nil {
		return nil, err
	}
	data = userfile.Text(data)
	if isTooDense(data) {
		return nil, errTooDense
	}
	var saved packed
	err = json.Unmarshal(data, &saved)
	// A newer version may have changed a field's type, so its header counts before any such error.
	switch {
	case saved.Format != formatName && !bytes.Contains(data[:min(len(data), 64)], []byte(formatName)):
		return nil, ErrForeign
	case saved.Version > formatVersion:
		return nil, fmt.Errorf("the profile has format version %d and this ringtoll reads up to %d: upgrade ringtoll",
			saved.Version, formatVersion)
	case err != nil || saved.Version < 1:
		return nil, errDamaged
	}
	return saved.unpack()
}

func decompress(data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		return data, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, errDamaged
	}
	data, err = userfile.Read(reader, MaxFileBytes)
	if err != nil && !errors.Is(err, userfile.ErrTooLarge) {
		return nil, errDamaged
	}
	return data, err
}

// isTooDense reports JSON that would take many times its size in memory. In a real profile, every
// entry of a list of objects is an object with several keys.
func isTooDense(data []byte) bool {
	const bytesPerObject, allowance = 16, 50_000
	// Numbers fill only lists that cost little. Lists of objects are told by their keys.
	var objects int
	var inObjectList []bool
	key := []byte(nil)
	for i := 0; i < len(data); i++ {
		switch c := data[i]; c {
		case '"':
			start := i + 1
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
			key = data[start:min(i, len(data))]
		case '[', '{':
			const deepest = 64
			if len(inObjectList) == deepest {
				return true
			}
			inObjectList = append(inObjectList, c == '[' && string(key) != "stacks" && string(key) != "latency" && string(key) != "values" && string(key) != "watched")
		case ']', '}':
			inObjectList = inObjectList[:max(len(inObjectList)-1, 0)]
		case ',':
			if len(inObjectList) > 0 && inObjectList[len(inObjectList)-1] {
				objects++
			}
		}
		if objects > allowance+i/bytesPerObject {
			return true
		}
	}
	return false
}
