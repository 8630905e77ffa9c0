package bench

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// sigaction is the kernel's struct, the same on amd64 and arm64.
type sigaction struct {
	handler  uintptr
	flags    uint64
	restorer uintptr
	mask     uint64
}

const (
	saOnStack  = 0x08000000
	saRestorer = 0x04000000
	sigsetSize = 8

	// A standard signal, as a real-time one is queued and costs more, and one
	// that the kernel never raises.
	benchSignal = unix.SIGSTKFLT
)

func setAction(r *rig, action, old *sigaction) bool {
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(benchSignal),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(old)), sigsetSize, 0, 0)
	r.errno("rt_sigaction", errno)
	return errno == 0
}

func signalRoundTrip(r *rig) {
	action, old := sigaction{flags: saOnStack | saRestorer, mask: ^uint64(0)}, sigaction{}
	action.handler, action.restorer = signalCode()
	if !setAction(r, &action, &old) {
		return
	}
	defer setAction(r, &old, nil)

	pid, tid := uintptr(unix.Getpid()), uintptr(unix.Gettid())
	sent := signalsHandled
	r.loop(func(n int) {
		for range n {
			_, _, errno := unix.RawSyscall(unix.SYS_TGKILL, pid, tid, uintptr(benchSignal))
			r.errno("tgkill", errno)
		}
		sent += uint64(n)
	})
	if signalsHandled != sent {
		r.skip("the handler did not run once for each signal")
	}
}
