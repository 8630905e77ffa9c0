package cpython

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"os/exec"
	"testing"
	"unicode/utf8"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// Python itself says what the lines of a large module's instructions are.
func TestLinesAreThoseOfPython(t *testing.T) {
	const script = `
import argparse, json, sys
def walk(c):
    yield {"First": c.co_firstlineno, "Table": list(c.co_linetable), "Lines": [[a, b, n or 0] for a, b, n in c.co_lines()]}
    for k in c.co_consts:
        if hasattr(k, "co_lines"):
            yield from walk(k)
json.dump({"Minor": sys.version_info[1], "Codes": list(walk(compile(open(argparse.__file__).read(), "m", "exec")))}, sys.stdout)`
	testenv.Python.Each(t, func(t *testing.T, python testenv.Installation) {
		var module struct {
			Minor uint16
			Codes []struct {
				First int
				Table []byte
				Lines [][3]int
			}
		}
		if err := json.Unmarshal([]byte(testenv.Run(t, exec.Command(python.Program, "-c", script)).Stdout), &module); err != nil || len(module.Codes) < 100 {
			t.Fatalf("got %d code objects: %v", len(module.Codes), err)
		}
		for _, c := range module.Codes {
			s := source{lines: string(c.Table), firstLine: c.First, minor: module.Minor}
			for _, span := range c.Lines {
				if first, last := s.lineAt(span[0]), s.lineAt(span[1]-2); span[1] > span[0] && (first != span[2] || last != span[2]) {
					t.Fatalf("in the code from line %d, %v is given lines %d and %d", c.First, span, first, last)
				}
			}
		}
	})
}

// memory is a process whose every address leads into the same few bytes.
type memory struct {
	data   []byte
	reads  int
	frames []managed.Frame
}

func (m *memory) PID() int { return 1 }

func (m *memory) ReadAt(into []byte, addr int64) (int, error) {
	if m.reads++; m.reads > managed.MaxReads {
		return 0, io.EOF
	}
	for i := range into {
		into[i] = m.data[(uint64(addr)+uint64(i))%uint64(len(m.data))]
	}
	return len(into), nil
}

func (m *memory) Intern(f managed.Frame) managed.FrameID {
	m.frames = append(m.frames, f)
	return managed.FrameID(len(m.frames))
}

func FuzzReaders(f *testing.F) {
	f.Add(uint8(1), []byte("\x08\x00\x00\x00\x00\x00\x00\x00"))
	f.Add(uint8(3), bytes.Repeat([]byte{0xe4}, 64))
	f.Fuzz(func(t *testing.T, version uint8, data []byte) {
		if len(data) < 8 {
			return
		}
		minor, process := 10+int(version%6), &memory{data: data}
		r := &Runtime{
			shared: &shared{codes: map[source]*code{}}, process: process, cFrame: layouts[minor].cFrame,
			facts: &Facts{CodeType: binary.LittleEndian.Uint64(data), Offsets: layouts[minor].Offsets, Minor: uint16(minor)},
		}
		r.fromProcess(0)
		r.Learn(CopiedCode{ID: r.facts.CodeType, Name: data, File: data, Lines: data})
		if r.fromCopy(data); len(r.buffer) > len(data)/copiedFrameBytes {
			t.Errorf("%d bytes gave %d frames", len(data), len(r.buffer))
		}
		for _, frame := range process.frames {
			if frame.Function == "" || frame.Line < 0 || !utf8.ValidString(frame.Function+frame.File) {
				t.Errorf("got %+v", frame)
			}
		}
	})
}
