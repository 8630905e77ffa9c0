package doctor

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

func timeSlice(e *inspection) Check {
	ns, ok := e.IntField(e.proc("sched"), "se.slice")
	found := "The time slice of " + e.who()
	if !ok || e.pid == 0 {
		ns, ok = e.SliceNS()
		found = "The base time slice"
	}
	for _, file := range []string{"/sys/kernel/debug/sched/min_granularity_ns", "/proc/sys/kernel/sched_min_granularity_ns"} {
		if !ok { // before EEVDF
			ns, ok = e.Int(file)
			found = "The shortest time slice"
		}
	}
	if !ok {
		return cannotTell("This kernel shows its time slice only to root, under /sys/kernel/debug/sched, and only where debugfs is mounted.")
	}
	c := Check{
		Status: OK, Found: found + " is " + units.Duration(ns) + ".",
		Cost: "A thread that shares its CPU may wait that long, rounded up to a tick, for each other runnable task. See `ringtoll model slice`.",
	}
	if e.unfit == Warn && len(e.cpus.Without(isolatedCPUs(e.Tree)...)) > 0 {
		c.Status = Note
		c.Change = "Isolate the CPU, or run the hot thread ahead of the others with `sudo chrt -f -p 1 TID`."
		c.TradeOff = "A real-time thread that spins starves the CPU's kernel threads, and the kernel stops it for up to 50 ms a second to let them run."
	}
	return c
}

// A quota is the CPU limit of one cgroup.
type quota struct {
	dir                string
	v1                 bool
	limitUS, periodUS  int64
	periods, throttled int64
	throttledNS        int64
}

func (e *inspection) quota(dir string, v1 bool) quota {
	q := quota{dir: dir, v1: v1}
	stat := dir + "/cpu.stat"
	q.periods, _ = e.IntField(stat, "nr_periods")
	q.throttled, _ = e.IntField(stat, "nr_throttled")
	if v1 {
		q.limitUS, _ = e.Int(dir + "/cpu.cfs_quota_us")
		q.periodUS, _ = e.Int(dir + "/cpu.cfs_period_us")
		q.throttledNS, _ = e.IntField(stat, "throttled_time")
		return q
	}
	limit, period, _ := strings.Cut(e.Text(dir+"/cpu.max"), " ")
	q.limitUS, _ = strconv.ParseInt(limit, 10, 64) // "max" is none
	q.periodUS, _ = strconv.ParseInt(period, 10, 64)
	us, _ := e.IntField(stat, "throttled_usec")
	q.throttledNS = us * 1000
	return q
}

func (q quota) cpus() float64 { return float64(q.limitUS) / float64(q.periodUS) }

func throttling(e *inspection) Check {
	group, found := proc.ForCPU(proc.FindCgroups(e.Text(e.proc("cgroup")), e.Text("/proc/self/mountinfo")))
	v1 := group.Controller != ""
	if !found {
		return cannotTell("The cgroup of " + e.who() + " is not mounted here.")
	}
	// Any ancestor's quota applies too. The one that has throttled most is the one to change.
	var worst *quota
	for _, above := range group.Lineage() {
		q := e.quota(above.Dir, v1)
		if q.limitUS > 0 && q.periodUS > 0 && (worst == nil || q.throttled > worst.throttled || q.throttled == worst.throttled && q.cpus() < worst.cpus()) {
			worst = &q
		}
	}
	if worst == nil {
		return Check{Status: OK, Found: "No CPU quota limits " + e.who() + "."}
	}
	lift := writeTo(termtext.Shell(worst.dir+"/cpu.max"), "max")
	if v1 {
		lift = writeTo(termtext.Shell(worst.dir+"/cpu.cfs_quota_us"), -1)
	}
	c := Check{
		Status: Note,
		Found: fmt.Sprintf("%s has a quota of %s of a CPU, and was throttled in %s of %s, for %s in all.", worst.dir,
			units.Percent(worst.cpus()), units.Count(worst.throttled), units.Plural(worst.periods, "period"), units.Duration(worst.throttledNS)),
		Cost:     fmt.Sprintf("Once the quota is spent, every thread stops for the rest of the %s period.", units.Duration(worst.periodUS*1000)),
		Change:   "Raise the limit where it is set (CPUQuota=, --cpus, resources.limits.cpu), or lift it now: " + lift + ".",
		TradeOff: "Nothing but its weight then keeps the group from taking its neighbours' CPU time.",
	}
	if worst.throttled > 0 {
		c.Status = Warn
	}
	return c
}
