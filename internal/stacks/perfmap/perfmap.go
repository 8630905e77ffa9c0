// Package perfmap reads /tmp/perf-PID.map, in which Node, the JVM, Python and others list the
// code that they generate: a line of "START SIZE NAME" for each piece.
package perfmap

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	maxLine = 4096
	// maxMatches bounds the work for a map whose lines each cover every address.
	maxMatches = 1 << 24
)

// Lookup returns the name of the code at each of addrs that the map covers. Runtimes reuse
// addresses, and the last line wins. The map is streamed, so its size costs no memory.
func Lookup(r io.Reader, addrs []uint64) map[uint64]string {
	addrs = slices.Compact(slices.Sorted(slices.Values(addrs)))
	names := map[uint64]string{}
	lines := bufio.NewReaderSize(r, maxLine)
	for matches := 0; matches < maxMatches; {
		// A last line without its newline is still being written.
		b, err := lines.ReadSlice('\n')
		line := string(b)
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
		}
		if err != nil {
			return names
		}
		start, rest, ok := hexField(line)
		size, name, ok2 := hexField(rest)
		if name = strings.TrimSpace(name); !ok || !ok2 || name == "" {
			continue
		}
		for i, _ := slices.BinarySearch(addrs, start); i < len(addrs) && addrs[i]-start < size; i++ {
			names[addrs[i]] = name
			matches++
		}
	}
	return nil
}

func hexField(s string) (v uint64, rest string, ok bool) {
	field, rest, _ := strings.Cut(s, " ")
	v, err := strconv.ParseUint(strings.TrimPrefix(field, "0x"), 16, 64)
	return v, rest, err == nil
}

// A Function is what a name in a map says.
type Function struct {
	Name, File string
	Line       int  // where the function begins
	Runtime    bool // part of the language's runtime or standard library
}

var (
	v8Script  = regexp.MustCompile(`^(?:JS|LazyCompile|Function|Script|Eval|InterpretedFunction):(?:o?[~^+*]'?)?((?:[gs]et )?.*?) (\S.*?):(\d+)(?::\d+)?$`)
	v8Stub    = regexp.MustCompile(`^(Builtin|BytecodeHandler|Handler|Stub|RegExp|\w+IC):`)
	python    = regexp.MustCompile(`^py::(.*?):(.*)$`)
	pythonStd = regexp.MustCompile(`^<frozen |/lib(64)?/python3[.\d]*t?/`)
	jvmStd    = regexp.MustCompile(`^(\S+ )?L?(java|javax|jdk|sun)[./][\w./$]+[(;]|^(Interpreter|StubRoutines|I2C/C2I)`)
)

// Describe splits a name in the format of V8 or CPython, and keeps any other whole.
func Describe(name string) Function {
	if m := v8Script.FindStringSubmatch(name); m != nil {
		f := Function{Name: m[1], File: strings.TrimPrefix(m[2], "file://"), Runtime: strings.HasPrefix(m[2], "node:")}
		f.Line, _ = strconv.Atoi(m[3]) // digits; too many of them leave the largest int
		f.Name = cmp.Or(f.Name, "(anonymous)")
		return f
	}
	if m := python.FindStringSubmatch(name); m != nil {
		return Function{Name: m[1], File: m[2], Runtime: pythonStd.MatchString(m[2]) && !strings.Contains(m[2], "-packages/")}
	}
	return Function{Name: name, Runtime: v8Stub.MatchString(name) || jvmStd.MatchString(name)}
}
