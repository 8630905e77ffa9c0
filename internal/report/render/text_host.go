package render

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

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
	r.ranking("Processes", all)
	if !r.p.Target.Host {
		return
	}
	r.ranking("Units", grouped(all, func(p *toll.Process) string { return unitOf(p.Cgroup) }))
	// On one screen, a cgroup that is a unit's own would only repeat it.
	r.ranking("Cgroups", grouped(all, func(p *toll.Process) string {
		if r.fits() && unitOf(p.Cgroup) == path.Base(p.Cgroup) {
			return ""
		}
		return p.Cgroup
	}))
}

// ranking shows those with the highest toll, and then those that were held up longest.
func (r *textReport) ranking(title string, all []toll.Process) {
	most := r.most(usualGroups)
	if r.fits() && title == "Processes" {
		most = usualGroups
	}
	shown, _ := first(all, 0, most)
	held := func(p toll.Process) int64 { return profile.Value(p.HeldNS) }
	order := make([]int, len(all))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(held(all[b]), held(all[a])) })
	for _, i := range order[:min(len(order), (most+1)/2)] {
		if i >= most && held(all[i]) > 0 {
			shown = append(slices.Clip(shown), all[i])
		}
	}
	t := newTable(words(title), figures("pid"), figures("syscalls"), figures("toll"), figures("held up"), words("container"))
	for _, p := range shown {
		pid := ""
		if p.PID != 0 {
			pid = strconv.Itoa(p.PID)
		}
		calls, _ := p.Counts.Total(profile.KindSyscall)
		t.add(p.Name, pid, units.Count(calls), r.toll(float64(p.TollNS)), r.seenTime(p.HeldNS), p.Container)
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
			group.HeldNS = new(profile.Value(group.HeldNS) + *p.HeldNS)
		}
	}
	slices.SortStableFunc(groups, func(a, b toll.Process) int { return cmp.Compare(b.TollNS, a.TollNS) })
	return groups
}

// unitOf returns the innermost systemd service or scope in a cgroup's path, or "".
func unitOf(cgroup string) string {
	for _, name := range slices.Backward(strings.Split(cgroup, "/")) {
		if strings.HasSuffix(name, ".service") || strings.HasSuffix(name, ".scope") {
			return name
		}
	}
	return ""
}
