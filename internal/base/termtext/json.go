package termtext

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
)

// WriteJSON writes value as indented JSON that is safe to show on a terminal.
func WriteJSON(w io.Writer, value any) error { return writeJSON(w, value, "  ") }

// WriteJSONLine is WriteJSON on one line.
func WriteJSONLine(w io.Writer, value any) error { return writeJSON(w, value, "") }

func writeJSON(w io.Writer, value any, indent string) error {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// The encoder has escaped ASCII's controls. What lies above them can only be within a string.
	safe := bytes.NewBuffer(make([]byte, 0, plain.Len()))
	for _, r := range plain.String() {
		if r < unicode.MaxASCII || !isUnsafe(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(safe, `\u%04x`, unit)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}
