package advise

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	minRunningNS      = 150e6 // below which a burst of threads is over before anyone could mind
	minRunnableNS     = 300e6
	minRunnableRatio  = 0.75 // to the time that the threads ran
	minRunnableShare  = 0.4  // of the recording
	minThrottledNS    = 100e6
	minThrottledShare = 0.1 // of the recording
	// minTurnNS is the mean wait for a CPU below which threads are only handing work to each other, or
	// to a client on the same machine. A neighbour that computes keeps a CPU for a whole time slice.
	minTurnNS = 1e6
	// Threads are in each other's way if they want more than oneThread of CPUs and get nearly a whole one.
	oneThread, nearlyWhole = 1.2, 0.8
	// minFilledShare of the machine's CPUs allows for a job's serial start and end.
	minFilledShare = 0.6
)

// cpuStarved finds threads that were ready to run and had no CPU.
func cpuStarved(a *analysis) {
	duration := float64(max(a.DurationNS, 1))
	t, switches := a.Totals.Time, a.Totals.Switches
	if throttled := float64(profile.Value(a.ThrottledNS)); throttled >= minThrottledNS && throttled >= minThrottledShare*duration {
		// The kernel sums the time that each CPU was held back.
		a.report(report{
			topic: "cpu-starved/quota", waitNS: min(throttled, duration-a.cpuNS/float64(max(a.Host.CPUs, 1))),
			summary: fmt.Sprintf("%s held the threads back for %s in a run of %s", a.quota(), units.Duration(throttled), units.Duration(duration)),
		})
		return
	}
	if t == nil || switches == nil {
		return
	}
	runnable, turns := float64(t.RunnableNS), float64(max(switches.Voluntary+switches.Involuntary, 1))
	wanted, got := (runnable+float64(t.OnCPUNS))/duration, float64(t.OnCPUNS)/duration
	// A job that keeps every CPU busy ends no sooner with fewer threads.
	fillsMachine := a.Host.CPUs > 1 && got >= minFilledShare*float64(a.Host.CPUs) && !a.serves()
	if fillsMachine || a.cpuNS < minRunningNS || runnable < max(minRunnableNS, minRunnableRatio*float64(t.OnCPUNS), minRunnableShare*duration, minTurnNS*turns) {
		return
	}
	// The kernel's count of throttling is lost with a cgroup that ends before the recording does.
	if a.QuotaCPUs > 0 && got >= nearlyWhole*a.QuotaCPUs {
		a.report(report{
			topic: "cpu-starved/quota", waitNS: duration - a.cpuNS/min(wanted, float64(max(a.Host.CPUs, 1))),
			summary: fmt.Sprintf("the threads wanted %.1f CPUs, and used up %s", wanted, a.quota()),
		})
		return
	}
	r := report{
		topic: "cpu-starved/neighbours",
		summary: fmt.Sprintf("the threads waited %s for a CPU and ran for %s: they wanted %.1f CPUs and got %.1f, with %s",
			units.Duration(runnable), units.Duration(t.OnCPUNS), wanted, got, units.Plural(switches.Involuntary, "preemption")),
	}
	if wanted > oneThread && (got > nearlyWhole || wanted > float64(a.Host.CPUs)) {
		r.topic = "cpu-starved/threads"
	}
	a.report(r)
}
