package render

import (
	"cmp"
	"path"
	"slices"
	"strconv"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

// processes ranks the processes, and on a whole host their systemd units and cgroups too.
func (r *textReport) processes() {
	all := toll.Processes(r.p)
	if len(all) < 2 && !r.p.Target.Host {
		return
	}
	r.ranking("Processes", joinEnded(all))
	if !r.p.Target.Host {
		return
	}
	r.ranking("Units", grouped(all, func(p *toll.Process) string { return toll.UnitOf(p.Cgroup) }))
	// On one screen, a cgroup that is a unit's own would only repeat it.
	r.ranking("Cgroups", grouped(all, func(p *toll.Process) string {
		if r.fits() && toll.UnitOf(p.Cgroup) == path.Base(p.Cgroup) {
			return ""
		}
		return p.Cgroup
	}))
}

// joinEnded makes one row of a program's ended processes, if there are several.
func joinEnded(all []toll.Process) []toll.Process {
	runs := map[string]int{}
	for _, p := range all {
		if p.Ended {
			runs[p.Name]++
		}
	}
	isJoined := func(p toll.Process) bool { return p.Ended && (runs[p.Name] > 1 || p.PID == 0) }
	joined := grouped(all, func(p *toll.Process) string {
		if isJoined(*p) {
			return p.Name + " (ended)"
		}
		return ""
	})
	joined = append(joined, slices.DeleteFunc(slices.Clone(all), isJoined)...)
	slices.SortStableFunc(joined, func(a, b toll.Process) int { return cmp.Compare(b.TollNS, a.TollNS) })
	return joined
}

// ranking shows those with the highest toll, and then those with the most CPU time and time held up.
func (r *textReport) ranking(title string, all []toll.Process) {
	most := r.most(usualGroups)
	if r.fits() && title == "Processes" {
		most = usualGroups
	}
	shown, _ := first(all, 0, most)
	for _, figure := range []func(toll.Process) int64{
		func(p toll.Process) int64 { return profile.Value(p.OnCPUNS) },
		func(p toll.Process) int64 { return profile.Value(p.HeldNS) },
	} {
		order := slices.SortedStableFunc(slices.Values(all), func(a, b toll.Process) int { return cmp.Compare(figure(b), figure(a)) })
		for _, p := range order[:min(len(order), (most+1)/2)] {
			if figure(p) > 0 && !slices.ContainsFunc(shown, func(o toll.Process) bool { return o.PID == p.PID && o.Name == p.Name }) {
				shown = append(slices.Clip(shown), p)
			}
		}
	}
	t := newTable(words(title), figures("pid"), figures("on a CPU"), figures("syscalls"), figures("toll"), figures("held up"), words("container"))
	for _, p := range shown {
		pid := ""
		if p.PID != 0 {
			pid = strconv.Itoa(p.PID)
		}
		calls, _ := p.Counts.Total(profile.KindSyscall)
		t.add(p.Name, pid, r.seenTime(p.OnCPUNS), units.Count(calls), r.toll(float64(p.TollNS)), r.seenTime(p.HeldNS), p.Container)
	}
	t.writeTo(r.page)
}

// grouped sums processes by a name, the largest toll first. It leaves out those that get none.
func grouped(all []toll.Process, nameOf func(*toll.Process) string) (groups []toll.Process) {
	indexes := map[string]int{}
	for i := range all {
		p, name := &all[i], nameOf(&all[i])
		if name == "" {
			continue
		}
		at, known := indexes[name]
		if !known {
			at, indexes[name] = len(groups), len(groups)
			groups = append(groups, toll.Process{Name: name, Container: p.Container})
		}
		group := &groups[at]
		if group.Container != p.Container {
			group.Container = ""
		}
		group.Counts.Add(&p.Counts)
		if group.TollNS += p.TollNS; p.HeldNS != nil {
			group.OnCPUNS = new(profile.Value(group.OnCPUNS) + profile.Value(p.OnCPUNS))
			group.HeldNS = new(profile.Value(group.HeldNS) + *p.HeldNS)
		}
	}
	slices.SortStableFunc(groups, func(a, b toll.Process) int { return cmp.Compare(b.TollNS, a.TollNS) })
	return groups
}
