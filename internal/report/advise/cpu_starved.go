package advise

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	minRunnableNS     = 300e6
	minRunnableRatio  = 0.75 // to the time that the threads ran
	minRunnableShare  = 0.4  // of the recording
	minThrottledNS    = 100e6
	minThrottledShare = 0.1 // of the recording
	// minTurnNS is the mean wait for a CPU below which threads are only handing work to each other.
	minTurnNS = 200e3
)

// cpuStarved finds threads that were ready to run and had no CPU.
func cpuStarved(a *analysis) {
	duration := float64(a.DurationNS)
	if throttled := float64(profile.Value(a.ThrottledNS)); throttled >= minThrottledNS && throttled >= minThrottledShare*duration {
		a.report(report{
			rule:    "cpu-starved",
			summary: fmt.Sprintf("the cgroup's CPU quota held the threads back for %s in a run of %s", units.Duration(throttled), units.Duration(duration)),
			fix:     fix{general: "Raise the quota (cpu.max, or the container's CPU limit), or run no more busy threads than it has cores."},
			catch:   "A higher quota is taken from the neighbours. Fewer threads smooth the stalls, but do no more work.",
		})
		return
	}
	t, switches := a.Totals.Time, a.Totals.Switches
	if t == nil || switches == nil {
		return
	}
	runnable, turns := float64(t.RunnableNS), float64(max(switches.Voluntary+switches.Involuntary, 1))
	if runnable < max(minRunnableNS, minRunnableRatio*float64(t.OnCPUNS), minRunnableShare*duration, minTurnNS*turns) {
		return
	}
	wanted, got := (runnable+float64(t.OnCPUNS))/max(duration, 1), float64(t.OnCPUNS)/max(duration, 1)
	r := report{
		rule: "cpu-starved",
		summary: fmt.Sprintf("the threads waited %s for a CPU and ran for %s: they wanted %.1f CPUs and got %.1f, with %s",
			units.Duration(runnable), units.Duration(t.OnCPUNS), wanted, got,
			units.Plural(switches.Involuntary, "preemption")),
		fix: fix{general: "Other work is using the CPUs that these threads may run on. Move it or them (taskset, a cpuset), " +
			"or raise their weight (nice, cpu.weight)."},
		catch: "This costs latency, not CPU time: a batch job that keeps every CPU busy loses little by it.",
	}
	// Threads that had a CPU to themselves, or want more than there are, are in each other's way.
	if wanted > 1.2 && (got > 0.8 || wanted > float64(a.Host.CPUs)) {
		r.fix.general = "Run no more busy threads than there are CPUs for them, widen their affinity, or move other work off those CPUs."
	}
	a.report(r)
}
