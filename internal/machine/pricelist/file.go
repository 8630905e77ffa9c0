package pricelist

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/userfile"
)

const (
	formatName    = "ringtoll-prices"
	formatVersion = 1
	maxFileBytes  = 16 << 20
	// maxNS is over a day. It keeps sums and ratios of loaded figures finite.
	maxNS = 1e14
)

var errDamaged = errors.New("the price list is truncated or damaged: copy it again, or make one with `ringtoll bench -o FILE`")

// Is reports whether data is meant to be a price list, sound or not.
func Is(data []byte) bool {
	data = bytes.TrimSpace(userfile.Text(data))
	if !bytes.HasPrefix(data, []byte("{")) || len(data) > maxFileBytes {
		return false
	}
	if bytes.Contains(data[:min(len(data), 64)], []byte(`"`+formatName+`"`)) {
		return true
	}
	// A tool such as jq may have reordered the fields or kept only the documented ones.
	var top struct {
		Format        string
		Host, Results json.RawMessage
	}
	return json.Unmarshal(data, &top) == nil && (top.Format == formatName || top.Format == "" && top.Host != nil && top.Results != nil)
}

// Load reads a saved price list. Its errors name the file.
func Load(path string) (*List, error) {
	data, err := userfile.File(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	l, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return l, nil
}

// Decode reads the bytes of a saved price list.
func Decode(data []byte) (*List, error) {
	if !Is(data) {
		return nil, errors.New("not a price list: make one with `ringtoll bench -o FILE`")
	}
	l := &List{Format: formatName, Version: formatVersion}
	err := json.Unmarshal(userfile.Text(data), l)
	// A newer version may have changed a field's type, so it counts before any such error.
	if l.Version > formatVersion {
		return nil, fmt.Errorf("the price list has format version %d and this ringtoll reads up to %d: upgrade ringtoll",
			l.Version, formatVersion)
	}
	if wrong := (*json.UnmarshalTypeError)(nil); errors.As(err, &wrong) {
		field := strings.ReplaceAll(wrong.Field, ".Figure", "") // embedded, so not in the file
		return nil, fmt.Errorf("the price list's field %s cannot hold this %.40s", field, wrong.Value)
	}
	if err != nil || l.Version < 1 || l.Results == nil {
		return nil, errDamaged
	}
	seen := map[string]bool{}
	for i := range l.Results {
		r := &l.Results[i]
		if r.Skipped == "" && r.NS == 0 && r.Curve == nil {
			r.Skipped = "the file gives no figure"
		}
		sound := r.Name != "" && !seen[r.Name] && r.settle()
		for j := range r.Curve {
			sound = sound && r.Curve[j].Bytes > 0 && r.Curve[j].settle()
		}
		if !sound {
			return nil, fmt.Errorf("row %d (%.40q) has no name, a repeated one or an impossible figure", i+1, r.Name)
		}
		seen[r.Name] = true
	}
	return l, nil
}

// settle makes a loaded figure's interval hold its median, and reports whether it is possible.
func (f *Figure) settle() bool {
	if f.LowNS == 0 && f.HighNS == 0 {
		f.LowNS, f.HighNS = f.NS, f.NS
	}
	if f.NS < f.LowNS || f.NS > f.HighNS { // somebody edited the median: the interval goes with it
		half := (f.HighNS - f.LowNS) / 2
		f.LowNS, f.HighNS = f.NS-math.Abs(half), f.NS+math.Abs(half)
	}
	return f.LowNS >= -maxNS && f.HighNS <= maxNS
}

// WriteJSON writes the list as it is saved.
func (l *List) WriteJSON(w io.Writer) error { return termtext.WriteJSON(w, l) }
