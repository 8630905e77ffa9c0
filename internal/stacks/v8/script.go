package v8

import (
	"net/url"
	"slices"
	"strings"
)

const (
	maxSource = 32 << 20 // characters
	maxLines  = 1 << 20
	anonymous = "(anonymous)"
)

// A scriptKey has the script's number, since a new script may take the address of an old one.
type scriptKey struct{ object, id ref }

// A script is one file, or one piece of evaluated text.
type script struct {
	key       scriptKey
	file      string
	firstLine int
	// breaks has the position of each line's last character, as far as the source is known.
	breaks []int32
	known  int
}

// line returns 0 if it is not known.
func (s *script) line(position int) int {
	if position < 0 || position >= s.known {
		return 0
	}
	before, _ := slices.BinarySearch(s.breaks, int32(position))
	return max(s.firstLine+before, 0)
}

func (r *runtime) scriptAt(object ref) *script {
	if r.typeOf(object) != r.types.script {
		return nil
	}
	key := scriptKey{object, r.field(object, scriptID)}
	if s := r.scripts[key]; s != nil {
		return s
	}
	failures := r.failures
	nameString := r.field(object, scriptName)
	name, ok := r.text(nameString)
	s := &script{key: key, file: fileOf(name), firstLine: r.field(object, scriptLineOffset).int() + 1}
	// V8 lists the ends of lines only once an error needs them.
	source := r.field(object, scriptSource)
	var lines lineFinder
	if length, isString := r.stringLength(source); isString && r.characters(source, min(length, maxSource), lines.scan) {
		s.breaks, s.known = lines.breaks, lines.position+1
	}
	r.lookAgain()
	if !ok || r.failures != failures || r.field(object, scriptName) != nameString || r.field(object, scriptSource) != source {
		return nil
	}
	r.scripts[key] = s
	r.bytes += entryBytes + len(s.file) + 4*cap(s.breaks)
	return s
}

// fileOf turns the URL of an ES module into its path.
func fileOf(name string) string {
	if name == "" {
		return "<eval>"
	}
	if strings.HasPrefix(name, "file://") {
		if u, err := url.Parse(name); err == nil {
			return u.Path
		}
	}
	return name
}

// A lineFinder finds where JavaScript ends lines.
type lineFinder struct {
	breaks      []int32
	position    int
	afterReturn bool
}

func (f *lineFinder) scan(units []uint16) {
	const lineSeparator, paragraphSeparator = 0x2028, 0x2029
	for _, unit := range units {
		switch {
		case unit == '\n' && f.afterReturn:
			f.breaks[len(f.breaks)-1]++
		case len(f.breaks) == maxLines:
			f.afterReturn = false
			return
		case unit == '\n', unit == '\r', unit == lineSeparator, unit == paragraphSeparator:
			f.breaks = append(f.breaks, int32(f.position))
		}
		f.afterReturn = unit == '\r'
		f.position++
	}
}
