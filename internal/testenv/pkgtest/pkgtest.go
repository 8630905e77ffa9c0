// Package pkgtest holds what the tests of the public packages have in common.
package pkgtest

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/ringtoll/ringtoll/hot"
)

// EachGOMAXPROCS runs test with one processor and with several.
func EachGOMAXPROCS(t *testing.T, test func(*testing.T)) {
	for _, n := range []int{1, 4} {
		t.Run(fmt.Sprint("procs=", n), func(t *testing.T) {
			old := runtime.GOMAXPROCS(n)
			t.Cleanup(func() { runtime.GOMAXPROCS(old) })
			test(t)
		})
	}
}

// Property checks a property so many times under EachGOMAXPROCS, from a fixed
// seed. The flags -rapid.checks and -rapid.seed override both.
func Property(t *testing.T, checks int, property func(*rapid.T)) {
	EachGOMAXPROCS(t, func(t *testing.T) { PropertyHere(t, checks, property) })
}

// PropertyHere is Property on the calling goroutine, with GOMAXPROCS as it is.
func PropertyHere(t *testing.T, checks int, property func(*rapid.T)) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.checks": strconv.Itoa(checks), "rapid.seed": "1", "rapid.nofailfile": "true"} {
		if !given[name] {
			if err := flag.Lookup(name).Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, property)
}

// FewestFaults counts f until it takes at most want faults, and returns the last
// count. The kernel can take a page away at any time, so one run proves nothing.
func FewestFaults(t *testing.T, want int, f func()) hot.Crossings {
	t.Helper()
	for attempt := 1; ; attempt++ {
		c, err := hot.Count(f)
		if err != nil {
			t.Fatal(err)
		}
		if c.Faults <= want || Race || attempt == 10 {
			return c
		}
	}
}

// NoCrossings checks that f, which may be called several times, makes no syscall
// and need take no fault.
func NoCrossings(t *testing.T, f func()) {
	t.Helper()
	if c := FewestFaults(t, 0, f); c.Syscalls > 0 || c.Faults > 0 && !Race {
		t.Errorf("got %v, want none", c)
	}
}

// InOwnProcess runs the test again in a process that it may spoil. It returns
// true there, and false in the parent once the child has passed.
func InOwnProcess(t *testing.T) bool {
	t.Helper()
	const marker = "RINGTOLL_TEST_PROCESS"
	if os.Getenv(marker) == t.Name() {
		return true
	}
	cmd := exec.Command("/proc/self/exe", "-test.v", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), marker+"="+t.Name())
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("in a process of its own: %v\n%s", err, out)
	}
	return false
}

// Deny makes one syscall fail with errno in the whole process, for good.
func Deny(t *testing.T, number uint32, errno unix.Errno) {
	t.Helper()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: 0},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	r, _, e := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if r != 0 {
		t.Fatalf("seccomp: %d, %v", int(r), e)
	}
}
