package watch

import (
	"slices"
	"sync"
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/observe"
	"github.com/ringtoll/ringtoll/internal/observe/loader"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
	"github.com/ringtoll/ringtoll/internal/stacks"
	"golang.org/x/sys/unix"
)

// A tripwire tells whether a function was entered, by breakpoints that are removed once it has been.
type tripwire struct {
	function *stacks.Function
	rules    ruleSet
	after    time.Duration
	// perThread wires lie only on the threads that have the rule's name.
	perThread bool

	events  map[wirePlace]int
	enabled bool
	// found says that some process has had the function, other than in libc.
	found bool
	// certain says that it has lain across every way in since the command began.
	certain, tripped bool
}

// A wirePlace is an address in a process, or for a perThread wire, in a thread.
type wirePlace struct {
	task int
	addr uint64
}

// tripwires are those of all rules. They read symbols with a resolver of their own, so that no
// backend waits for that. Any goroutine may use them.
type tripwires struct {
	mu       sync.Mutex
	resolver *stacks.Resolver
	wires    []*tripwire
	// kernel is nil on ptrace, where the breakpoints only count.
	kernel *watcherObjects
	yields *yieldWires
	opened int

	stopping, done chan struct{}
}

// mostEvents bounds the breakpoints that one run opens.
const mostEvents = 4096

func newTripwires(rules []scope.Scope, options observe.Options, kernel *watcherObjects) *tripwires {
	t := &tripwires{resolver: options.NewResolver(), kernel: kernel, stopping: make(chan struct{})}
	functions, shared := map[string]*stacks.Function{}, map[[3]string]*tripwire{}
	for i, rule := range rules {
		if rule.In == "" {
			continue
		}
		key := [3]string{rule.In, rule.After.String()}
		if kernel == nil {
			key[2] = rule.Thread
		}
		if functions[rule.In] == nil {
			functions[rule.In] = t.resolver.Function(rule.In)
		}
		if shared[key] == nil {
			shared[key] = &tripwire{
				function: functions[rule.In], after: rule.After, enabled: rule.After == 0, perThread: key[2] != "", events: map[wirePlace]int{},
			}
			t.wires = append(t.wires, shared[key])
		}
		shared[key].rules |= 1 << i
	}
	t.yields = newYieldWires(t, rules)
	return t
}

// A moment says when breakpoints are laid on a process.
type moment uint8

const (
	atStart moment = iota // it is the command, and has not run yet
	inTime                // the function has not run in it since the run began
	late
)

// lay arms a process, and reports whether every function has been found by now. named says which
// rules each of its threads matches; it may be nil on eBPF.
func (t *tripwires) lay(pid int, named func(tid int) ruleSet, when moment) (allFound bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if isClosed(t.stopping) || !t.yields.wanted() && !slices.ContainsFunc(t.wires, func(w *tripwire) bool { return !w.tripped }) {
		return true
	}
	space, err := t.resolver.SpaceOf(pid)
	if err != nil {
		return false
	}
	tids, _ := proc.Live.Process(pid).TIDs() // none once it has gone
	t.yields.lay(space, pid, tids, when != late)
	allFound = true
	for _, w := range t.wires {
		if w.tripped {
			continue
		}
		addrs, complete, own := w.function.Entries(space)
		laid := 0
		for _, addr := range addrs {
			if t.layAt(w, pid, tids, addr, named) {
				laid++
			}
		}
		w.certain = w.certain || when == atStart && complete && own && laid == len(addrs) && w.enabled && !w.perThread
		w.found = w.found || own
		allFound = allFound && w.found
	}
	return allFound
}

func (t *tripwires) layAt(w *tripwire, pid int, tids []int, addr uint64, named func(int) ruleSet) (everywhere bool) {
	if _, laid := w.events[wirePlace{pid, addr}]; laid && !w.perThread {
		return true // later threads have inherited it
	}
	if t.kernel != nil {
		var known watcherBreakpoint
		_ = t.kernel.Breakpoints.Lookup(addr, &known) // two wires may share a function
		if t.kernel.Breakpoints.Put(addr, watcherBreakpoint{Rules: known.Rules | uint32(w.rules)}) != nil {
			return false
		}
	}
	everywhere = true
	for _, tid := range tids {
		place := wirePlace{tid, addr}
		if _, laid := w.events[place]; laid || w.perThread && named(tid)&w.rules == 0 {
			continue
		}
		event, err := t.open(tid, addr, breakpointOptions{inherited: !w.perThread, disabled: !w.enabled})
		if err == nil {
			w.events[place] = event
		}
		everywhere = everywhere && err == nil
	}
	return everywhere
}

