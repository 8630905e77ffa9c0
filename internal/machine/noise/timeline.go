package noise

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The kinds of cause.
const (
	kindIRQ     = "irq"
	kindSoftirq = "softirq"
	kindTimer   = "timer"
	kindIPI     = "ipi"
	kindNMI     = "nmi"
	kindTask    = "task"
	kindEntry   = "entry"
	kindUnseen  = "unseen"
)

// A cause is something that can have the CPU instead of the spinner.
type cause struct{ kind, name string }

var (
	entryAndExit = cause{kindEntry, "entering and leaving the kernel"}
	unseen       = cause{kindUnseen, "hypervisor or hardware"}
	localTimer   = cause{kindTimer, "local timer"}
)

var softirqNames = []string{"HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU"}

// A span is one interrupt, or one turn of a task. It may learn its name after it has begun.
type span struct {
	cause
	named bool
	pid   int // a task's process
}

// A segment is time in which one span was the innermost.
type segment struct {
	gap
	*span
}

// A timeline replays a CPU's events into segments, which never overlap.
type timeline struct {
	spinner    string
	task       *span   // nil while the spinner has the CPU
	interrupts []*span // under way, innermost last
	at         int64
	segments   []segment
}

func (t *timeline) advance(to int64) {
	current := t.task
	if len(t.interrupts) > 0 {
		current = t.interrupts[len(t.interrupts)-1]
	}
	if to > t.at { // an event that was itself interrupted can be slightly out of order
		if current != nil {
			t.segments = append(t.segments, segment{gap{t.at, to}, current})
		}
		t.at = to
	}
}

func (t *timeline) apply(e *causesEvent) {
	at, name := int64(e.TimeNs), unix.ByteSliceToString(e.Name.Text[:])
	if e.Step == causesStepSTEP_NMI {
		t.advance(at - int64(e.Id))
		t.interrupts = append(t.interrupts, &span{cause: cause{kindNMI, "NMI"}})
	}
	t.advance(at)
	switch e.Step {
	case causesStepSTEP_IRQ:
		t.enter(cause{kindIRQ, fmt.Sprintf("%d %s", e.Id, name)})
	case causesStepSTEP_TIMER:
		t.enter(localTimer)
	case causesStepSTEP_IPI:
		t.enter(cause{kindIPI, name})
	case causesStepSTEP_SOFTIRQ:
		if name = strconv.Itoa(int(e.Id)); int(e.Id) < len(softirqNames) {
			name = softirqNames[e.Id]
		}
		t.interrupts = nil // only a hard interrupt can be inside another span
		t.enter(cause{kindSoftirq, name})
	case causesStepSTEP_LEAVE, causesStepSTEP_NMI:
		t.interrupts = t.interrupts[:max(0, len(t.interrupts)-1)]
	case causesStepSTEP_IS_TIMER:
		t.rename(cause{kindTimer, name})
	case causesStepSTEP_IS_IPI:
		t.rename(cause{kindIPI, strings.TrimSuffix(name, " interrupts")})
	case causesStepSTEP_SWITCH:
		t.interrupts = nil
		switch {
		case name == t.spinner:
			t.task = nil
		case e.Id == 0:
			t.task = &span{cause: cause{kindTask, "idle: the spinner was throttled or stopped"}}
		default:
			t.task = &span{cause: cause{kindTask, name}, pid: int(e.Id)}
		}
	}
}

// enter begins an interrupt. Hard ones do not nest, so any still under way has lost its end.
func (t *timeline) enter(c cause) {
	t.interrupts = slices.DeleteFunc(t.interrupts, func(s *span) bool { return s.kind != kindSoftirq })
	t.interrupts = append(t.interrupts, &span{cause: c})
}

// rename gives the hard interrupt under way the name of the first thing that it does.
func (t *timeline) rename(c cause) {
	if n := len(t.interrupts); n > 0 && !t.interrupts[n-1].named && t.interrupts[n-1].kind != kindSoftirq {
		*t.interrupts[n-1] = span{cause: c, named: true}
	}
}

// forget drops the segments that end by the given time.
func (t *timeline) forget(until int64) {
	for len(t.segments) > 0 && t.segments[0].end <= until {
		t.segments = t.segments[1:]
	}
}

// A share is the part of a gap that one cause took.
type share struct {
	cause
	ns int64
}

// entryAllowanceNS is the most that entering and leaving the kernel is believed to take, a VM's
// exits included. More than that is a stall: a tick is usually waiting when a stolen CPU comes
// back, and must not take the blame.
const entryAllowanceNS = 50_000

// explain splits a gap among its causes, the chief one first. The shares add up to its length.
// Gaps must come in order.
func (t *timeline) explain(g gap) []share {
	t.forget(g.start)
	var shares []share
	rest := g.length()
	for _, s := range t.segments {
		if s.start >= g.end {
			break
		}
		ns := min(s.end, g.end) - max(s.start, g.start)
		rest -= ns
		if i := slices.IndexFunc(shares, func(known share) bool { return known.cause == s.cause }); i >= 0 {
			shares[i].ns += ns
		} else {
			shares = append(shares, share{s.cause, ns})
		}
	}
	if len(shares) == 0 || rest > entryAllowanceNS {
		shares, rest = append(shares, share{unseen, rest}), 0
	}
	slices.SortStableFunc(shares, func(a, b share) int { return int(b.ns - a.ns) })
	if rest > 0 {
		shares = append(shares, share{entryAndExit, rest})
	}
	return shares
}

// processesIn returns how long each process had the CPU within a gap, under the name of one cause.
func (t *timeline) processesIn(g gap, c cause) map[int]int64 {
	byPID := map[int]int64{}
	for _, s := range t.segments {
		if s.start >= g.end {
			break
		}
		if s.cause == c && s.pid != 0 && s.end > g.start {
			byPID[s.pid] += min(s.end, g.end) - max(s.start, g.start)
		}
	}
	return byPID
}
