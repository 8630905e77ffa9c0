package hotspot_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/stacks"
	"github.com/ringtoll/ringtoll/internal/stacks/hotspot"
	"github.com/ringtoll/ringtoll/internal/stacks/managed"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

// blockedSample takes one of the main thread once it reads its input, and lets it go on.
func (s *stepper) blockedSample() *stacks.Sample {
	testenv.Eventually(s, "the fixture reads its input", func() bool {
		call, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", s.tid))
		return strings.HasPrefix(string(call), "0 0x0 ")
	})
	must(s, unix.PtraceSeize(s.tid))
	must(s, unix.PtraceInterrupt(s.tid))
	s.wait()
	defer func() { must(s, unix.PtraceDetach(s.tid)) }()
	return s.sample()
}

// plugins starts the fixture that replaces its classes, without holding it.
func plugins(t *testing.T, java testenv.Installation, options ...string) *stepper {
	s := start(t, java, append(options, "Plugins")...).seize()
	must(t, unix.PtraceDetach(s.tid))
	return s
}

// plugin returns the class of that kind that a sample is said to be in, or "", and the stack's hint.
func (s *stepper) plugin(sample *stacks.Sample) (class, hint string) {
	id := s.space.Unwind(sample).ID
	for _, f := range s.javaFrames(id) {
		if name, ok := strings.CutSuffix(f.Function, ".run"); ok && strings.Contains(name, "$Plugin") {
			class = name
		}
	}
	return class, s.resolver.Hint(id)
}

func (s *stepper) runtime() managed.Runtime { return slices.Collect(s.space.Runtimes())[0] }

func TestReplacedClassesGetNoWrongName(t *testing.T) {
	const turns = 8
	modes := map[string][]string{
		"interpreted": {"-Xint"},
		"compiled":    {"-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=compileonly,*Plugin1*::run"},
	}
	eachJava(t, func(t *testing.T, java testenv.Installation) {
		for mode, options := range modes {
			t.Run(mode, func(t *testing.T) {
				s := plugins(t, java, options...)
				var old *stacks.Sample
				var oldName string
				refused := 0
				for range turns {
					name := strings.TrimPrefix(s.await("in "), "in ")
					sample := s.blockedSample()
					if old != nil {
						got, hint := s.plugin(old)
						if got != oldName && (got != "" || hint != hotspot.HintChanged) {
							t.Errorf("a late sample in %s is said to be in %q, with the hint %q", oldName, got, hint)
						}
						if got == "" {
							refused++
						}
					}
					// That of a thread that stands still cannot be late.
					still := *sample
					still.Memory = s.memory
					if got, hint := s.plugin(&still); got != name {
						t.Errorf("a thread in %s is said to be in %q, with the hint %q", name, got, hint)
					}
					old, oldName = sample, name
					_, err := io.WriteString(s.stdin, "\n")
					must(t, err)
				}
				if refused == 0 && mode == "interpreted" {
					t.Error("no class was unloaded")
				}
			})
		}
	})
}

// A filter is a process's memory with something done to each read.
type filter struct {
	io.ReaderAt
	after func(read []byte, addr int64)
}

func (f filter) ReadAt(into []byte, addr int64) (int, error) {
	defer f.after(into, addr)
	return f.ReaderAt.ReadAt(into, addr)
}

func (s *stepper) restart(after func(read []byte, addr int64)) {
	hotspot.Restart(s.runtime(), func(memory io.ReaderAt) io.ReaderAt { return filter{memory, after} })
}

func TestOneSampleUnderManyConditions(t *testing.T) {
	eachJava(t, func(t *testing.T, java testenv.Installation) {
		s := plugins(t, java, "-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=compileonly,java.io.Buffered*::*")
		name := strings.TrimPrefix(s.await("in "), "in ")
		sample := s.blockedSample()
		expect := func(condition, wantClass, wantHint string) {
			t.Helper()
			if class, hint := s.plugin(sample); class != wantClass || hint != wantHint {
				t.Errorf("%s: got %q with the hint %q, want %q with %q", condition, class, hint, wantClass, wantHint)
			}
		}

		version := int64(hotspot.VersionAddress(s.runtime()))
		s.restart(func(read []byte, addr int64) {
			if addr == version {
				read[0] = 99
			}
		})
		expect("in an unknown version", "", hotspot.HintVersion)

		// Spoilt memory must end neither in a panic nor in a walk without end.
		random := rand.New(rand.NewPCG(1, 2))
		for range 100 {
			s.restart(func(read []byte, _ int64) {
				if len(read) > 0 && random.IntN(50) == 0 {
					read[random.IntN(len(read))] = byte(random.Uint32())
				}
			})
			s.space.Unwind(sample)
			_, _ = hotspot.ReadWaits(s.runtime()) // either outcome will do
		}

		reads := 0
		s.restart(func([]byte, int64) { reads++ })
		expect("at first", name, "")
		first := reads
		const again = 100
		for range again {
			s.space.Unwind(sample)
		}
		// Only the passing of time ends a lease, and a slow machine lets more of it pass.
		if later := reads - first; later > first {
			t.Errorf("the first walk took %d reads, and %d more of that stack took %d", first, again, later)
		}

		expect("just before the end", name, "")
		must(t, s.cmd.Process.Kill())
		_ = s.cmd.Wait() // it was killed
		expect("known before the end", name, "")
		s.restart(func([]byte, int64) {})
		expect("unknown at the end", "", hotspot.HintGone)
	})
}