func (t *tripwires) open(tid int, addr uint64, options breakpointOptions) (int, error) {
	if t.opened++; t.opened > mostEvents {
		return 0, unix.EMFILE
	}
	if t.kernel != nil {
		options.program = t.kernel.OnBreakpoint
	}
	defer t.poke()()
	return openBreakpoint(tid, addr, options)
}

// poke tells the programs that the interrupts which follow are ringtoll's doing, until the
// function that it returns is called.
func (t *tripwires) poke() (over func()) {
	if t.kernel == nil {
		return func() {}
	}
	_ = t.kernel.Poking.Set(uint32(1)) // a write to mapped memory
	return func() { _ = t.kernel.Poking.Set(uint32(0)) }
}

// leave takes a thread's own wires away, as it ends or loses its name.
func (t *tripwires) leave(tid int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.wires {
		if !w.perThread {
			continue
		}
		t.look(w)
		for place, event := range w.events {
			if place.task == tid {
				unix.Close(event)
				delete(w.events, place)
			}
		}
	}
}

// begin starts the warm-ups.
func (t *tripwires) begin() {
	if len(t.wires) > 0 {
		t.done = make(chan struct{})
		go t.tend(time.Now())
	}
}

func (t *tripwires) tend(began time.Time) {
	defer close(t.done)
	const (
		poll = 2 * time.Millisecond
		// A function that other threads keep entering is watched only for one poll in so many.
		busyHits, busyDuty = 100_000, 32
	)
	for round := 0; ; round++ {
		select {
		case <-t.stopping:
			return
		case <-time.After(poll):
		}
		t.mu.Lock()
		resting := t.kernel != nil && loader.Value[uint64](t.kernel.EntryHits) > busyHits && round%busyDuty != 0
		waiting := false
		for _, w := range t.wires {
			if t.look(w); w.tripped {
				t.remove(w)
				continue
			}
			waiting = true
			t.enable(w, time.Since(began) >= w.after && !resting)
		}
		t.mu.Unlock()
		if !waiting {
			return
		}
	}
}

func (t *tripwires) enable(w *tripwire, on bool) {
	if on == w.enabled {
		return
	}
	defer t.poke()()
	w.enabled, w.certain = on, false
	for _, event := range w.events {
		_ = unix.IoctlSetInt(event, map[bool]uint{true: unix.PERF_EVENT_IOC_ENABLE, false: unix.PERF_EVENT_IOC_DISABLE}[on], 0) // then less is seen
	}
}

func (t *tripwires) look(w *tripwire) {
	if t.kernel != nil {
		w.tripped = ruleSet(loader.Value[uint32](t.kernel.EnteredInScope))&w.rules == w.rules
		return
	}
	for _, event := range w.events {
		hit, known := wasHit(event)
		w.tripped, w.certain = w.tripped || hit, w.certain && known
	}
}

func (t *tripwires) remove(w *tripwire) {
	if len(w.events) == 0 {
		return
	}
	defer t.poke()()
	for _, event := range w.events {
		unix.Close(event)
	}
	clear(w.events)
}

// entered returns the rules whose function has been entered by now: within their scope, and at all.
func (t *tripwires) entered() (inScope, atAll ruleSet) {
	if t.kernel != nil {
		return ruleSet(loader.Value[uint32](t.kernel.EnteredInScope)), ruleSet(loader.Value[uint32](t.kernel.Entered))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.wires {
		if t.look(w); w.tripped {
			inScope |= w.rules
		}
	}
	return inScope, inScope
}

// stop removes all breakpoints, and returns the rules whose wires were certain.
func (t *tripwires) stop() (certain ruleSet) {
	if isClosed(t.stopping) {
		return 0
	}
	if close(t.stopping); t.done != nil {
		<-t.done
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.wires {
		t.look(w)
		if t.remove(w); w.certain {
			certain |= w.rules
		}
	}
	t.yields.remove()
	t.resolver.Close()
	return certain
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
