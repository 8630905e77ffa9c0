package doctor

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/machine/bench"
	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/machine/pin"
	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
	"github.com/ringtoll/ringtoll/uring"
)

// Observations are what no file tells. An error says why a feature cannot be used.
type Observations struct {
	Prices *pricelist.List
	// Interrupts is /proc/interrupts as it was at the start and at the end of Window.
	Interrupts [2]string
	Window     time.Duration
	// Auditing is nil where the kernel would not say.
	Auditing *bool
	// SignalStack is AT_MINSIGSTKSZ, or 0 where the kernel gives none.
	SignalStack           int
	IOUring, EBPF, Ptrace error
}

// Run examines the running host. ebpf says whether the eBPF backend can work.
func Run(ctx context.Context, subject Subject, ebpf func() error) (*Report, error) {
	tree := host.Live()
	if err := tree.CheckOnline(subject.CPUs...); err != nil {
		return nil, err
	}
	if !tree.Exists("/proc/self/status") {
		return nil, errors.New("/proc is not mounted, and the checks read it")
	}
	// Keep off the CPUs in question, whose hot thread may be running.
	hot, _, _ := hotCPUs(tree, subject)
	if allowed, err := pin.Allowed(); err == nil && len(allowed.Without(hot...)) > 0 {
		if err := pin.Process(allowed.Without(hot...)); err == nil {
			defer func() { _ = pin.Process(allowed) }()
		}
	}

	seen := Observations{Window: 250 * time.Millisecond}
	seen.Interrupts[0] = tree.Text("/proc/interrupts")
	start := time.Now()
	time.Sleep(seen.Window)
	seen.Interrupts[1], seen.Window = tree.Text("/proc/interrupts"), time.Since(start)

	options := bench.Quick("clock/vdso", "syscall/getppid", "fault/anon", "fault/huge")
	options.Samples, options.Time = 3, 2*time.Millisecond
	e := &inspection{Tree: tree, pid: subject.PID}
	if filters, _, _ := e.seccompFilters(); filters > 0 {
		options.Names = append(options.Names, "syscall/seccomp-*")
	}
	seen.Prices, _ = bench.Run(ctx, options) // without prices the checks only say less
	seen.Auditing, seen.SignalStack = auditing(), minSignalStack()
	seen.IOUring, seen.Ptrace, seen.EBPF = tryIOUring(), tryPtrace(), ebpf()

	report := Examine(tree, subject, seen)
	if subject.PID != 0 && !tree.Exists(e.proc("status")) {
		return nil, errors.New("the process ended while it was being examined")
	}
	return report, nil
}

func minSignalStack() int {
	const atMinSigStkSz = 51
	pairs, _ := unix.Auxv()
	for _, pair := range pairs {
		if pair[0] == atMinSigStkSz {
			return int(pair[1])
		}
	}
	return 0
}

func tryIOUring() error {
	ring, err := uring.New(1)
	if err != nil {
		return err
	}
	defer ring.Close()
	return ring.Degraded()
}

// tryPtrace launches this program under ptrace, and kills it where it stops: at its first instruction.
func tryPtrace() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.Command("/proc/self/exe", "help")
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		if failed := (*os.PathError)(nil); errors.As(err, &failed) {
			return failed.Err
		}
		return err
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait() // says that it was killed
	return nil
}
