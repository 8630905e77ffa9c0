package hot

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Crossings is how often a thread entered the kernel.
type Crossings struct {
	// Syscalls counts the function's syscalls, raw ones included, and those that
	// the runtime made on its behalf: to block, wake a goroutine or get memory.
	Syscalls int
	// Faults counts the thread's page faults, minor and major.
	Faults int
	// ByName splits Syscalls by the kernel's names, such as "write".
	ByName map[string]int
	// Runtime counts, apart from Syscalls, those that the Go scheduler made to
	// preempt the function, grow its stack or take it back after a syscall. They
	// depend on timing. Returns from signal handlers are not counted at all.
	Runtime int
}

// String gives a summary such as "3 syscalls (2 write, 1 openat), 1 fault".
func (c Crossings) String() string {
	names := slices.Sorted(maps.Keys(c.ByName))
	slices.SortStableFunc(names, func(a, b string) int { return c.ByName[b] - c.ByName[a] })
	for i, name := range names {
		names[i] = fmt.Sprint(c.ByName[name], " ", name)
	}
	s := plural(c.Syscalls, "syscall")
	if len(names) > 0 {
		s += " (" + strings.Join(names, ", ") + ")"
	}
	return s + ", " + plural(c.Faults, "fault")
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Count calls f once and returns the crossings of its thread. It is to the kernel
// what testing.AllocsPerRun is to the heap, but it does not warm f up: call f
// yourself first to measure its steady state. It needs no privileges, and may be
// called concurrently.
//
// f runs on a goroutine and a thread of its own, which is then thrown away. Other
// goroutines are not counted, even those that f starts. If f panics or calls
// runtime.Goexit, so does Count. The program's code and the top 64 KiB of the
// stack are in memory beforehand, so that they do not count as faults. Under the
// race detector, Faults includes the detector's own.
//
// Each syscall is held for some microseconds by a seccomp filter on that thread,
// so do not time f. A call that the kernel restarts after a signal counts again.
// A process that f starts inherits the filter, and must end before this one does.
//
// Count fails without calling f where seccomp user notification (Linux 5.7) is
// missing or blocked.
func Count(f func()) (Crossings, error) {
	c, err := count(f)
	if err != nil {
		return Crossings{}, fmt.Errorf("hot: count crossings: %w", err)
	}
	return c, nil
}

func count(f func()) (Crossings, error) {
	prefaultProgram()
	l, err := startListener()
	if err != nil {
		return Crossings{}, err
	}
	defer l.stop()

	m := measurement{listener: l}
	done := make(chan struct{})
	goOnSpareThread(func() {
		defer close(done)
		if m.err = l.attach(); m.err == nil {
			withWarmStack(func() { m.run(f) })
		}
	})
	<-done

	switch {
	case m.err != nil:
		return Crossings{}, m.err
	case m.panicked != nil:
		panic(m.panicked)
	case !m.returned:
		runtime.Goexit()
	}
	sites, complete := l.takeSites()
	if !complete {
		return Crossings{}, fmt.Errorf("syscalls came from more than %d places; count a shorter run", maxSites)
	}
	c := Crossings{Faults: m.faults, ByName: map[string]int{}}
	for _, s := range sites {
		if s.isScheduler() {
			c.Runtime += s.count
		} else {
			c.Syscalls += s.count
			c.ByName[s.name()] += s.count
		}
	}
	return c, nil
}

// goOnSpareThread runs f on a thread that ends with it.
func goOnSpareThread(f func()) {
	locked := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			close(locked)
			f()
			return
		}
		// The main thread never ends. Occupy it until another has been chosen.
		goOnSpareThread(f)
		runtime.UnlockOSThread()
		close(locked)
	}()
	<-locked
}

type measurement struct {
	*listener
	before, after unix.Rusage
	faults        int
	returned      bool
	panicked      any
	err           error
}

func (m *measurement) run(f func()) {
	defer func() {
		m.setCounting(false)
		m.panicked = recover()
	}()
	if !m.understandsRuntime() {
		m.err = fmt.Errorf("the runtime of %s is laid out differently; update this package: %w", runtime.Version(), errors.ErrUnsupported)
		return
	}
	warmPreemption()
	// The first round takes the faults of the measuring itself.
	if m.err = m.measure(func() {}); m.err == nil {
		m.takeSites()
		m.err = m.measure(f)
		m.returned = true
	}
}

func (m *measurement) measure(f func()) error {
	if err := unix.Getrusage(unix.RUSAGE_THREAD, &m.before); err != nil {
		return os.NewSyscallError("getrusage", err)
	}
	m.setCounting(true)
	f()
	m.setCounting(false)
	err := unix.Getrusage(unix.RUSAGE_THREAD, &m.after)
	m.faults = int(m.after.Minflt + m.after.Majflt - m.before.Minflt - m.before.Majflt)
	return os.NewSyscallError("getrusage", err)
}
