package v8

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

// A scene is a runtime with a clock that moves only between its walks.
type scene struct {
	*fakeProcess
	runtime *runtime
	clock   time.Time
}

func newScene() *scene {
	p := &fakeProcess{}
	return &scene{p, newRuntime(p, fakeLayout()), time.Now()}
}

// walk describes a frame, a while after the last walk.
func (s *scene) walk(f fakeFrame, exact bool) string {
	w := &fakeWalk{fakeFrame: f, exact: exact}
	s.runtime.Begin(w)
	s.clock = s.clock.Add(2 * missedFor)
	s.runtime.now, s.runtime.inner = s.clock, properCallee
	s.runtime.Step(w)
	var parts []string
	for _, id := range w.added {
		parts = append(parts, fmt.Sprintf("%s %s:%d", s.frames[id].Function, s.frames[id].File, s.frames[id].Line))
	}
	if w.hint != "" {
		parts = append(parts, w.hint)
	}
	return strings.Join(parts, ", ")
}

func TestMemoryThatChanges(t *testing.T) {
	const inlined = "g /g.js:2, f /f.js:3"
	for name, c := range map[string]struct {
		change func(s *scene, f, g fakeFunction)
		// What an interpreted frame and an optimised one give, if they have not been met before and if they have.
		interpreted, optimised [2]string
	}{
		"nothing": {func(*scene, fakeFunction, fakeFunction) {}, [2]string{"f /f.js:3", "f /f.js:3"}, [2]string{inlined, inlined}},
		"the closure has been moved": {
			func(s *scene, f, _ fakeFunction) { s.set(f.closure, 0, 0x5000) },
			[2]string{"f /f.js:3", "f /f.js:3"}, [2]string{hintMoved, inlined},
		},
		"another closure has its place": {
			func(s *scene, f, g fakeFunction) { s.set(f.closure, 32, g.shared) },
			[2]string{hintMoved, "f /f.js:3"}, [2]string{hintMoved, inlined},
		},
		"the bytecode has been moved": {
			func(s *scene, f, _ fakeFunction) { s.set(f.shared, sharedData, s.function("h").bytecode) },
			[2]string{hintMoved, hintMoved}, [2]string{"g /g.js:2, f /f.js:3", inlined},
		},
		"another function has its place": {
			func(s *scene, f, _ fakeFunction) {
				h := s.function("h")
				copy(s.memory[f.shared.addr()-heapStart:], s.memory[h.shared.addr()-heapStart:][:48])
				s.set(f.shared, sharedData, f.bytecode)
			},
			[2]string{"h /h.js:3", "h /h.js:3"}, [2]string{"g /g.js:2, h /h.js:3", "g /g.js:2, h /h.js:3"},
		},
		"the process has ended": {
			func(s *scene, _, _ fakeFunction) { s.memory = nil },
			[2]string{hintGone, "f /f.js:3"}, [2]string{hintGone, inlined},
		},
	} {
		for met := range 2 {
			s := newScene()
			f, g := s.function("f"), s.function("g")
			optimised := s.optimised(f, g)
			if met == 1 {
				s.walk(f.interpreted(0), false)
				s.walk(optimised, false)
			}
			c.change(s, f, g)
			if got := s.walk(f.interpreted(5), false); got != c.interpreted[met] {
				t.Errorf("%s, met %d times: an interpreted frame gives %q, want %q", name, met, got, c.interpreted[met])
			}
			if got := s.walk(optimised, false); got != c.optimised[met] {
				t.Errorf("%s, met %d times: an optimised frame gives %q, want %q", name, met, got, c.optimised[met])
			}
		}
	}
}

func TestFeedbackLeadsToAFunctionWhoseClosureIsLost(t *testing.T) {
	s := newScene()
	f := s.function("f")
	in := f.interpreted(0)
	in.closure, in.feedback = s.function("g").closure, s.object(otherType, 0, 0, f.shared)
	if got, want := s.walk(in, false), "f /f.js:2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNothingIsKeptOfAReadDuringACollection(t *testing.T) {
	s := newScene()
	f := s.function("f")
	for name, object := range map[string]ref{
		"the positions": s.runtime.field(f.bytecode, s.runtime.bytecodePositions),
		"the source":    s.runtime.field(s.runtime.field(f.shared, s.runtime.sharedScript), scriptSource),
	} {
		s.runtime.forget()
		shape := s.runtime.field(object, 0)
		s.set(object, 0, 0x5000) // where it has been moved to
		during := s.walk(f.interpreted(0), false)
		s.set(object, 0, shape)
		if after := s.walk(f.interpreted(0), false); during != hintMoved || after != "f /f.js:2" {
			t.Errorf("got %q while %s moved, and then %q", during, name, after)
		}
	}
}

