package hot_test

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/hot"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/testenv"
	"github.com/ringtoll/ringtoll/internal/testenv/pkgtest"
)

func count(t rapid.TB, f func()) hot.Crossings {
	t.Helper()
	c, err := hot.Count(f)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return c
}

func wantCalls(t rapid.TB, c hot.Crossings, want map[string]int) {
	t.Helper()
	total := 0
	for _, n := range want {
		total += n
	}
	if c.Syscalls != total || !maps.Equal(c.ByName, want) {
		t.Fatalf("got %v, want %v", c, want)
	}
}

// collectGarbage keeps stopping the world until the test ends.
func collectGarbage(t *testing.T) (cycles *atomic.Int64) {
	cycles = new(atomic.Int64)
	var quit atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for !quit.Load() {
			runtime.GC()
			cycles.Add(1)
		}
	})
	t.Cleanup(func() {
		quit.Store(true)
		running.Wait()
	})
	return cycles
}

func TestEmptyFunctionCountsNothing(t *testing.T) {
	pkgtest.EachGOMAXPROCS(t, func(t *testing.T) {
		collectGarbage(t)
		for range 20 {
			wantCalls(t, count(t, func() {}), nil)
		}
	})
	pkgtest.NoCrossings(t, func() {})
}

func TestCountIsExact(t *testing.T) {
	calls := []struct {
		name string
		call func()
	}{
		{"getppid", func() { _, _, _ = syscall.RawSyscall(unix.SYS_GETPPID, 0, 0, 0) }},
		{"getuid", func() { _, _, _ = syscall.Syscall(unix.SYS_GETUID, 0, 0, 0) }},
		{"gettid", func() { unix.Gettid() }},
		{"write", func() { _, _ = unix.Write(-1, nil) }},
		{"futex", func() { _, _, _ = unix.Syscall(unix.SYS_FUTEX, 0, 1, 0) }},
		{"syscall_999", func() { _, _, _ = unix.RawSyscall(999, 0, 0, 0) }},
	}
	pkgtest.Property(t, 15, func(t *rapid.T) {
		picks := rapid.SliceOfN(rapid.IntRange(0, len(calls)-1), 0, 40).Draw(t, "calls")
		want := map[string]int{}
		for _, i := range picks {
			want[calls[i].name]++
		}
		wantCalls(t, count(t, func() {
			for _, i := range picks {
				calls[i].call()
			}
		}), want)
	})
}

func TestCountIsExactWhileTheWorldStops(t *testing.T) {
	pkgtest.EachGOMAXPROCS(t, func(t *testing.T) {
		cycles := collectGarbage(t)
		n := 0
		c := count(t, func() {
			for first := cycles.Load(); n < 200 || cycles.Load() < first+3; n++ {
				_, _, _ = syscall.RawSyscall(unix.SYS_GETPPID, 0, 0, 0)
				_, _, _ = syscall.Syscall(unix.SYS_GETUID, 0, 0, 0)
			}
		})
		wantCalls(t, c, map[string]int{"getppid": n, "getuid": n})
	})
}

func TestPreemptionIsReportedApart(t *testing.T) {
	pkgtest.EachGOMAXPROCS(t, func(t *testing.T) {
		cycles := collectGarbage(t)
		// The loop calls nothing, so only a signal can stop it.
		c := count(t, func() {
			for first := cycles.Load(); cycles.Load() < first+3; {
				continue
			}
		})
		wantCalls(t, c, nil)
		if c.Runtime == 0 {
			t.Error("three collections stopped the loop, but Runtime is 0")
		}
	})
}

func TestBlockingIsTheFunctionsOwn(t *testing.T) {
	for name, f := range map[string]func(){
		"sleep":   func() { time.Sleep(100 * time.Millisecond) },
		"channel": func() { <-time.After(100 * time.Millisecond) },
		"collect": runtime.GC,
	} {
		// On a stalled machine the time can be up before the wait begins.
		testenv.Eventually(t, name+" to count a futex", func() bool { return count(t, f).ByName["futex"] > 0 })
	}
}

func TestOtherThreadsAreNotCounted(t *testing.T) {
	var begun, done atomic.Bool
	go func() {
		hot.Spin(begun.Load)
		unix.Getppid()
		done.Store(true)
	}()
	wantCalls(t, count(t, func() {
		begun.Store(true)
		hot.Spin(done.Load)
	}), nil)
}

