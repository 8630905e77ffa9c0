package follow

import (
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Now reads the clock that the programs use.
func Now() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // this clock always exists
	return now.Nano() - namespaceOffset()
}

// namespaceOffset is what ringtoll's time namespace adds to the kernel's own clock.
var namespaceOffset = sync.OnceValue(func() int64 {
	offsets, _ := os.ReadFile("/proc/self/timens_offsets") // absent without time namespaces
	var offset unix.Timespec
	_, _ = fmt.Sscanf(string(offsets), "monotonic %d %d", &offset.Sec, &offset.Nsec)
	return offset.Nano()
})
