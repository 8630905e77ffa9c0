package export

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/window"
)

const (
	// mostGroups is how many programs, cgroups or units have series of their own at a time.
	mostGroups = 200
	// The first so many by toll and by time held up always have, at the expense of the quietest.
	alwaysNamed = 5
	// The series of what has ended stay for a while, so that every scraper sees their last value.
	lingering = 5 * time.Minute
)

// A grouping is one way to split a host among series.
type grouping struct {
	by                          func(window.Owner) window.Owner
	labels                      func(window.Owner) []string
	calls, toll, held, runnable *family
}

func defineGrouping(what string, by func(window.Owner) window.Owner, labels func(window.Owner) []string, names ...string) grouping {
	return grouping{by, labels,
		define(what+"_syscalls_total", "Syscalls made, by "+what+".", names...),
		define(what+"_estimated_toll_seconds_total", "CPU time spent on crossings, by "+what+".", names...),
		define(what+"_held_seconds_total", "Time that threads were held up, by "+what+".", names...),
		define(what+"_runnable_seconds_total", "Time that threads waited for a CPU, by "+what+".", names...),
	}
}

var groupings = [...]grouping{
	defineGrouping("process", window.ByProgram, func(o window.Owner) []string { return []string{o.Process, o.Cgroup, o.Container} },
		"process", "cgroup", "container"),
	defineGrouping("cgroup", window.ByCgroup, func(o window.Owner) []string { return []string{o.Cgroup, o.Container} }, "cgroup", "container"),
	defineGrouping("unit", window.ByUnit, func(o window.Owner) []string { return []string{o.Unit} }, "unit"),
}

// hostMetrics adds up the windows between scrapes. A snapshot's own sums would not do: they fall
// when a process moves to another cgroup, or ends and joins a row for many.
type hostMetrics struct {
	last     profile.Profile
	accounts [len(groupings)]accounts
}

func (h *hostMetrics) collect(p *profile.Profile, out chan<- prometheus.Metric) {
	now := profile.Profile{Target: p.Target, Prices: p.Prices, DurationNS: p.DurationNS, Totals: p.Totals, Threads: p.Threads, Containers: p.Containers}
	w := window.Between(&h.last, &now)
	h.last = now
	for i, g := range groupings {
		if h.accounts[i] == nil {
			h.accounts[i] = accounts{}
		}
		// Names that read the same once escaped must share a series.
		groups := window.Groups(w, func(o window.Owner) window.Owner { return g.by(labelled(o)) })
		h.accounts[i].book(groups, g.by(everyoneElse), time.Duration(p.DurationNS))
		for owner, a := range h.accounts[i] {
			for f, value := range map[*family]int64{g.calls: a.Syscalls, g.toll: a.TollNS, g.held: a.HeldNS, g.runnable: a.RunnableNS} {
				out <- prometheus.MustNewConstMetric(f.desc, prometheus.CounterValue, float64(value)/f.unit, g.labels(owner)...)
			}
		}
	}
}

var everyoneElse = window.Owner{Process: other, Cgroup: other, Unit: other}

func labelled(o window.Owner) window.Owner {
	if o.Process == window.EndedThreads || o.Cgroup == profile.Other || o.Cgroup == other {
		return everyoneElse
	}
	if o.Process == profile.Other {
		o.Process = other
	}
	return window.Owner{Process: labelText(o.Process), Cgroup: labelText(o.Cgroup), Container: labelText(o.Container), Unit: labelText(o.Unit)}
}

type accounts map[window.Owner]*account

type account struct {
	window.Group
	// seen is when it last had a thread, and lateNS its toll in the last window.
	seen   time.Duration
	lateNS int64
}

// book adds a window's groups, of which the largest toll comes first. Those without room go to rest.
func (all accounts) book(groups []window.Group, rest window.Owner, now time.Duration) {
	for _, a := range all {
		a.lateNS = -1
	}
	for _, g := range groups {
		if a := all[g.Owner]; a != nil {
			a.seen, a.lateNS = now, g.TollNS
		}
	}
	maps.DeleteFunc(all, func(o window.Owner, a *account) bool { return o != rest && now-a.seen > lingering })
	if all[rest] == nil {
		all[rest] = &account{}
	}
	all.admitLeaders(groups, rest, now)
	for _, g := range groups {
		if all[g.Owner] == nil && len(all) <= mostGroups {
			all[g.Owner] = &account{seen: now}
		}
		a := cmp.Or(all[g.Owner], all[rest])
		a.Syscalls, a.TollNS, a.HeldNS, a.RunnableNS = a.Syscalls+g.Syscalls, a.TollNS+g.TollNS, a.HeldNS+g.HeldNS, a.RunnableNS+g.RunnableNS
	}
}

func (all accounts) admitLeaders(groups []window.Group, rest window.Owner, now time.Duration) {
	byHeld := slices.SortedStableFunc(slices.Values(groups), func(a, b window.Group) int { return cmp.Compare(b.HeldNS, a.HeldNS) })
	leaders := map[window.Owner]bool{rest: true}
	for i := range min(len(groups), alwaysNamed) {
		if groups[i].TollNS > 0 {
			leaders[groups[i].Owner] = true
		}
		if byHeld[i].HeldNS > 0 {
			leaders[byHeld[i].Owner] = true
		}
	}
	for leader := range leaders {
		if all[leader] != nil {
			continue
		}
		if len(all) > mostGroups {
			others := slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(o window.Owner) bool { return leaders[o] })
			delete(all, slices.MinFunc(others, func(a, b window.Owner) int { return cmp.Compare(all[a].lateNS, all[b].lateNS) }))
		}
		all[leader] = &account{seen: now}
	}
}
