package tally

import (
	"encoding/binary"
	"math"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// unknownTimeout stands for a deadline, which is a time of day and not a length.
const unknownTimeout = -1

// emptyWait returns the trait of a call that looked or waited for something in vain, or "".
func emptyWait(t *callType, c *Call) profile.Trait {
	timeoutNS, empty := ranOut(t, c)
	if !empty {
		return ""
	}
	// What was asked for is the better guide: a busy machine stretches every wait.
	if timeoutNS == unknownTimeout || timeoutNS == 0 && c.Blocks > 0 {
		if !c.Timed {
			return ""
		}
		timeoutNS = c.WaitNS
	}
	switch {
	case timeoutNS == 0:
		return profile.TraitFoundNothing
	case timeoutNS <= profile.ShortTimeoutNS:
		return profile.TraitShortTimeout
	}
	return ""
}

// ranOut reports whether a call came back with nothing, and how long it was told to wait.
func ranOut(t *callType, c *Call) (timeoutNS int64, empty bool) {
	switch t.base {
	case "sched_yield":
		return 0, true
	case "poll":
		return int64(int32(c.Args[2])) * 1e6, c.Ret == 0
	case "epoll_wait", "epoll_pwait":
		return int64(int32(c.Args[3])) * 1e6, c.Ret == 0
	case "select", "_newselect":
		return pointedTime(t, c, 1000), c.Ret == 0
	case "ppoll", "pselect6", "epoll_pwait2", "nanosleep":
		return pointedTime(t, c, 1), c.Ret == 0
	case "clock_nanosleep":
		if c.Args[1]&unix.TIMER_ABSTIME != 0 {
			return unknownTimeout, c.Ret == 0
		}
		return pointedTime(t, c, 1), c.Ret == 0
	case "futex":
		if futexOp(c) == futexWait {
			return pointedTime(t, c, 1), failedWith(c, unix.ETIMEDOUT)
		}
		return unknownTimeout, failedWith(c, unix.ETIMEDOUT)
	case "wait4", "waitpid":
		return 0, c.Ret == 0
	case "accept", "accept4", "recvmmsg":
		return 0, failedWith(c, unix.EAGAIN)
	}
	return 0, t.Reads && failedWith(c, unix.EAGAIN)
}

// pointedTime decodes a timespec, or a timeval if a unit of its fraction is 1,000 ns.
func pointedTime(t *callType, c *Call, unitNS uint64) int64 {
	seconds, fraction := binary.NativeEndian.Uint64(c.Pointed[:]), binary.NativeEndian.Uint32(c.Pointed[8:])
	if (c.ABI == abi.I386 || c.ABI == abi.ARM) && t.name == t.base && t.name != "epoll_pwait2" {
		seconds, fraction = uint64(binary.NativeEndian.Uint32(c.Pointed[:])), binary.NativeEndian.Uint32(c.Pointed[4:])
	}
	return int64(min(seconds, math.MaxInt32)*1e9 + uint64(fraction)*unitNS)
}
