package bench

import (
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// MetricSyscalls is the metric of clock/vdso that says whether the vDSO
// works: 0 when a reading stays in user space, 1 when it enters the kernel.
// It is absent when that could not be observed.
const MetricSyscalls = "syscalls"

func readNow(r *rig) {
	r.loop(func(n int) {
		var t time.Duration
		for range n {
			t = now()
		}
		sink.Store(int64(t))
	})
}

func vdsoClock(r *rig) {
	readNow(r)
	switch works, err := clockRunsWithoutKernel(); {
	case err != nil:
		r.warn("could not tell whether the vDSO enters the kernel: " + err.Error())
	case works:
		r.metric(MetricSyscalls, 0)
	default:
		r.metric(MetricSyscalls, 1)
		r.warn("the vDSO falls back to a syscall here: see ringtoll doctor")
	}
}

// clockRunsWithoutKernel forbids one thread the clock_gettime syscall and sees
// whether its clock still advances. Go ignores the error, so a clock that
// needs the kernel stands still. The thread is never given back to the
// runtime, which is why only a child may do this.
func clockRunsWithoutKernel() (bool, error) {
	const readings, enough = 20000, 10
	var advances int
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		err := filterThread(load(offsetNumber), skipUnless(unix.SYS_CLOCK_GETTIME, 1), deny, allow)
		for i, last := 0, now(); i < readings && advances < enough; i++ {
			t := now()
			if t > last {
				advances++
			}
			last = t
		}
		done <- err
		select {}
	}()
	err := <-done
	return advances >= enough, err
}

func syscallClock(r *rig) { readClock(r, unix.CLOCK_MONOTONIC) }
func cpuClock(r *rig)     { readClock(r, unix.CLOCK_THREAD_CPUTIME_ID) }

func readClock(r *rig, id uintptr) {
	var ts unix.Timespec
	r.loop(func(n int) {
		for range n {
			_, _, errno := unix.RawSyscall(unix.SYS_CLOCK_GETTIME, id, uintptr(unsafe.Pointer(&ts)), 0)
			r.errno("clock_gettime", errno)
		}
	})
}

func cycleCounter(r *rig) {
	r.loop(func(n int) { sink.Store(int64(readCycles(n))) })
}
