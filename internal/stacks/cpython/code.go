package cpython

import (
	"encoding/binary"
	"regexp"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

// The bounds on what is kept of a process's code, and of its forks'.
const (
	maxCodes      = 1 << 16
	maxLinesBytes = 256 << 10
	maxKeptBytes  = 32 << 20
)

// A source is what a code object says about where it came from.
type source struct {
	name, file, lines string
	firstLine         int
	minor             uint16
}

// A code is a function's, a class body's or a module's.
type code struct {
	source
	frames map[int]managed.FrameID // by offset in the bytecode
}

// codeOf returns nil for one whose names are not strings.
func (r *Runtime) codeOf(c CopiedCode) *code {
	s := source{r.facts.text(c.Name), r.facts.text(c.File), string(c.Lines), int(c.FirstLine), r.facts.Minor}
	if s.name == "" {
		return nil
	}
	if r.codes[s] == nil {
		const bookkeeping = 200
		if r.keptBytes += bookkeeping + len(s.name) + len(s.file) + len(s.lines); r.keptBytes > maxKeptBytes {
			return nil
		}
		r.codes[s] = &code{source: s, frames: map[int]managed.FrameID{}}
	}
	return r.codes[s]
}

// shapeOf reads the start of a string object. One that is not compact has no characters there.
func (o *Offsets) shapeOf(object []byte) (start, width, length uint64) {
	const widthShift, widthMask, compact, ascii = 2, 7, 1 << 5, 1 << 6
	if len(object) <= stateOffset || object[stateOffset]&compact == 0 {
		return 0, 0, 0
	}
	start, state := uint64(o.OtherText), object[stateOffset]
	if state&ascii != 0 {
		start = uint64(o.ASCIIText)
	}
	return start, uint64(state >> widthShift & widthMask), binary.LittleEndian.Uint64(object[lengthOffset:])
}

// text decodes a string object, as far as it is there.
func (o *Offsets) text(object []byte) string {
	start, width, length := o.shapeOf(object)
	if width != 1 && width != 2 && width != 4 || start > uint64(len(object)) {
		return ""
	}
	var text []rune
	for rest := object[start:]; uint64(len(text)) < length && uint64(len(rest)) >= width; rest = rest[width:] {
		var unit [4]byte
		copy(unit[:], rest[:width])
		text = append(text, rune(binary.LittleEndian.Uint32(unit[:])))
	}
	return string(text)
}

// isShim tells the frame that CPython puts around a call of __init__.
func (c *code) isShim() bool { return c.file == "__init__" || c.file == "<shim>" }

var standardLibrary = regexp.MustCompile(`^<frozen |/lib(64)?/python3[.\d]*t?(/|\.zip/)`)

func (c *code) frameAt(process managed.Process, offset int) managed.FrameID {
	id, known := c.frames[offset]
	if known {
		return id
	}
	f := profile.Frame{Function: c.name, File: c.file, Line: c.lineAt(offset), Module: "python", Origin: profile.OriginOwn}
	// Code that is made from a string, as a dataclass's methods are, has no line to send the user to.
	generated := strings.HasPrefix(c.file, "<") && c.name != "<module>" && strings.Contains(c.name, "__create_fn__")
	if generated || standardLibrary.MatchString(c.file) && profile.PackageOf(c.file) == "" {
		f.Origin = profile.OriginRuntime
	}
	id = process.Intern(managed.Frame{Frame: f, Language: "python"})
	if len(c.frames) < maxCodes {
		c.frames[offset] = id
	}
	return id
}
