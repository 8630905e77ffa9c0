package tracer

import (
	"unsafe"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"golang.org/x/sys/unix"
)

// The calls in this file that cannot block bypass Go's scheduler: there are seven for each traced call.

const (
	traceOptions = unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACEEXIT |
		unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK
	syscallStop = unix.SIGTRAP | 0x80
	// ownTracees leaves the children of ringtoll's other threads to those who started them.
	ownTracees = unix.WALL | unix.WNOTHREAD
)

func errnoError(errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}

func request(what, tid int, addr, data uintptr) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(what), uintptr(tid), addr, data, 0, 0)
	return errnoError(errno)
}

func requestWith[T any](what, tid int, addr uintptr, data *T) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(what), uintptr(tid), addr, uintptr(unsafe.Pointer(data)), 0, 0)
	return errnoError(errno)
}

// seize can wait for the task's execve to end.
func seize(tid int) error {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(tid), 0, traceOptions, 0, 0)
	return errnoError(errno)
}

// resume fails only for a task that was killed meanwhile, whose end is reported next.
func resume(how, tid int, signal unix.Signal) { _ = request(how, tid, 0, uintptr(signal)) }

func waitBlocking(tid, options int) (int, unix.WaitStatus, error) {
	var status unix.WaitStatus
	tid, err := unix.Wait4(tid, &status, options, nil)
	return tid, status, err
}

func waitNow(tid int) (int, unix.WaitStatus, error) {
	var status unix.WaitStatus
	found, _, errno := unix.RawSyscall6(unix.SYS_WAIT4, uintptr(tid), uintptr(unsafe.Pointer(&status)), ownTracees|unix.WNOHANG, 0, 0, 0)
	return int(found), status, errnoError(errno)
}

// syscallInfo is struct ptrace_syscall_info. At an exit, number holds the result.
type syscallInfo struct {
	op     uint8
	arch   uint32
	_      [2]uint64 // pc and sp
	number uint64
	args   [6]uint64
}

func (info *syscallInfo) read(tid int) error {
	return requestWith(unix.PTRACE_GET_SYSCALL_INFO, tid, unsafe.Sizeof(*info), info)
}

// registers has room for user_regs_struct on either architecture.
type registers [34]uint64

// signalInfo returns nil for a task that was killed meanwhile.
func signalInfo(tid int) []byte {
	var info [unsafe.Sizeof(unix.Siginfo{})]byte
	if requestWith(unix.PTRACE_GETSIGINFO, tid, 0, &info) != nil {
		return nil
	}
	return info[:abi.SignalInfoBytes]
}

// readMemory stops short at the first page that cannot be read.
func readMemory(tid int, into []byte, addr uint64) (int, error) {
	local := []unix.Iovec{{Base: unsafe.SliceData(into), Len: uint64(len(into))}}
	n, err := unix.ProcessVMReadv(tid, local, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(into)}}, 0)
	return max(n, 0), err
}

// shareDescriptors says no where the kernel will not tell.
func shareDescriptors(a, b int) bool {
	const files = 2 // KCMP_FILES
	order, _, errno := unix.RawSyscall6(unix.SYS_KCMP, uintptr(a), uintptr(b), files, 0, 0, 0)
	return errno == 0 && order == 0
}

// wakeSignal is one that neither Go nor libc uses. Go's handler for it does nothing.
const wakeSignal = unix.Signal(62)

// prepareSignals makes wakeSignal interrupt the calling thread's wait4, which Go has the kernel
// restart, and spares ringtoll a SIGCHLD at each stop, which would cost more than the stop.
func prepareSignals() {
	const noChildStops, restart = 0x1, 0x10000000 // SA_NOCLDSTOP, SA_RESTART
	changeHandlerFlags(wakeSignal, 0, restart)
	changeHandlerFlags(unix.SIGCHLD, noChildStops, 0)
	var set unix.Sigset_t
	set.Val[0] = signalBit(wakeSignal)
	_ = unix.PthreadSigmask(unix.SIG_UNBLOCK, &set, nil) // it fails only for a bad pointer
}

func changeHandlerFlags(signal unix.Signal, add, remove uint64) {
	var action struct{ handler, flags, restorer, mask uint64 }
	// Neither call fails for a signal that can be handled.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), 0, uintptr(unsafe.Pointer(&action)), 8, 0, 0)
	action.flags = action.flags&^remove | add
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0)
}

func signalBit(signal unix.Signal) uint64 { return 1 << (signal - 1) }

// openSampledEvent asks for a sample once in every period of a software event, for a task on one CPU and
// for the tasks that it makes from now on.
func openSampledEvent(tid, cpu int, kind, period uint64, wakeAfterBytes int) (fd int, id uint64, err error) {
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: kind, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Sample: period, Wakeup: uint32(wakeAfterBytes),
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_ADDR | unix.PERF_SAMPLE_ID |
			unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
		Bits:             unix.PerfBitInherit | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv | unix.PerfBitWatermark,
		Sample_regs_user: sampledRegisters, Sample_stack_user: sampledStackBytes,
	}
	if fd, err = unix.PerfEventOpen(&attr, tid, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC); err != nil {
		return 0, 0, err
	}
	// This cannot fail for a perf event.
	_, _, _ = unix.RawSyscall(unix.SYS_IOCTL, uintptr(fd), unix.PERF_EVENT_IOC_ID, uintptr(unsafe.Pointer(&id)))
	return fd, id, nil
}

func ringControl(mapping []byte) *unix.PerfEventMmapPage {
	return (*unix.PerfEventMmapPage)(unsafe.Pointer(&mapping[0]))
}
