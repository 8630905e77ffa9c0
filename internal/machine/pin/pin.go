// Package pin gives a measuring thread a CPU to itself, as far as the Go runtime goes.
package pin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/machine/host"
)

// Allowed returns the CPUs that the calling thread may run on.
func Allowed() (host.CPUs, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, fmt.Errorf("read the CPU affinity: %w", err)
	}
	var cpus host.CPUs
	for cpu := range 8 * int(unsafe.Sizeof(set)) {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

func confine(tid int, cpus host.CPUs) error {
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	err := unix.SchedSetaffinity(tid, &set)
	if errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("CPU %s is offline or outside this process's cpuset", cpus)
	}
	if err != nil {
		return fmt.Errorf("move to CPU %s: %w", cpus, err)
	}
	return nil
}

// Borrow locks the goroutine to its thread and pins that to cpu, until release is called.
func Borrow(cpu int) (release func(), err error) {
	runtime.LockOSThread()
	before, err := Allowed()
	if err == nil {
		err = confine(0, host.CPUs{cpu})
	}
	if err != nil {
		runtime.UnlockOSThread()
		return nil, err
	}
	return func() {
		// A thread that cannot be restored stays locked, and so ends with its goroutine.
		if confine(0, before) == nil {
			runtime.UnlockOSThread()
		}
	}, nil
}

// Process moves every thread of the process to cpus. Later threads inherit that.
func Process(cpus host.CPUs) error {
	// A thread may be started meanwhile by one that has not moved yet.
	moved := map[int]bool{}
	for again := true; again; {
		again = false
		tasks, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return err
		}
		for _, task := range tasks {
			tid, _ := strconv.Atoi(task.Name())
			if moved[tid] {
				continue
			}
			moved[tid], again = true, true
			if err := confine(tid, cpus); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	return nil
}

// Take locks the goroutine to its thread for good and pins that to cpu. The runtime's other
// threads go to elsewhere, or stay where they are when that is empty.
func Take(cpu int, elsewhere host.CPUs) error {
	// From here on the runtime starts threads from a helper, which moves away with the rest.
	runtime.LockOSThread()
	if len(elsewhere) > 0 {
		if err := Process(elsewhere); err != nil {
			return err
		}
	}
	return confine(0, host.CPUs{cpu})
}

// Child returns a command that runs this program again with a quiet runtime: no collection,
// and no preemption signal, which would otherwise reach even a locked thread every 10 ms.
// The child dies with its parent, and Ctrl-C is left to the parent.
func Child(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", args...)
	cmd.Args[0] = os.Args[0]
	// Threads that spin or block in raw calls keep their Ps, so there must be some to spare.
	cmd.Env = append(os.Environ(), "GOGC=off", "GOMEMLIMIT=off", "GODEBUG=asyncpreemptoff=1", "GOMAXPROCS=4")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return cmd
}
