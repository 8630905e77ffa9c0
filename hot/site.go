package hot

import (
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

//go:generate go run mknames.go

// goroutine is the start of the runtime's record of a goroutine. It is only read,
// to tell why the runtime made a syscall; understandsRuntime checks the layout.
//
//nolint:unused // the assembly reads the fields
type goroutine struct {
	_          [2]uintptr
	stackGuard uintptr
	_          [4]uintptr
	savedSP    uintptr // 0 while the goroutine runs on its own stack
	savedPC    uintptr
	_          [4]uintptr
	syscallSP  uintptr // 0 unless the scheduler knows it to be in a syscall
}

// stackPreempt in stackGuard makes the goroutine's next stack check fail.
const stackPreempt = -1314 //nolint:unused // the assembly uses it

func currentGoroutine() *goroutine

// A site is a syscall together with what the goroutine was doing at the time.
type site struct {
	number     int
	ip         uintptr
	switchedAt uintptr // where the goroutine left its own stack, or 0
	state      uint64
	count      int
}

// The bits of site.state.
const (
	inSyscall = 1 << iota
	flagged   // for preemption, or for the syscall that it is about to make
)

func (s site) is(bit uint64) bool { return s.state&bit != 0 }

func (s site) name() string {
	if s.number >= 0 && s.number < len(syscallNames) && syscallNames[s.number] != "" {
		return syscallNames[s.number]
	}
	return "syscall_" + strconv.Itoa(s.number)
}

// isScheduler reports whether the runtime made the call for reasons of its own.
func (s site) isScheduler() bool {
	caller := functionBefore(s.ip)
	if isC := !strings.Contains(caller, "."); raceEnabled && isC && !s.is(inSyscall) {
		return s.number != unix.SYS_CLOCK_GETTIME // the detector's, unless the vDSO's
	}
	if !strings.HasPrefix(caller, "runtime.") {
		return false
	}
	if s.is(inSyscall) {
		return true // giving up its processor, or getting one back
	}
	switch functionBefore(s.switchedAt) {
	case "", "runtime.gopark", "runtime.Gosched":
		return false // the goroutine blocked
	case "runtime.systemstack_switch":
		// It asked the runtime for something, unless the collector gave it a chore
		// on the way into a syscall.
		return s.is(flagged)
	}
	return true // it was stopped by a signal, or on entry to a function
}

// functionBefore names the Go function that would resume at pc, if any.
func functionBefore(pc uintptr) string {
	return runtime.FuncForPC(pc - 1).Name()
}

// understandsRuntime checks goroutine's layout against two known calls.
func (l *listener) understandsRuntime() bool {
	l.setCounting(true)
	_, _, _ = unix.RawSyscall(unix.SYS_GETPPID, 0, 0, 0)
	_, _, _ = unix.Syscall(unix.SYS_GETUID, 0, 0, 0)
	l.setCounting(false)
	sites, _ := l.takeSites()
	for _, s := range sites {
		switch s.number {
		case unix.SYS_GETPPID:
			if s.is(inSyscall) || s.switchedAt != 0 {
				return false
			}
		case unix.SYS_GETUID:
			if !s.is(inSyscall) || functionBefore(s.switchedAt) == "" {
				return false
			}
		}
	}
	return true
}
