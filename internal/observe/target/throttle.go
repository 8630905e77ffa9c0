package target

import (
	"os"
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

// mostCgroups bounds the cgroups that one Throttle watches.
const mostCgroups = 256

// A Throttle measures how long CPU quotas have held a target back: that of its own cgroup, of one
// above it, or of one that it joins later.
type Throttle struct {
	watched map[proc.Cgroup]*quotaUse
}

type quotaUse struct {
	before, latest time.Duration
	cpus           float64
}

// WatchThrottle starts measuring.
func (t Target) WatchThrottle() *Throttle {
	throttle := &Throttle{watched: map[proc.Cgroup]*quotaUse{}}
	switch {
	case t.Cgroup != "":
		throttle.watch(proc.Cgroup{Dir: t.Cgroup})
	case t.Host:
	case t.Launched():
		throttle.Look(os.Getpid())
	default:
		throttle.Look(t.PID)
	}
	return throttle
}

// Look notes the cgroups that a process of the target is in now. Call it now and then, since a
// cgroup that is removed takes its figures with it.
func (t *Throttle) Look(pid int) {
	if group, ok := proc.ForCPU(proc.Live.Cgroups(proc.Live.Process(pid))); ok {
		t.watch(group)
	}
}

func (t *Throttle) watch(group proc.Cgroup) {
	for _, g := range group.Lineage() {
		throttled, ok := g.Throttled()
		if ok && t.watched[g] == nil && len(t.watched) < mostCgroups {
			t.watched[g] = &quotaUse{before: throttled}
		}
		if use := t.watched[g]; ok && use != nil {
			use.latest, use.cpus = throttled, g.Quota()
		}
	}
}

// Since returns for how many nanoseconds the tightest quota has held the target back, and how many
// CPUs it allows. The time is nil if no CPU controller is in sight.
func (t *Throttle) Since() (ns *int64, cpus float64) {
	for g, use := range t.watched {
		if throttled, ok := g.Throttled(); ok {
			use.latest = throttled
		}
		if held := int64(use.latest - use.before); ns == nil || held > *ns {
			ns, cpus = &held, use.cpus
		}
	}
	if ns != nil && *ns == 0 {
		cpus = 0
	}
	return ns, cpus
}
