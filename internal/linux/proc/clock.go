package proc

import (
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// visitLimit is how long a visit may wait for a CPU that a real-time thread is hogging.
const visitLimit = 100 * time.Millisecond

// Clocks tells how long ago a thread last ran.
//
// Progress.LastRan is on a clock that each CPU keeps for itself, and that stands still during
// interrupts and stolen time, so that after weeks two CPUs can be minutes apart. The only way to
// read one is to run on its CPU and look at our own LastRan.
type Clocks struct {
	began time.Time
	// atBeginning is what each CPU's clock read at began.
	atBeginning map[int]time.Duration
}

// ReadClocks visits the given CPUs for some microseconds each. It leaves out those that the
// caller's affinity excludes, which keeps it off isolated ones.
func ReadClocks(cpus map[int]bool) Clocks {
	clocks := Clocks{time.Now(), map[int]time.Duration{}}
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return clocks
	}
	var mu sync.Mutex
	var visits sync.WaitGroup
	for cpu := range cpus {
		if !allowed.IsSet(cpu) {
			continue
		}
		visits.Go(func() {
			if reading, at := visit(cpu, &allowed); reading != 0 {
				mu.Lock()
				defer mu.Unlock()
				clocks.atBeginning[cpu] = reading - at.Sub(clocks.began)
			}
		})
	}
	visits.Wait()
	return clocks
}

func visit(cpu int, home *unix.CPUSet) (reading time.Duration, at time.Time) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	tid := unix.Gettid()
	// Failing to widen the mask again leaves one of our own threads pinned, which harms no result.
	goHome := func() { _ = unix.SchedSetaffinity(tid, home) }
	defer goHome()
	defer time.AfterFunc(visitLimit, goHome).Stop()

	var only unix.CPUSet
	only.Set(cpu)
	// Unlike unix.SchedSetaffinity this lets the runtime go on, and fire the timer, while we wait.
	_, _, errno := unix.Syscall(unix.SYS_SCHED_SETAFFINITY, 0, unsafe.Sizeof(only), uintptr(unsafe.Pointer(&only)))
	if errno != 0 {
		return 0, at
	}
	self := Dir(Live + "/thread-self")
	progress, _ := self.Progress()
	at = time.Now()
	var mask unix.CPUSet
	if unix.SchedGetaffinity(0, &mask) != nil || mask != only {
		return 0, at // called home before the reading
	}
	return progress.LastRan, at
}

// Since returns the time since a thread last ran on cpu, to within a scheduler tick.
func (c Clocks) Since(cpu int, lastRan time.Duration) (time.Duration, bool) {
	reading, ok := c.atBeginning[cpu]
	return max(reading+time.Since(c.began)-lastRan, 0), ok && lastRan != 0
}
