package stacks

import (
	"bytes"
	"fmt"
	"io"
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
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A stop is a thread held at the entry of a syscall.
type stop struct {
	pid    int
	space  *Space
	sample Sample // with Memory, and without Stack
}

// copied returns the sample as the eBPF collector would have it: so many bytes, and no Memory.
func (s stop) copied(size int) *Sample {
	sample := s.sample
	sample.Stack = make([]byte, size)
	n, _ := sample.Memory.ReadAt(sample.Stack, int64(sample.Regs.SP))
	sample.Stack, sample.Memory = sample.Stack[:n], nil
	return &sample
}

// trace runs a program to its end, calls visit whenever a thread enters the syscall with the
// given number (any, if that is -1), and returns the program's output.
func trace(t testing.TB, r *Resolver, number int, visit func(stop), argv ...string) string {
	t.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	check(t, err)
	defer output.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Dir = output, filepath.Dir(output.Name())
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true, Setpgid: true}
	check(t, cmd.Start())
	defer func() { _ = cmd.Process.Kill() }() // it has ended, unless the test failed
	pid := cmd.Process.Pid
	space := r.NewSpace(pid)
	for started := false; ; started = true {
		var status unix.WaitStatus
		tid, err := unix.Wait4(-pid, &status, unix.WALL, nil)
		if err == unix.EINTR {
			continue
		}
		check(t, err)
		if !started {
			check(t, unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_EXITKILL))
		}
		signal := 0
		switch {
		case !status.Stopped() && tid == pid:
			if status.ExitStatus() != 0 {
				t.Fatalf("%q ended with %#x", argv, status)
			}
			text, err := os.ReadFile(output.Name())
			check(t, err)
			return string(text)
		case !status.Stopped():
			continue
		case status.StopSignal() == unix.SIGTRAP|0x80:
			if nr, ok := entering(tid); ok && (number < 0 || nr == number) {
				visitStop(space, tid, visit)
			}
		case status.StopSignal() != unix.SIGTRAP && status.StopSignal() != unix.SIGSTOP:
			signal = int(status.StopSignal())
		}
		_ = unix.PtraceSyscall(tid, signal) // it may have been ended by another thread's exit
	}
}

func entering(tid int) (number int, ok bool) {
	var info [11]uint64
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(tid), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	return int(info[3]), errno == 0 && uint8(info[0]) == unix.PTRACE_SYSCALL_INFO_ENTRY
}

func visitStop(space *Space, tid int, visit func(stop)) {
	var words [40]uint64
	request, addr, data := unix.PTRACE_GETREGSET, 1, unsafe.Pointer(&unix.Iovec{Base: (*byte)(unsafe.Pointer(&words)), Len: 34 * 8})
	if runtime.GOARCH == "amd64" { // this request has one layout for both ABIs
		request, addr, data = 12, 0, unsafe.Pointer(&words)
	}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), uintptr(addr), uintptr(data), 0, 0)
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", tid))
	if err != nil {
		return
	}
	defer memory.Close()
	if errno == 0 && space.Refresh() == nil {
		visit(stop{space.pid, space, Sample{Regs: RegsFromWords(words[:]), InSyscall: true, Memory: memory}})
	}
}

// only unwinds the one call with the given number that a program makes, from a copy of its stack.
func only(t testing.TB, r *Resolver, number int, argv ...string) Trace {
	t.Helper()
	var traces []Trace
	trace(t, r, number, func(s stop) { traces = append(traces, s.space.Unwind(s.copied(128<<10))) }, argv...)
	if len(traces) != 1 {
		t.Fatalf("%q made %d calls, want 1", argv, len(traces))
	}
	return traces[0]
}

func newResolver(t testing.TB, options Options) *Resolver {
	r := New(options)
	t.Cleanup(r.Close)
	return r
}

func own(frames []profile.Frame) []profile.Frame {
	return slices.DeleteFunc(slices.Clone(frames), func(f profile.Frame) bool { return f.Origin != profile.OriginOwn })
}

func functions(frames []profile.Frame) (names []string) {
	for _, f := range frames {
		names = append(names, f.Function)
	}
	return names
}

func describe(frames []profile.Frame) string {
	var b bytes.Buffer
	for _, f := range frames {
		fmt.Fprintf(&b, "\n  %+v", f)
	}
	return b.String()
}

// wantOwn checks that a stack is whole, and which of its frames are the user's.
func wantOwn(t testing.TB, r *Resolver, tr Trace, want ...string) []profile.Frame {
	t.Helper()
	frames := r.Frames(tr.ID)
	if tr.Truncated || !slices.Equal(functions(own(frames)), want) {
		t.Fatalf("want a whole stack whose own frames are %q; got %+v, warnings %q%s", want, tr, r.Warnings(), describe(frames))
	}
	return own(frames)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tool runs a program from a Debian package on the host.
func tool(t testing.TB, name, debianPackage string, args ...string) {
	t.Helper()
	testenv.HostOnly(t, "it needs "+name)
	if out, err := exec.Command(testenv.Program(t, name, debianPackage), args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", name, args, err, out)
	}
}

// copyTo copies a program. No fork may inherit the descriptor, or running the copy would fail.
func copyTo(t testing.TB, from, to string) string {
	t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	source, err := os.Open(from)
	check(t, err)
	defer source.Close()
	check(t, os.MkdirAll(filepath.Dir(to), 0o755))
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	check(t, err)
	_, err = io.Copy(target, source)
	check(t, err)
	check(t, target.Close())
	return to
}
