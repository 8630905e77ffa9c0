package hot_test

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/hot"
	"github.com/ringtoll/ringtoll/internal/testenv/pkgtest"
)

// threadState returns the calling thread's name, CPUs and blocked signals.
func threadState(t *testing.T) (state string) {
	status, err := os.ReadFile("/proc/thread-self/status")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(status)) {
		if key, value, _ := strings.Cut(line, ":"); key == "Name" || key == "SigBlk" || key == "Cpus_allowed_list" {
			state += strings.TrimSpace(value) + " "
		}
	}
	return state
}

func lastCPU(t *testing.T) int {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		t.Fatal(err)
	}
	cpu := 1023
	for !set.IsSet(cpu) {
		cpu--
	}
	return cpu
}

func TestPinAndUnpin(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before, cpu := threadState(t), lastCPU(t)
	thread, err := hot.Pin(cpu, "fifteen-letters")
	if err != nil {
		t.Fatal(err)
	}
	if err := thread.BlockPreemption(); err != nil {
		t.Fatal(err)
	}
	if got, want := threadState(t), fmt.Sprintf("fifteen-letters %016x %d ", 1<<(unix.SIGURG-1), cpu); got != want {
		t.Errorf("pinned: got %q, want %q", got, want)
	}
	stranger := make(chan error)
	go func() { stranger <- thread.Unpin() }()
	if <-stranger == nil {
		t.Error("another goroutine could unpin the thread")
	}
	if err := thread.Unpin(); err != nil || threadState(t) != before {
		t.Errorf("unpinned: got %q, %v; want %q", threadState(t), err, before)
	}
	if thread.Unpin() == nil {
		t.Error("a second Unpin succeeded")
	}

	for name, cpu := range map[string]int{"negative": -1, "absent": 1 << 20, "sixteen--letters": cpu, "a\x00b": cpu} {
		if _, err := hot.Pin(cpu, name); err == nil || threadState(t) != before {
			t.Errorf("Pin(%d, %q): error %v, state %q", cpu, name, err, threadState(t))
		}
	}
}

// The recipe of the package's description: not even the scheduler makes a call.
func TestBlockedPreemptionLeavesALoopAlone(t *testing.T) {
	if pkgtest.Race {
		t.Skip("the race detector adds stack checks to the loop")
	}
	if !pkgtest.InOwnProcess(t) {
		return
	}
	runtime.GOMAXPROCS(4)
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	cpu, w := lastCPU(t), hot.NewWriter(4096)
	switches := func() int64 {
		var usage unix.Rusage
		_, _, _ = unix.RawSyscall(unix.SYS_GETRUSAGE, unix.RUSAGE_THREAD, uintptr(unsafe.Pointer(&usage)), 0)
		return usage.Nvcsw
	}
	thread, err := hot.Pin(cpu, "")
	if err == nil {
		err = thread.BlockPreemption()
	}
	if err != nil {
		t.Fatal(err)
	}
	var done atomic.Bool
	time.AfterFunc(500*time.Millisecond, func() { done.Store(true) })
	before := switches()
	writeUntil(&done, w)
	// Preempted every 10 to 20 ms, it would sleep 25 times. It may on the way in and out.
	if slept := switches() - before; slept > 10 {
		t.Errorf("the thread slept %d times", slept)
	}
	if err := thread.Unpin(); err != nil {
		t.Error(err)
	}
}

//go:nosplit
func writeUntil(done *atomic.Bool, w *hot.Writer) {
	var record [16]byte
	for !done.Load() {
		_, _ = w.Write(record[:])
		hot.Pause()
	}
}

func TestAllocDoesNotFault(t *testing.T) {
	for _, size := range []int{1, 5000, 2<<20 + 1} {
		var m *hot.Memory
		// Only a first write can show a missing page, so each attempt has new memory.
		for attempt := 1; ; attempt++ {
			var err error
			if m, err = hot.Alloc(size); errors.Is(err, unix.ENOMEM) && os.Geteuid() != 0 {
				t.Skip(err)
			} else if err != nil {
				t.Fatal(err)
			}
			c := count(t, func() { clear(m.Bytes()) })
			if c.Syscalls == 0 && (c.Faults == 0 || pkgtest.Race) {
				break
			}
			if err := m.Free(); err != nil || attempt == 10 {
				t.Fatalf("Alloc(%d): %v; %v", size, c, err)
			}
		}
		b := m.Bytes()
		if len(b) != size || size > 2<<20 && os.Getpagesize() == 4096 && uintptr(unsafe.Pointer(&b[0]))%(2<<20) != 0 {
			t.Errorf("Alloc(%d) gave %d bytes at %p", size, len(b), b)
		}
		if err := unix.Madvise(b, unix.MADV_DONTNEED); !errors.Is(err, unix.EINVAL) {
			t.Errorf("Alloc(%d) is not locked: discarding it gave %v", size, err)
		}
		if err := m.Free(); err != nil || m.Bytes() != nil || m.Free() == nil {
			t.Errorf("Free: %v, or a second one succeeded", err)
		}
	}
	for _, size := range []int{0, -1, 1 << 62} {
		if _, err := hot.Alloc(size); err == nil {
			t.Errorf("Alloc(%d) succeeded", size)
		}
	}
}

func TestAllocNamesTheLimit(t *testing.T) {
	if !pkgtest.InOwnProcess(t) {
		return
	}
	err := unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: 4096, Max: 4096})
	if err == nil && os.Geteuid() == 0 {
		err = unix.Setuid(65534)
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, err := hot.Alloc(1 << 20); !errors.Is(err, unix.ENOMEM) || !strings.Contains(err.Error(), "ulimit -l") {
		t.Errorf("got %v", err)
	}
}

func TestSpin(t *testing.T) {
	rounds := 0
	pkgtest.NoCrossings(t, func() {
		rounds = 0
		hot.Spin(func() bool { rounds++; return rounds == 1000 })
		hot.Pause()
	})
	if rounds != 1000 {
		t.Errorf("done was called %d times", rounds)
	}
}

func TestSpinLetsTheCollectorRun(t *testing.T) {
	thread, err := hot.Pin(lastCPU(t), "")
	if err != nil {
		t.Fatal(err)
	}
	var collected atomic.Bool
	err = thread.BlockPreemption()
	go func() {
		runtime.GC()
		collected.Store(true)
	}()
	hot.Spin(collected.Load)
	if err := errors.Join(err, thread.Unpin()); err != nil {
		t.Error(err)
	}
}

func TestDeadlineReadsTheClockEveryN(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, every := range []int{-1, 0, 1, 2, 7, 100} {
			for early := range 20 {
				d := hot.NewDeadline(time.Now().Add(time.Second), every)
				for range early {
					if d.Expired() {
						t.Fatal("expired early")
					}
				}
				time.Sleep(time.Second)
				calls, n := early, max(every, 1)
				for !d.Expired() {
					calls++
				}
				if want := (early + n - 1) / n * n; calls != want || !d.Expired() {
					t.Errorf("every %d, passed after %d calls: false %d times, want %d", every, early, calls, want)
				}
			}
		}
	})
	if !new(hot.Deadline).Expired() {
		t.Error("the zero Deadline has not expired")
	}
}

func TestDeadlineMakesNoSyscallBetweenReads(t *testing.T) {
	d := hot.NewDeadline(time.Now().Add(time.Hour), 1<<30)
	d.Expired()
	pkgtest.NoCrossings(t, func() {
		for range 1000 {
			d.Expired()
		}
	})
}
