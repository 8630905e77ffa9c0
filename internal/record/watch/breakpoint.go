package watch

import (
	"encoding/binary"
	"runtime"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// Unlike a uprobe or an int3, a hardware breakpoint leaves the program's code alone, causes no page
// fault, and ends with ringtoll. But each hit costs microseconds, and x86 has only four.

// breakpointOptions say how one is opened. With a program, that runs at each hit; otherwise hits
// are only counted.
type breakpointOptions struct {
	// inherited ones also cover the threads and processes that the thread starts, until they call exec.
	inherited, disabled bool
	program             *ebpf.Program
}

func openBreakpoint(tid int, addr uint64, options breakpointOptions) (int, error) {
	const execute, removeOnExec = 4, 1 << 36
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_BREAKPOINT, Bp_type: execute, Ext1: addr, Ext2: 8,
		Bits: unix.PerfBitDisabled | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv | removeOnExec,
	}
	if runtime.GOARCH == "arm64" {
		attr.Ext2 = 4
	}
	if options.inherited {
		attr.Bits |= unix.PerfBitInherit
	}
	if options.program != nil {
		attr.Sample = 1
	}
	attr.Size = uint32(unsafe.Sizeof(attr))
	event, err := unix.PerfEventOpen(&attr, tid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return 0, err
	}
	if options.program != nil {
		err = unix.IoctlSetInt(event, unix.PERF_EVENT_IOC_SET_BPF, options.program.FD())
	}
	if err == nil && !options.disabled {
		err = unix.IoctlSetInt(event, unix.PERF_EVENT_IOC_ENABLE, 0)
	}
	if err != nil {
		unix.Close(event)
	}
	return event, err
}

func wasHit(event int) (hit, known bool) {
	var count [8]byte
	n, err := unix.Read(event, count[:])
	return binary.NativeEndian.Uint64(count[:]) > 0, err == nil && n == len(count)
}
