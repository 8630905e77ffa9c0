package bench

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An event is something that perf_event_open can count.
type event struct {
	name   string
	kind   uint32
	config uint64
}

const readMisses = unix.PERF_COUNT_HW_CACHE_OP_READ<<8 | unix.PERF_COUNT_HW_CACHE_RESULT_MISS<<16

var hardwareEvents = []event{
	{"cycles", unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_CPU_CYCLES},
	{"l1d_misses", unix.PERF_TYPE_HW_CACHE, unix.PERF_COUNT_HW_CACHE_L1D | readMisses},
	{"dtlb_misses", unix.PERF_TYPE_HW_CACHE, unix.PERF_COUNT_HW_CACHE_DTLB | readMisses},
}

// counters count events of the calling thread in user space, which needs no privilege.
type counters struct{ fds map[string]int }

// openCounters opens those of the events that the CPU and the kernel offer.
func openCounters(events []event) *counters {
	c := &counters{fds: map[string]int{}}
	for _, e := range events {
		attr := unix.PerfEventAttr{
			Type: e.kind, Config: e.config, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
			// A pinned counter is never multiplexed: it counts everything or fails to read.
			Bits: unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv | unix.PerfBitPinned,
		}
		if fd, err := unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC); err == nil {
			c.fds[e.name] = fd
		}
	}
	return c
}

func (c *counters) read() map[string]uint64 {
	if len(c.fds) == 0 {
		return nil
	}
	values := make(map[string]uint64, len(c.fds))
	var buf [8]byte
	for name, fd := range c.fds {
		if n, _ := unix.Read(fd, buf[:]); n == len(buf) {
			values[name] = binary.NativeEndian.Uint64(buf[:])
		}
	}
	return values
}

func (c *counters) close() {
	for _, fd := range c.fds {
		unix.Close(fd)
	}
}
