package noise

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"golang.org/x/sys/unix"
)

const (
	longestKept = 5
	// maxCauses bounds the table when tasks keep coming under new names.
	maxCauses = 1000
	// maxPIDs bounds the processes that are kept for one name.
	maxPIDs = 64
)

// A gatherer sums up gaps as they come.
type gatherer struct {
	log      *gapLog
	watch    *watch // nil without eBPF
	timeline timeline

	lengths lengths
	longest []Gap
	causes  map[cause]*Cause
	taken   []gap
}

func newGatherer(spinner string) *gatherer {
	return &gatherer{timeline: timeline{spinner: spinner}, longest: []Gap{}, causes: map[cause]*Cause{}}
}

func (g *gatherer) poll() {
	// In this order: once a gap has ended, all the events inside it have been written.
	reached := g.log.reached.Load()
	g.taken = g.log.take(g.taken[:0])
	if g.watch != nil {
		g.watch.drain(g.timeline.apply)
	}
	start := g.log.start.Load()
	for _, gap := range g.taken {
		entry := Gap{AtNS: gap.start - start, NS: gap.length()}
		if g.watch != nil {
			entry.Cause, entry.PID = g.blame(gap)
		}
		g.add(entry)
	}
	g.timeline.forget(reached)
}

func (g *gatherer) add(entry Gap) {
	g.lengths.add(entry.NS)
	if at := slices.IndexFunc(g.longest, func(kept Gap) bool { return kept.NS < entry.NS }); at >= 0 {
		g.longest = slices.Insert(g.longest, at, entry)
	} else {
		g.longest = append(g.longest, entry)
	}
	g.longest = g.longest[:min(len(g.longest), longestKept)]
}

// blame charges a gap's time to its causes, and the gap itself to the chief one, which it names.
func (g *gatherer) blame(gap gap) (chief string, pid int) {
	for i, share := range g.timeline.explain(gap) {
		var processes map[int]int64
		if share.kind == kindTask {
			processes = g.timeline.processesIn(gap, share.cause)
		}
		if g.causes[share.cause] == nil && share.kind == kindTask && len(g.causes) >= maxCauses {
			share.name = "(others)"
		}
		total := g.causes[share.cause]
		if total == nil {
			total = &Cause{Kind: share.kind, Name: share.name, nsByPID: map[int]int64{}}
			g.causes[share.cause] = total
		}
		total.NS += share.ns
		total.MaxNS = max(total.MaxNS, share.ns)
		for pid, ns := range processes {
			if _, known := total.nsByPID[pid]; known || len(total.nsByPID) < maxPIDs {
				total.nsByPID[pid] += ns
			}
		}
		if i == 0 {
			total.Gaps++
			if chief = total.label(); len(processes) > 0 {
				pid = longestFirst(processes)[0]
			}
		}
	}
	return chief, pid
}

func longestFirst(nsByPID map[int]int64) []int {
	return slices.SortedFunc(maps.Keys(nsByPID), func(a, b int) int { return cmp.Or(cmp.Compare(nsByPID[b], nsByPID[a]), a-b) })
}

// inHostsPIDNamespace reports whether the kernel's own pids are those that ps shows here.
func inHostsPIDNamespace() bool {
	const firstNamespace = 0xeffffffc // PROC_PID_INIT_INO
	var namespace unix.Stat_t
	return unix.Stat("/proc/self/ns/pid", &namespace) == nil && namespace.Ino == firstNamespace
}

// finish fills in the report once the spinner has ended.
func (g *gatherer) finish(r *Report) {
	l := g.log
	r.DurationNS, r.ThresholdNS, r.LoopNS = int64(l.spun()), l.thresholdNS, l.loopNS
	r.Gaps, r.LostNS = g.lengths.count+l.overflowed, g.lengths.totalNS+l.overflowNS
	r.LostShare = float64(r.LostNS) / float64(max(r.DurationNS, 1))
	r.P50NS, r.P90NS = g.lengths.percentile(0.5), g.lengths.percentile(0.9)
	r.P99NS, r.P999NS, r.MaxNS = g.lengths.percentile(0.99), g.lengths.percentile(0.999), g.lengths.maxNS
	r.Histogram, r.Longest = g.lengths.histogram(), g.longest
	r.Spinner = Spinner{Faults: l.faults, Voluntary: l.sleeps, Involuntary: l.ousted}
	if l.overflowed > 0 {
		r.warn("ringtoll fell behind: %s only in the count and the time lost", units.Plural(l.overflowed, "gap"))
	}
	if l.faults > 0 || l.sleeps > 0 {
		r.warn("the spinner took %s and slept %s, so some gaps are not interrupts or other tasks",
			units.Plural(l.faults, "fault"), units.Plural(l.sleeps, "time"))
	}
	if g.watch == nil {
		return
	}
	r.Causes, r.foreignPIDs = []Cause{}, !inHostsPIDNamespace()
	for _, total := range g.causes {
		total.PIDs = longestFirst(total.nsByPID)
		r.Causes = append(r.Causes, *total)
	}
	slices.SortFunc(r.Causes, func(a, b Cause) int { return cmp.Or(cmp.Compare(b.NS, a.NS), cmp.Compare(a.label(), b.label())) })
	if lost := g.watch.lost(); lost > 0 {
		r.warn("%s of the kernel went missing, so some time has the wrong cause", units.Plural(lost, "event"))
	}
	if len(g.watch.lacking) > 0 {
		r.warn("this kernel lacks the tracepoints %s: what they would show counts as %s", strings.Join(g.watch.lacking, ", "), unseen.name)
	}
}
