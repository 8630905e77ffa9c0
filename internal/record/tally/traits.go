package tally

import (
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// markTraits counts what a call shows beyond its name and its result.
func (s *Sites) markTraits(at *site, t *callType, c *Call) {
	if c.Unfinished {
		return
	}
	mark := func(trait profile.Trait, shown bool) {
		if shown {
			at.mark(trait, c.Weight)
		}
	}
	mark(profile.TraitFiltered, c.Filtered)
	mark(profile.TraitNotResumed, c.ForbidsRestart)
	if c.InterruptedBy != 0 {
		mark(profile.TraitInterruptedBy+profile.Trait(abi.SignalName(c.InterruptedBy)), true)
	}
	if trait := emptyWait(t, c); trait != "" {
		mark(trait, true)
	}
	if c.Ret > 0 && c.WaitNS >= profile.LeastAckDelayNS && c.WaitNS <= profile.MostAckDelayNS {
		mark(profile.TraitAckDelay, abi.WaitOf(t.base) != abi.WaitsNever)
	}
	if (t.Reads || t.Writes) && c.Ret > 0 {
		mark(profile.TraitSmall, c.Ret <= profile.SmallBytes && (t.Writes || filled(t, c)))
		mark(profile.TraitRepeated, c.Repeated)
		mark(profile.TraitForwarded, c.Forwarded)
		return
	}
	switch t.base {
	case "futex":
		waits := futexWaits(c)
		mark(profile.TraitWake, futexOp(c) == futexWake || futexOp(c) == futexWakeBitset || futexOp(c) == futexUnlockPI)
		mark(profile.TraitLockWait, waits && uint32(c.Args[2]) == lockedWithWaiters || futexOp(c) == futexLockPI)
		mark(profile.TraitShortWait, (waits || futexOp(c) == futexLockPI) &&
			(failedWith(c, unix.EAGAIN) || c.Ret == 0 && c.Timed && c.WaitNS <= profile.ShortWaitNS))
	case "clock_gettime", "clock_gettime64", "clock_getres":
		mark(profile.TraitVDSOClock, inVDSO(int32(c.Args[0])))
	case "poll", "ppoll":
		mark(profile.TraitWide, uint32(c.Args[1]) >= profile.WideDescriptors)
	case "select", "_newselect", "pselect6":
		mark(profile.TraitWide, uint32(c.Args[0]) >= profile.WideDescriptors)
	case "getrandom":
		mark(profile.TraitSmall, c.Ret > 0 && c.Ret <= profile.SmallRandomBytes)
	case "gettimeofday", "time":
		mark(profile.TraitVDSOClock, true)
	case "open", "openat":
		mark(profile.TraitWritable, c.Args[t.Path+1]&unix.O_ACCMODE != unix.O_RDONLY)
	case "mmap", "mmap2":
		mark(profile.TraitFileBacked, c.Args[3]&unix.MAP_ANONYMOUS == 0)
		mark(profile.TraitRemapped, c.succeeded() && s.released.holds(c.PID, uint64(c.Ret)))
	case "munmap", "madvise", "brk":
		mark(profile.TraitReleased, c.succeeded() && s.released.note(t.base, c))
	case "execve", "execveat":
		if c.succeeded() {
			delete(s.released, c.PID)
		}
	}
}

func failedWith(c *Call, errno unix.Errno) bool { return c.Ret == -int64(errno) }

// filled reports whether a read got all that it asked for, so that more may have been there.
func filled(t *callType, c *Call) bool {
	switch t.base {
	case "read", "pread64", "recv", "recvfrom":
		return uint64(c.Ret) == c.Args[2]
	}
	return false
}

// inVDSO leaves out the CPU-time and alarm clocks, which always enter the kernel.
func inVDSO(clock int32) bool {
	switch clock {
	case unix.CLOCK_REALTIME, unix.CLOCK_MONOTONIC, unix.CLOCK_MONOTONIC_RAW, unix.CLOCK_REALTIME_COARSE,
		unix.CLOCK_MONOTONIC_COARSE, unix.CLOCK_BOOTTIME, unix.CLOCK_TAI:
		return true
	}
	return false
}

// Futex operations, from linux/futex.h.
const (
	futexWait       = 0
	futexWake       = 1
	futexLockPI     = 6
	futexUnlockPI   = 7
	futexWaitBitset = 9
	futexWakeBitset = 10
	futexOpMask     = 0x7f

	lockedWithWaiters = 2
)

func futexOp(c *Call) uint64 { return c.Args[1] & futexOpMask }

func futexWaits(c *Call) bool { return futexOp(c) == futexWait || futexOp(c) == futexWaitBitset }
