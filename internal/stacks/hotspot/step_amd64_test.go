package hotspot_test

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

// A stepper holds the main thread of a fixture.
type stepper struct {
	*target
	tid    int
	memory *os.File
}

func (p *target) seize() *stepper {
	runtime.LockOSThread()
	s := &stepper{target: p}
	testenv.Eventually(p, "the main thread is known", func() bool {
		s.tid = p.waits()["main"].TID
		return s.tid != 0
	})
	var err error
	s.memory, err = os.Open(fmt.Sprintf("/proc/%d/mem", p.pid))
	must(p, err)
	must(p, unix.PtraceSeize(s.tid))
	p.Cleanup(func() {
		_ = unix.PtraceDetach(s.tid) // it may have ended
		s.memory.Close()
		runtime.UnlockOSThread()
	})
	must(p, unix.PtraceInterrupt(s.tid))
	s.wait()
	return s
}

// wait passes on the signals that the JVM uses for its own ends.
func (s *stepper) wait() {
	for {
		var status unix.WaitStatus
		_, err := unix.Wait4(s.tid, &status, unix.WALL, nil)
		if must(s, err); status.StopSignal() == unix.SIGTRAP {
			return
		}
		if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SINGLESTEP, uintptr(s.tid), 0, uintptr(status.StopSignal()), 0, 0); errno != 0 {
			s.Fatal(errno)
		}
	}
}

func (s *stepper) step() {
	must(s, unix.PtraceSingleStep(s.tid))
	s.wait()
}

// sample copies the registers and the stack, as the eBPF backend does.
func (s *stepper) sample() *stacks.Sample {
	var regs unix.PtraceRegs
	must(s, unix.PtraceGetRegs(s.tid, &regs))
	stack := make([]byte, 16<<10)
	n, _ := s.memory.ReadAt(stack, int64(regs.Rsp)) // it may end sooner
	words := unsafe.Slice((*uint64)(unsafe.Pointer(&regs)), unsafe.Sizeof(regs)/8)
	return &stacks.Sample{Regs: stacks.RegsFromWords(words), Stack: stack[:n]}
}

// calleesByLine reads the comments of Calls.java.
func calleesByLine(t *testing.T) map[int]string {
	source, err := os.ReadFile("testdata/Calls.java")
	must(t, err)
	callees, marker := map[int]string{}, regexp.MustCompile(`// calls:(\S+)`)
	for i, line := range strings.Split(string(source), "\n") {
		if m := marker.FindStringSubmatch(line); m != nil {
			callees[i+1] = m[1]
		}
	}
	return callees
}

// impossibleCall returns a frame of the fixture's whose line does not call the frame before it.
func impossibleCall(frames []profile.Frame, callees map[int]string) (profile.Frame, bool) {
	for i := 1; i < len(frames); i++ {
		if frames[i-1].File == "Calls.java" && !strings.HasSuffix(frames[i-1].Function, "."+callees[frames[i].Line]) {
			return frames[i], true
		}
	}
	return profile.Frame{}, false
}

func TestEveryInstructionHasItsTrueCallers(t *testing.T) {
	const dontInline, interpret = "-XX:CompileCommand=dontinline,Calls*::*", "-XX:CompileCommand=exclude,Calls::slow"
	both := []string{"Calls.leaf", "Calls.slow"}
	modes := []struct {
		name    string
		options []string
		warmUp  string
		steps   int
		// meets holds some of the functions in which the steps must find themselves.
		meets []string
	}{
		{"interpreted", []string{"-Xint"}, "100", 4000, both},
		{"C1", []string{"-XX:TieredStopAtLevel=3", dontInline, interpret}, "100000", 3000, both},
		{"C2", []string{"-XX:-TieredCompilation", dontInline, interpret}, "100000", 2000, both},
		{"inlined", nil, "400000", 1000, nil},
		{"described", []string{"-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"}, "400000", 1000, []string{"Calls.leaf, inlined"}},
	}
	callees := calleesByLine(t)
	eachJava(t, func(t *testing.T, java testenv.Installation) {
		for _, mode := range modes {
			t.Run(mode.name, func(t *testing.T) {
				s := start(t, java, append(mode.options, "-Xbatch", "Calls", mode.warmUp)...).seize()
				steps, lost, unmet := 0, 0, slices.Clone(mode.meets)
				// A detour into the JVM's own code can take many steps.
				for ; steps < mode.steps || len(unmet) > 0 && steps < 100*mode.steps; steps++ {
					s.step()
					sample := s.sample()
					trace := s.space.Unwind(sample)
					frames := s.javaFrames(trace.ID)
					if f, wrong := impossibleCall(frames, callees); wrong {
						t.Fatalf("at %#x, %s:%d cannot be a caller in %v", sample.Regs.PC, f.File, f.Line, frames)
					}
					if trace.Truncated || len(frames) == 0 || frames[len(frames)-1].Function != "Calls.main" {
						if lost++; !trace.Truncated {
							t.Fatalf("at %#x, a stack that is called whole lacks main: %v", sample.Regs.PC, frames)
						}
						continue
					}
					if frames[0].Inlined {
						frames[0].Function += ", inlined"
					}
					unmet = slices.DeleteFunc(unmet, func(function string) bool { return function == frames[0].Function })
				}
				if t.Logf("%d of %d stacks are not whole", lost, steps); lost > steps/100 {
					t.Error("that is over 1%")
				}
				if len(unmet) > 0 {
					t.Errorf("the steps never met %v", unmet)
				}
			})
		}
	})
}
