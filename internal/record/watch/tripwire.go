package watch

import (
	"encoding/binary"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/profile/scope"
)

// A tripwire tells whether a function was ever entered, by hardware breakpoints that only count.
// Unlike a uprobe or an int3 they leave the program's code alone, cause no page fault, and end
// with ringtoll. Each hit costs microseconds, so the wire is removed once it has tripped.
type tripwire struct {
	mu     sync.Mutex
	events []int
	// tripped and certain are valid after stop. certain says that every way in was covered.
	tripped, certain bool
	stopping, done   chan struct{}
}

const tripwirePoll = 5 * time.Millisecond

// layTripwires arms a command that is stopped before its first instruction. Where the kernel or
// the CPU allows no more breakpoints, less is known at the end.
func (l *ledger) layTripwires(pid int) {
	if rulesThat(l.rules, namesFunction) == 0 {
		return
	}
	space, err := l.resolver.SpaceOf(pid)
	for i := 0; i < len(l.rules) && err == nil; i++ {
		name := l.rules[i].In
		if name == "" || l.tripwires[name] != nil {
			continue
		}
		addrs, complete := l.function(name).Entries(space)
		wire := &tripwire{stopping: make(chan struct{}), done: make(chan struct{})}
		for _, addr := range addrs {
			event, err := openBreakpoint(pid, addr)
			if err != nil {
				break
			}
			wire.events = append(wire.events, event)
		}
		if len(wire.events) > 0 {
			wire.certain = complete && len(wire.events) == len(addrs)
			l.tripwires[name] = wire
			go wire.watch()
		}
	}
}

func openBreakpoint(pid int, addr uint64) (int, error) {
	const execute, removeOnExec = 4, 1 << 36
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_BREAKPOINT, Bp_type: execute, Ext1: addr, Ext2: 8,
		Bits: unix.PerfBitInherit | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv | removeOnExec,
	}
	if runtime.GOARCH == "arm64" {
		attr.Ext2 = 4
	}
	attr.Size = uint32(unsafe.Sizeof(attr))
	return unix.PerfEventOpen(&attr, pid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
}

func (w *tripwire) watch() {
	defer close(w.done)
	// A read interrupts the target's CPU, so they grow rarer.
	for wait, last := tripwirePoll, false; !last && !w.look(); wait = min(wait+wait/4, 20*tripwirePoll) {
		select {
		case <-time.After(wait):
		case <-w.stopping:
			last = true
		}
	}
	w.look()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, event := range w.events {
		unix.Close(event)
	}
	w.events = nil
}

// look reports whether the function has been entered by now.
func (w *tripwire) look() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := 0; i < len(w.events) && !w.tripped; i++ {
		var count [8]byte
		n, err := unix.Read(w.events[i], count[:])
		w.certain = w.certain && err == nil && n == len(count)
		w.tripped = binary.NativeEndian.Uint64(count[:]) > 0
	}
	return w.tripped
}

func (w *tripwire) stop() {
	close(w.stopping)
	<-w.done
}

// unentered returns the rules whose function has a tripwire that is still whole.
func (l *ledger) unentered() ruleSet {
	return rulesThat(l.rules, func(r *scope.Scope) bool { return l.tripwires[r.In] != nil && !l.tripwires[r.In].look() })
}

// coversAll reports whether a function's tripwire lay across every way in. Another program, or
// another file, has a copy of its own.
func (l *ledger) coversAll(name string, execs int) bool {
	wire := l.tripwires[name]
	return wire != nil && wire.certain && execs == 1 && len(l.function(name).Modules()) == 1
}
