package hot

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxName is the length at which the kernel cuts a thread's name.
const maxName = 15

// A Thread is a thread that Pin has given to one goroutine. Only that goroutine
// may call its methods.
type Thread struct {
	tid int // 0 once unpinned

	// What Unpin restores.
	cpus    unix.CPUSet
	name    [maxName + 1]byte
	blocked bool
}

// Pin locks the calling goroutine to its thread, confines the thread to one CPU,
// and gives it a name of up to 15 bytes, which top, perf and ringtoll show. An
// empty name leaves it as it is. Other threads may still run on that CPU.
//
// If the goroutine ends without Unpin, the thread ends with it. Do not pin the
// main goroutine with a name: the main thread's name is the process's.
//
// A child process inherits the one CPU, and a blocked preemption signal, from the
// thread that starts it. Start it through [Unpinned].
func Pin(cpu int, name string) (*Thread, error) {
	if len(name) > maxName || strings.ContainsRune(name, 0) {
		return nil, fmt.Errorf("hot: thread name %q must be at most %d bytes, none of them NUL", name, maxName)
	}
	runtime.LockOSThread()
	t := &Thread{tid: unix.Gettid()}
	err := errors.Join(os.NewSyscallError("sched_getaffinity", unix.SchedGetaffinity(0, &t.cpus)), nameCall(unix.PR_GET_NAME, &t.name))
	if err != nil {
		runtime.UnlockOSThread()
		return nil, fmt.Errorf("hot: pin: %w", err)
	}
	if err := confine(cpu, name); err != nil {
		_ = t.Unpin() // the first error is the one to act on
		return nil, fmt.Errorf("hot: pin to CPU %d: %w", cpu, err)
	}
	return t, nil
}

// Unpinned calls f on an ordinary thread and waits for it, as in
// hot.Unpinned(cmd.Start). A process that f starts has all of this one's CPUs.
func Unpinned(f func() error) error {
	result := make(chan error, 1)
	go func() {
		defer close(result) // f may end its goroutine
		result <- f()
	}()
	return <-result
}

func confine(cpu int, name string) error {
	var only unix.CPUSet
	if cpu >= 0 {
		only.Set(cpu)
	}
	if err := unix.SchedSetaffinity(0, &only); errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("it does not exist, is offline or is outside this process's cpuset: %w", err)
	} else if err != nil || name == "" {
		return os.NewSyscallError("sched_setaffinity", err)
	}
	var padded [maxName + 1]byte
	copy(padded[:], name)
	return nameCall(unix.PR_SET_NAME, &padded)
}

func nameCall(option uintptr, name *[maxName + 1]byte) error {
	if _, _, errno := unix.RawSyscall(unix.SYS_PRCTL, option, uintptr(unsafe.Pointer(name)), 0); errno != 0 {
		return os.NewSyscallError("prctl", errno)
	}
	return nil
}

// BlockPreemption keeps the runtime's preemption signal from the thread until
// Unpin. The runtime can then stop the goroutine only on entry to a function:
// see the package's description for what that asks of the rest of the program.
func (t *Thread) BlockPreemption() error {
	if err := t.checkCaller(); err != nil {
		return err
	}
	t.blocked = true
	return maskPreemption(unix.SIG_BLOCK)
}

func maskPreemption(how int) error {
	var set unix.Sigset_t
	set.Val[0] = 1 << (unix.SIGURG - 1)
	return os.NewSyscallError("rt_sigprocmask", unix.PthreadSigmask(how, &set, nil))
}

// Unpin gives the thread back to the runtime as Pin found it. If that fails, the
// goroutine stays locked to it.
func (t *Thread) Unpin() error {
	if err := t.checkCaller(); err != nil {
		return err
	}
	err := errors.Join(os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinity(0, &t.cpus)), nameCall(unix.PR_SET_NAME, &t.name))
	if t.blocked {
		err = errors.Join(err, maskPreemption(unix.SIG_UNBLOCK))
	}
	if err != nil {
		return fmt.Errorf("hot: unpin: %w", err)
	}
	t.tid = 0
	runtime.UnlockOSThread()
	return nil
}

func (t *Thread) checkCaller() error {
	if t.tid != unix.Gettid() {
		return errors.New("hot: the calling goroutine is not pinned to this thread")
	}
	return nil
}
