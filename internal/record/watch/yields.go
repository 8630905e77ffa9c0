package watch

import (
	"errors"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
	"github.com/ringtoll/ringtoll/internal/stacks"
	"golang.org/x/sys/unix"
)

// A goroutine that parks or is preempted has switched, though its thread has not. yieldWires are
// the breakpoints that count those switches against a function. They stay for the whole run.
type yieldWires struct {
	wires *tripwires
	// functions are those of the rules that limit switches.
	functions []*stacks.Function
	points    map[watcherCrossingKind]*stacks.Function
	events    []int
	// covered are the processes that have them, and missed says that one ran without.
	covered map[int]bool
	missed  bool
}

func limitsGoSwitches(r *scope.Scope) bool {
	return r.In != "" && r.Watches(scope.Key{Kind: scope.Switches})
}

func newYieldWires(t *tripwires, rules []scope.Scope) *yieldWires {
	y := &yieldWires{wires: t, covered: map[int]bool{}}
	for _, w := range t.wires {
		if t.kernel != nil && w.rules&rulesThat(rules, limitsGoSwitches) != 0 {
			y.functions = append(y.functions, w.function)
		}
	}
	y.points = map[watcherCrossingKind]*stacks.Function{
		watcherCrossingKindKIND_GO_YIELD:   t.resolver.Function("runtime.mcall"),
		watcherCrossingKindKIND_GO_PREEMPT: t.resolver.Function("runtime.morestack"),
	}
	return y
}

func (y *yieldWires) wanted() bool { return len(y.functions) > 0 }

func (y *yieldWires) lay(space *stacks.Space, pid int, tids []int, inTime bool) {
	if y.covered[pid] || !slices.ContainsFunc(y.functions, func(f *stacks.Function) bool {
		_, _, own := f.Entries(space)
		return own && f.IsGo()
	}) {
		return
	}
	y.covered[pid], y.missed = true, y.missed || !inTime
	for kind, point := range y.points {
		addrs, _, _ := point.Entries(space)
		if len(addrs) != 1 || y.wires.kernel.Breakpoints.Put(addrs[0], watcherBreakpoint{Kind: uint32(kind)}) != nil {
			y.missed = true
			continue
		}
		for _, tid := range tids {
			if event, err := y.wires.open(tid, addrs[0], breakpointOptions{inherited: true}); err == nil {
				y.events = append(y.events, event)
			} else if !errors.Is(err, unix.ESRCH) {
				y.missed = true
			}
		}
	}
	// A thread that began meanwhile may have inherited too few.
	now, _ := proc.Live.Process(pid).TIDs()
	y.missed = y.missed || len(now) > len(tids)
}

func (y *yieldWires) remove() {
	for _, event := range y.events {
		unix.Close(event)
	}
}

// switchAt says what kind of switch a goroutine's call of the scheduler is, from the stack at that
// call. It returns glimpse for one that is none, or that the thread's own switch stands for.
func switchAt(frames []profile.Frame) scope.Key {
	for _, f := range frames[:min(len(frames), 3)] {
		switch {
		case strings.HasPrefix(f.Function, "runtime.asyncPreempt"):
			return scope.Key{Kind: scope.Switches, Name: scope.Involuntary}
		case strings.HasPrefix(f.Function, "runtime.exitsyscall"), strings.HasPrefix(f.Function, "runtime.goexit1"):
			return glimpse
		}
	}
	return scope.Key{Kind: scope.Switches, Name: scope.Voluntary}
}
