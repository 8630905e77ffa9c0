package hot_test

import (
	"errors"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/hot"
	"github.com/ringtoll/ringtoll/internal/testenv/pkgtest"
)

func fineClock(t *testing.T) *hot.Clock {
	clock := hot.NewClock()
	t.Cleanup(clock.Stop)
	if clock.Coarse() {
		t.Skip("the kernel distrusts this machine's counter")
	}
	return clock
}

func TestClockAgreesWithTheSystem(t *testing.T) {
	const slack = int64(time.Millisecond)
	clock := fineClock(t)
	for last := time.Duration(0); last < 250*time.Millisecond; {
		before, got, after := time.Now().UnixNano(), clock.UnixNano(), time.Now().UnixNano()
		elapsed := clock.Elapsed()
		if got < before-slack || got > after+slack || elapsed < last {
			t.Fatalf("%d is not between %d and %d, or %v came after %v", got, before, after, elapsed, last)
		}
		last = elapsed
	}
}

func TestClockWithoutTheCounter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := hot.NewClock()
		defer clock.Stop()
		time.Sleep(2500 * time.Microsecond)
		if got := clock.Elapsed(); !clock.Coarse() || got != 2*time.Millisecond || time.Now().UnixNano()-clock.UnixNano() != 500_000 {
			t.Errorf("%v has passed", got)
		}
	})
}

func TestDeadlineIsNeverEarly(t *testing.T) {
	for _, length := range []time.Duration{-time.Hour, time.Microsecond, time.Millisecond, 20 * time.Millisecond} {
		at := time.Now().Add(length)
		hot.Spin(hot.NewDeadline(at, 1).Expired)
		if early := time.Until(at); early > 0 {
			t.Errorf("a Deadline of %v was %v early", length, early)
		}
	}
	if hot.NewDeadline(time.Now().AddDate(1000, 0, 0), 1).Expired() {
		t.Error("a distant Deadline has expired")
	}
}

// The runtime asks for the thread every 10 ms, and any function with a stack check gives it up.
func TestWholeLoopIsLeftAlone(t *testing.T) {
	if pkgtest.Race {
		t.Skip("the race detector adds stack checks to the loop")
	}
	fineClock(t)
	if !pkgtest.InOwnProcess(t) {
		return
	}
	runtime.GOMAXPROCS(4)
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	type order struct {
		symbol string
		price  int64
	}
	clock, orders, line := fineClock(t), hot.NewQueue[order](8), make([]byte, 0, 200)
	thread, err := hot.Pin(lastCPU(t), "")
	if err != nil || thread.BlockPreemption() != nil {
		t.Fatal(err)
	}
	var before, after unix.Rusage
	deadline := hot.NewDeadline(time.Now().Add(200*time.Millisecond), 10)
	rawUsage(&before)
	for !deadline.Expired() {
		orders.Push(order{"X", clock.UnixNano()})
		o, _ := orders.Pop()
		line = hot.AppendFixed(hot.AppendInt(line[:0], o.price), o.price, 4)
		line = hot.AppendFloat(hot.AppendUint(line, uint64(clock.Elapsed())), float64(o.price)/1e15, 6)
	}
	rawUsage(&after)
	if err := thread.Unpin(); err != nil || after.Nvcsw != before.Nvcsw || len(line) == 0 {
		t.Errorf("the thread slept %d times; %v", after.Nvcsw-before.Nvcsw, err)
	}
}

//go:nosplit
func rawUsage(usage *unix.Rusage) {
	_, _, _ = syscall.RawSyscall(unix.SYS_GETRUSAGE, unix.RUSAGE_THREAD, uintptr(unsafe.Pointer(usage)), 0)
}

func TestUnpinnedChildInheritsNothing(t *testing.T) {
	child := func() (state string, err error) {
		out, err := exec.Command("grep", "-E", "SigBlk|Cpus_allowed:", "/proc/self/status").Output()
		return strings.TrimSpace(string(out)), err
	}
	want, err := child()
	if err != nil {
		t.Fatal(err)
	}
	thread, err := hot.Pin(lastCPU(t), "")
	if err != nil || thread.BlockPreemption() != nil {
		t.Fatal(err)
	}
	var got string
	direct, directErr := child()
	err = hot.Unpinned(func() (err error) { got, err = child(); return err })
	if err := errors.Join(err, directErr, thread.Unpin()); err != nil || got != want || direct == want {
		t.Errorf("got %q, and %q directly; want %q; %v", got, direct, want, err)
	}
}
