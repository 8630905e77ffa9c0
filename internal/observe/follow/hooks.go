package follow

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/base/units"
)

// A hook is an attached program. Each lives only as long as its descriptor, so nothing stays
// loaded even when ringtoll is killed.
type hook io.Closer

func (f *Follower) attach() error {
	for _, name := range slices.Sorted(maps.Keys(f.Objects.Programs)) {
		if f.config.Spec.Programs[name].AttachType != ebpf.AttachTraceRawTp {
			continue
		}
		attached, err := link.AttachTracing(link.TracingOptions{Program: f.Objects.Programs[name]})
		if err != nil {
			return explainRefusal(fmt.Errorf("attaching %s: %w", name, err))
		}
		f.hooks = append(f.hooks, attached)
	}
	return nil
}

// Freeze ends the recording at one instant: from now on no call begins or returns, and no task is
// added. The hooks stay attached until Stop, so a task that ends meanwhile is still reported.
func (f *Follower) Freeze() {
	_ = f.Objects.Variables[probeVarFrozen].Set(uint32(1)) // a write to mapped memory, which cannot fail
}

// detach closes all hooks at once, because each may wait for a grace period.
func (f *Follower) detach() {
	f.Freeze()
	var closing sync.WaitGroup
	for _, attached := range f.hooks {
		closing.Go(func() { attached.Close() })
	}
	closing.Wait()
	f.hooks = nil
}

// AttachSoftwareEvent runs a perf_event program on every occurrence of a software event, such as
// unix.PERF_COUNT_SW_PAGE_FAULTS_MIN, on each CPU that is online. Call it from Prepare.
func (f *Follower) AttachSoftwareEvent(program string, event uint64) error {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return err
	}
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: event, Sample: 1, Bits: unix.PerfBitDisabled}
	attr.Size = uint32(unsafe.Sizeof(attr))
	for cpu := range cpus {
		fd, err := unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
		if errors.Is(err, unix.ENODEV) {
			continue
		} else if err != nil {
			return fmt.Errorf("perf_event_open: %w", err)
		}
		f.hooks = append(f.hooks, perfEvent(fd))
		if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, f.Objects.Programs[program].FD()); err != nil {
			return fmt.Errorf("attaching %s: %w", program, err)
		}
		if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_ENABLE, 0); err != nil {
			return fmt.Errorf("enabling %s: %w", program, err)
		}
	}
	return nil
}

type perfEvent int

func (fd perfEvent) Close() error { return unix.Close(int(fd)) }

// Iterate runs a task iterator in the calling thread, and returns what it wrote.
func (f *Follower) Iterate(program string) ([]byte, error) {
	iterator, err := link.AttachIter(link.IterOptions{Program: f.Objects.Programs[program]})
	if err != nil {
		return nil, explainRefusal(fmt.Errorf("attaching %s: %w", program, err))
	}
	defer iterator.Close()
	output, err := iterator.Open()
	if err != nil {
		return nil, fmt.Errorf("running %s: %w", program, err)
	}
	defer output.Close()
	return io.ReadAll(output)
}

// Losses says, for each way in which it happened, that totals may be short.
func (f *Follower) Losses() []string {
	var losses []string
	if n := Value[uint64](f, probeVarLostTasks); n > 0 {
		losses = append(losses, "the kernel had no memory to follow a task "+units.Plural(n, "time"))
	}
	if n := Value[uint64](f, probeVarLostLifecycles); n > 0 {
		losses = append(losses, fmt.Sprintf("tasks came and went faster than ringtoll could read: %s lost", units.Plural(n, "record")))
	}
	// The kernel skips a program that is already running on the CPU. It cannot say for whose task.
	// Among the optional hooks is one that interrupts itself as a rule, and no total depends on that.
	for _, name := range slices.Sorted(maps.Keys(f.Objects.Programs)) {
		if slices.Contains(f.config.Optional, f.config.Spec.Programs[name].AttachTo) {
			continue
		}
		if stats, err := f.Objects.Programs[name].Stats(); err == nil && stats.RecursionMisses > 0 {
			losses = append(losses, fmt.Sprintf("the kernel skipped the hook on %s %s",
				f.config.Spec.Programs[name].AttachTo, units.Plural(stats.RecursionMisses, "time")))
		}
	}
	return losses
}

// Warnings says what weakens names and stacks, but no total. Call it where the callbacks run.
func (f *Follower) Warnings() []string {
	warnings := f.Resolver.Warnings()
	if n := Value[uint64](f, probeVarLostMappings); n > 0 {
		warnings = append(warnings, fmt.Sprintf("%s of code went unseen, so some frames lack names", units.Plural(n, "mapping")))
	}
	return warnings
}
