package v8_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

const steps = "testdata/steps.js"

func TestMain(m *testing.M) { testenv.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachInstruction visits the stack at every instruction between the two signals that a command sends itself.
func eachInstruction(t *testing.T, visit func(stacks.Trace, []profile.Frame), command ...string) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	must(t, cmd.Start())
	pid := cmd.Process.Pid
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }() // it is held at a signal
	await := func() unix.Signal {
		var status unix.WaitStatus
		_, err := unix.Wait4(pid, &status, unix.WALL, nil)
		if must(t, err); !status.Stopped() {
			t.Fatalf("node ended with %#x", status)
		}
		return status.StopSignal()
	}
	for await() != unix.SIGUSR1 {
		must(t, unix.PtraceCont(pid, 0))
	}
	resolver := stacks.New(stacks.Options{})
	defer resolver.Close()
	space, err := resolver.SpaceOf(pid)
	must(t, err)
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	must(t, err)
	defer memory.Close()
	for {
		if must(t, unix.PtraceSingleStep(pid)); await() == unix.SIGUSR1 {
			return
		}
		var regs unix.PtraceRegs
		must(t, unix.PtraceGetRegs(pid, &regs))
		words := unsafe.Slice((*uint64)(unsafe.Pointer(&regs)), unsafe.Sizeof(regs)/8)
		// As on eBPF, the stack is a copy, and the heap is not known to hold still.
		stack := make([]byte, 16<<10)
		n, _ := memory.ReadAt(stack, int64(regs.Rsp)) // it may end sooner
		trace := space.Unwind(&stacks.Sample{Regs: stacks.RegsFromWords(words), Stack: stack[:n]})
		visit(trace, resolver.Frames(trace.ID))
	}
}

func TestEveryInstructionHasATrueStack(t *testing.T) {
	testenv.HostOnly(t, "it needs node")
	script, err := filepath.Abs(steps)
	must(t, err)
	line := func(marker string) int { return testenv.Line(t, steps, marker) }
	// Each calls the next from one line. Any other line can be the innermost.
	calls := []struct {
		name              string
		first, call, last int
	}{
		{"(anonymous)", line("line:main"), line("line:main"), line("line:main")},
		{"top", line("function top"), line("line:top"), line("line:top") + 1},
		{"middle", line("function middle"), line("line:middle"), line("line:middle") + 1},
		{"leaf", line("function leaf"), 0, line("function leaf") + 2},
	}
	isTrue := func(own []profile.Frame) bool {
		for depth, f := range own {
			innermost := depth == len(own)-1
			if c := calls[min(depth, len(calls)-1)]; f.Function != c.name ||
				f.Line != c.call && f.Line != 0 && (!innermost || f.Line < c.first || f.Line > c.last) {
				return false
			}
		}
		return len(own) > 0
	}
	testenv.Node.Each(t, func(t *testing.T, node testenv.Installation) {
		tiers := [][]string{{"interpreted"}, {"baseline"}, {"turbofan", "--no-turbo-inlining"}, {"inlined"}}
		if node.Version == "24" {
			tiers = append(tiers, []string{"maglev", "--no-maglev-inlining"})
		}
		for _, tier := range tiers {
			t.Run(tier[0], func(t *testing.T) {
				t.Parallel()
				var all, unsure, lineless, inLeaf, wrong int
				eachInstruction(t, func(trace stacks.Trace, frames []profile.Frame) {
					own := slices.DeleteFunc(slices.Clone(frames), func(f profile.Frame) bool { return f.File != script })
					slices.Reverse(own)
					switch all++; {
					case trace.Guessed || trace.Truncated:
						unsure++
					case !isTrue(own):
						if wrong++; wrong < 5 {
							t.Errorf("step %d has the stack %v", all, frames[:min(len(frames), 8)])
						}
					case own[len(own)-1].Line == 0:
						lineless++
					}
					if len(own) == len(calls) {
						inLeaf++
					}
				}, slices.Concat([]string{node.Program, "--allow-natives-syntax"}, tier[1:], []string{script, tier[0]})...)
				t.Logf("of %d steps, %d are unsure, %d lack a line and %d are in leaf", all, unsure, lineless, inLeaf)
				if inLeaf == 0 || unsure > all/50 {
					t.Errorf("of %d steps, %d are unsure and %d in leaf", all, unsure, inLeaf)
				}
			})
		}
	})
}