func TestAFrameOfEarlierCodeAtTheSameAddressIsNotNamed(t *testing.T) {
	s := newScene()
	in := s.optimised(s.function("f"), s.function("g"))
	if in.pc++; s.walk(in, false) != hintMoved {
		t.Error("an address that follows no call is named")
	}
}

func TestACopyDoesNotOutliveItsFunctionInALiveHeap(t *testing.T) {
	s := newScene()
	f := s.function("f")
	s.memory = append(s.memory, make([]byte, 2*blockSize)...)
	shared := s.words(0, 0, 0, 0, 0, 0)
	copy(s.memory[shared.addr()-heapStart:], s.memory[f.shared.addr()-heapStart:][:48])
	s.set(f.closure, s.runtime.closureShared, shared)
	before := s.walk(f.interpreted(0), false)
	s.released = shared.addr() &^ (blockSize - 1) // while other bytecode may lie where this did
	if after := s.walk(f.interpreted(0), false); before != "f /f.js:2" || after != hintMoved {
		t.Errorf("got %q, and then %q", before, after)
	}
}

func TestAFunctionWithoutPositionsHasNoLine(t *testing.T) {
	s := newScene()
	f := s.function("f")
	s.set(f.bytecode, s.runtime.bytecodePositions, 0)
	if got, want := s.walk(f.interpreted(0), false), "f /f.js:0"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzHeap(f *testing.F) {
	seed := newScene()
	caller := seed.function("f")
	interpreted, optimised := caller.interpreted(4), seed.optimised(caller, seed.function("g"))
	f.Add(seed.memory, uint8(turbofan), false)
	f.Add(seed.memory, uint8(maglev), true)
	f.Add(seed.memory, uint8(baseline), false)
	optimised.bytecode = caller.bytecode
	f.Fuzz(func(t *testing.T, memory []byte, tier uint8, exact bool) {
		s := newScene()
		s.memory = memory
		s.runtime.baselineKind += turbofan - uint64(tier%tiers)
		for _, in := range []fakeFrame{interpreted, optimised} {
			s.reads = 0
			if first := s.walk(in, exact); s.reads > managed.MaxReads || s.runtime.bytes > 3*maxKnownBytes {
				t.Errorf("%q took %d reads and %d bytes", first, s.reads, s.runtime.bytes)
			}
		}
		for _, frame := range s.frames {
			if frame.Function == "" || frame.Line < 0 {
				t.Errorf("got %+v", frame)
			}
		}
	})
}

func FuzzPositions(f *testing.F) {
	f.Add([]byte(encodePositions(position{0, source{3, 0}}, position{4, source{7, notInlined}})), []byte{9, 5, 7}, []byte{4, 0, 0, 4, 0, 0})
	f.Fuzz(func(t *testing.T, table, sizes, bytecode []byte) {
		all := decodePositions(table)
		for _, all := range []positions{all, decodeBaseline(sizes, bytecode, fakeLayout().bytecodeSizes, all)} {
			if !slices.IsSortedFunc(all, func(a, b position) int { return cmp.Compare(a.offset, b.offset) }) {
				t.Errorf("%v is out of order", all)
			}
			if n := len(all); n > 0 && all.at(int(all[n-1].offset)) != all[n-1].source {
				t.Errorf("the last of %v is not found", all)
			}
		}
	})
}

func FuzzSafepoints(f *testing.F) {
	f.Add(uint32(1|1<<4|1<<7), []byte{5, 1, 9, 7, 0, 0})
	f.Fuzz(func(t *testing.T, bits uint32, table []byte) {
		if format, ok := decodeSafepointFormat(bits, bits>>31 != 0); ok {
			if all := format.decode(table); len(all) > len(table)/2 || slices.ContainsFunc(all, func(s safepoint) bool { return s.exit < 0 }) {
				t.Errorf("got %v", all)
			}
		}
	})
}

// In this table, the translation at 15 repeats two steps of the one at 0, and has another inner frame.
var twoTranslations = []byte{14, 0, 4, 4, 1, 6, 2, 0, 0, 37, 1, 8, 4, 0, 0, 14, 15, 4, 4, 47, 1, 10, 0, 0, 0}

func TestATranslationRepeatsAnEarlierOne(t *testing.T) {
	if got, want := fakeLayout().translations.activations(twoTranslations, 15), []activation{{1, 3}, {0, 5}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzTranslations(f *testing.F) {
	f.Add(twoTranslations, 15)
	f.Fuzz(func(t *testing.T, table []byte, index int) {
		for _, r := range releases {
			if all := r.translations.activations(table, index); len(all) > min(maxInlining, len(table)) {
				t.Errorf("got %d frames", len(all))
			}
		}
	})
}
