package noise

import (
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/machine/pin"
)

// ChildCommand is the first argument of the child that Run starts.
const ChildCommand = "noise-child"

var errNotForUsers = errors.New(ChildCommand + " is run by `ringtoll noise` alone")

// nanotime reads CLOCK_MONOTONIC, as the kernel's events do. Unlike time.Since, it has no
// preemption point.
//
//go:linkname nanotime runtime.nanotime
func nanotime() int64

// Child is the spinner's main function. Its arguments are the CPU and a name for the thread.
func Child(args []string, _ io.Writer) error {
	if len(args) != 2 {
		return errNotForUsers
	}
	cpu, err := strconv.Atoi(args[0])
	if err != nil {
		return errNotForUsers
	}
	const firstExtraFile = 3
	log, unmap, err := mapLog(os.NewFile(firstExtraFile, "shared memory"))
	if err != nil {
		return err
	}
	defer unmap()
	// Named first, so that the switch which brings the thread to its CPU already bears the name.
	runtime.LockOSThread()
	if err := os.WriteFile("/proc/thread-self/comm", []byte(args[1]), 0); err != nil {
		return err
	}
	// The parent has left the CPU, so this process's other threads are elsewhere already.
	if err := pin.Take(cpu, nil); err != nil {
		return err
	}
	clear(log.gaps[:]) // the first write to a page may fault
	// Where the limit allows, this keeps reclaim from taking the loop's pages.
	_ = unix.Mlockall(unix.MCL_CURRENT | unix.MCL_ONFAULT)
	log.loopNS = readingNS()
	log.thresholdNS = max(log.thresholdNS, 8*log.loopNS)
	log.spin()
	return nil
}

// readingNS returns what one reading of the clock takes.
func readingNS() int64 {
	const readings = 16
	var batches [63]int64
	for i := range batches {
		start := nanotime()
		for range readings {
			batches[i] = (nanotime() - start) / readings
		}
	}
	slices.Sort(batches[:])
	return batches[len(batches)/2]
}

// spin calls nothing that checks the stack, which is where the runtime would take the thread
// away every 10 ms. The kernel's counts around the loop show that nothing did.
//
//go:nosplit
//go:norace
func (l *gapLog) spin() {
	var before, after unix.Rusage
	threshold := l.thresholdNS
	written := uint64(0)
	unix.RawSyscallNoError(unix.SYS_GETRUSAGE, unix.RUSAGE_THREAD, uintptr(unsafe.Pointer(&before)), 0)
	start := nanotime()
	l.start.Store(start)
	l.reached.Store(start)
	for last := start; last-start < l.durationNS && !l.stop.Load(); {
		now := nanotime()
		switch {
		case now-last < threshold:
		case written-l.read.Load() < logGaps:
			l.gaps[written%logGaps] = gap{last, now}
			written++
			l.written.Store(written)
		default:
			l.overflowed++
			l.overflowNS += now - last
		}
		l.reached.Store(now)
		last = now
	}
	unix.RawSyscallNoError(unix.SYS_GETRUSAGE, unix.RUSAGE_THREAD, uintptr(unsafe.Pointer(&after)), 0)
	l.faults = after.Minflt + after.Majflt - before.Minflt - before.Majflt
	l.sleeps, l.ousted = after.Nvcsw-before.Nvcsw, after.Nivcsw-before.Nivcsw
}
