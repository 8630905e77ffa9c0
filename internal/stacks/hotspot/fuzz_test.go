package hotspot

import (
	"encoding/binary"
	"slices"
	"testing"
	"unicode/utf8"
	"unsafe"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

// appendNumber is the JVM's side of stream.unsigned.
func appendNumber(data []byte, value, excluded uint32) []byte {
	low := firstHighByte - excluded
	for range longestNumber - 1 {
		if value < low {
			break
		}
		value -= low
		data, value = append(data, byte(firstHighByte+value%(1<<highBits))), value>>highBits
	}
	return append(data, byte(value+excluded))
}

func FuzzNumbers(f *testing.F) {
	f.Add(uint32(0), uint32(191), false)
	f.Add(uint32(192), uint32(1<<32-1), true)
	f.Fuzz(func(t *testing.T, a, b uint32, avoidsZero bool) {
		var s stream
		if avoidsZero {
			s.excluded = 1
		}
		s.rest = appendNumber(appendNumber(nil, a, s.excluded), b, s.excluded)
		if x, y := s.unsigned(), s.unsigned(); x != a || y != b || s.broken || len(s.rest) > 0 {
			t.Errorf("%d and %d came back as %d and %d", a, b, x, y)
		}
		if s.unsigned() != 0 || !s.broken {
			t.Error("a read past the end went unnoticed")
		}
	})
}

func FuzzDecoders(f *testing.F) {
	f.Add([]byte{0x48, 0x83, 0xc4, 0x20, 0x5d, 0xc3}, 3)
	f.Add([]byte{0xff, 0x01, 0x15, 0x21, 0xc5, 0x62}, 4)
	f.Fuzz(func(t *testing.T, data []byte, bci int) {
		s := stream{rest: data, excluded: uint32(bci & 1)}
		if line := s.lineOf(bci); line < 0 {
			t.Errorf("line %d", line)
		}
		if n := max(len(fieldsOfArray(data)), len(fieldsOfStream(s))); n > min(mostFields, len(data)) {
			t.Errorf("%d fields in %d bytes", n, len(data))
		}
		if e, ok := readExit(data, false); ok && (e.pcInRegister || e.sp != e.pc+wordSize) {
			t.Errorf("a return leaves %+v", e)
		}
		if head, ok := loopHead(data, 1<<40, 1<<40); ok && head > 1<<40 {
			t.Errorf("a loop begins after its instruction, at %#x", head)
		}
		if text := string(data); utf8.ValidString(text) && fromModifiedUTF8(data) != text {
			t.Errorf("%q was changed", text)
		}
		main := mainClass{name: string(data), location: string(data)}
		if main.judge(main.name, main.location).library != "" {
			t.Errorf("the main class %q is a dependency", data)
		}
		starts(main.name, main.name, main.location)
	})
}

// A noise is a process whose every page, and whose stack, repeats some bytes.
type noise struct {
	managed.Process
	managed.Walk
	data          []byte
	exact         bool
	bytes, frames int
}

func (n *noise) ReadAt(into []byte, addr int64) (int, error) {
	n.bytes += len(into)
	for at := 0; at < len(into); {
		at += copy(into[at:], n.data[(uint64(addr)+uint64(at))%uint64(len(n.data)):])
	}
	return len(into), nil
}

func (n *noise) Word(addr uint64) (uint64, bool) {
	return block(n.data).u64(addr % uint64(len(n.data))), true
}

func (n *noise) Register(number int) (uint64, bool)   { return n.Word(uint64(number) * wordSize) }
func (n *noise) PC() (uint64, bool)                   { return block(n.data).u64(0), n.exact }
func (n *noise) SP() uint64                           { return block(n.data).u64(wordSize) }
func (n *noise) FP() (uint64, bool)                   { return n.Word(2 * wordSize) }
func (n *noise) Still() bool                          { return !n.exact }
func (n *noise) Generated() bool                      { return true }
func (n *noise) CodeAt(uint64) managed.Code           { return managed.GeneratedCode }
func (n *noise) Intern(managed.Frame) managed.FrameID { return 0 }
func (n *noise) Add(managed.FrameID)                  { n.frames++ }
func (n *noise) Return(_, _, _ uint64)                {}
func (n *noise) Unsure(string)                        {}

// FuzzProcess lets the process choose its memory, its stack and the offsets in its tables.
func FuzzProcess(f *testing.F) {
	var seed []byte
	for _, word := range []uint64{0x2000, 0x2008, 0x2080, 1, 0x100000001, 0x2010, 0x41414141_0004_0000, 0x3000} {
		seed = binary.LittleEndian.AppendUint64(seed, word)
	}
	f.Add(seed, []byte{0, 8, 16, 24, 32}, uint8(0))
	f.Add(seed, []byte{8}, uint8(5))
	f.Fuzz(func(t *testing.T, data, offsets []byte, mode uint8) {
		if len(data) == 0 || len(offsets) == 0 {
			return
		}
		n := &noise{data: slices.Repeat(data, 1+pageSize/len(data)), exact: mode&1 != 0}
		j := &jvm{process: n, mem: memory{from: n}, layout: &layout{}}
		fields := unsafe.Slice(&j.version, unsafe.Sizeof(layout{})/wordSize)
		for i := range fields {
			fields[i] = uint64(offsets[i%len(offsets)])
		}
		statics := unsafe.Slice(&j.static.codeHeaps, unsafe.Sizeof(j.static)/wordSize)
		for i := range statics {
			statics[i] += pageSize
		}
		j.version = []uint64{java17, java21, java25}[mode>>1%3]
		j.code = codeCache{high: 1 << 40, heaps: []codeHeap{{pageSize, 1 << 40, pageSize, 7}}}
		j.Begin(n)
		j.End(n, j.Step(n) == managed.Lost)
		if limit := managed.MaxReads*pageSize + managed.MaxRead; n.bytes > limit {
			t.Errorf("one walk read %d bytes", n.bytes)
		}
		j.mem.reads = 0
		readTables(&j.mem, map[string]uint64{"Structs": pageSize, "StructEntryArrayStride": pageSize + 3*wordSize})
		thread := javaThread{pageSize, data}
		j.waitOf(thread, []javaThread{thread})
	})
}