func TestFaultsAreExact(t *testing.T) {
	const pages = 37
	size := os.Getpagesize()
	b, err := unix.Mmap(-1, 0, pages*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Munmap(b)
	_ = unix.Madvise(b, unix.MADV_NOHUGEPAGE) // fails where there are none
	got := pkgtest.FewestFaults(t, pages, func() {
		_ = unix.Madvise(b, unix.MADV_DONTNEED)
		for i := range pages {
			b[i*size] = 1
		}
	}).Faults
	if got < pages || got > pages && !pkgtest.Race {
		t.Errorf("got %d faults, want %d", got, pages)
	}
}

func TestConcurrentAndNestedCounts(t *testing.T) {
	var running sync.WaitGroup
	for n := 1; n <= 4; n++ {
		running.Go(func() {
			var inner hot.Crossings
			var innerErr error
			outer, err := hot.Count(func() {
				inner, innerErr = hot.Count(func() {
					for range n {
						unix.Getppid()
					}
				})
			})
			if err := errors.Join(err, innerErr); err != nil || inner.Syscalls != n || outer.ByName["getppid"] != 0 {
				t.Errorf("%d calls: inner %v, outer %v, error %v", n, inner, outer, err)
			}
		})
	}
	running.Wait()
}

func TestPanicAndGoexitReachTheCaller(t *testing.T) {
	outcome := func(f func()) (returned bool, panicked any) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			defer func() { panicked = recover() }()
			_, _ = hot.Count(f)
			returned = true
		}()
		<-done
		return returned, panicked
	}
	if returned, p := outcome(func() { panic("boom") }); returned || p != "boom" {
		t.Errorf("panic: returned %v, panicked with %v", returned, p)
	}
	if returned, p := outcome(runtime.Goexit); returned || p != nil {
		t.Errorf("Goexit: returned %v, panicked with %v", returned, p)
	}
}

func TestChildOutlivesCount(t *testing.T) {
	cmd := exec.Command(testenv.Program(t, "cat", "coreutils"))
	var out strings.Builder
	cmd.Stdout = &out
	in, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	c := count(t, func() { err = cmd.Start() })
	if err != nil || c.ByName["execve"] != 0 {
		t.Fatalf("start: %v, %v", err, c)
	}
	_, err = in.Write([]byte("still here"))
	if err := errors.Join(err, in.Close(), cmd.Wait()); err != nil || out.String() != "still here" {
		t.Errorf("child said %q: %v", &out, err)
	}
}

func TestCountLeavesNothingBehind(t *testing.T) {
	if !pkgtest.InOwnProcess(t) {
		return
	}
	// How the threads are confined, and whether a listener is open.
	state := func() map[string]bool {
		seen := map[string]bool{}
		statuses, _ := filepath.Glob("/proc/self/task/*/status")
		for _, path := range statuses {
			status, _ := os.ReadFile(path)
			for line := range strings.Lines(string(status)) {
				if strings.HasPrefix(line, "Seccomp") || strings.HasPrefix(line, "NoNewPrivs") {
					seen[line] = true
				}
			}
		}
		fds, _ := filepath.Glob("/proc/self/fd/*")
		for _, path := range fds {
			if link, _ := os.Readlink(path); strings.Contains(link, "seccomp") {
				seen[link] = true
			}
		}
		return seen
	}
	if os.Geteuid() == 0 {
		if err := syscall.Setuid(65534); err != nil {
			t.Fatal(err)
		}
		// Changing user hides /proc/self/fd.
		if err := unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0); err != nil {
			t.Fatal(err)
		}
	}
	before := state()
	var during map[string]bool
	if c := count(t, func() { during = state() }); c.ByName["openat"] == 0 || maps.Equal(before, during) {
		t.Fatalf("no trace of the filter during Count: %v, %v", c, during)
	}
	for range 20 { // often enough to be offered the main thread
		count(t, func() {})
	}
	testenv.Eventually(t, "the process to be as it was", func() bool { return maps.Equal(before, state()) })
}

func TestCountWhereSeccompIsBlocked(t *testing.T) {
	if !pkgtest.InOwnProcess(t) {
		return
	}
	pkgtest.Deny(t, unix.SYS_SECCOMP, unix.EPERM)
	_, err := hot.Count(func() { t.Error("f was called") })
	if !errors.Is(err, unix.EPERM) {
		t.Errorf("got %v, want EPERM", err)
	}
}

func TestNamesAreCurrent(t *testing.T) {
	for _, name := range abi.Names(abi.Native) {
		if number, _ := abi.Number(abi.Native, name); hot.SyscallName(number) != name {
			t.Fatalf("%d is %s, not %s: run go generate ./hot", number, name, hot.SyscallName(number))
		}
	}
}
