package top

import (
	"cmp"
	"fmt"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/window"
)

var groupings = map[view]func(window.Owner) window.Owner{processes: window.ByProcess, cgroups: window.ByCgroup, services: window.ByUnit}

// groupRows splits a host, or the cgroup or unit that was chosen.
func groupRows(w *profile.Profile, v view, within scope) (rows []row) {
	outer := groupings[within.group]
	for _, g := range window.Groups(w, groupings[v]) {
		if outer == nil || outer(g.Owner) == within.owner {
			rows = append(rows, row{
				scope: scope{group: v, owner: g.Owner}, label: groupLabel(v, g.Owner),
				values: []float64{float64(g.TollNS), float64(g.HeldNS), float64(g.RunnableNS), float64(g.Syscalls)},
			})
		}
	}
	return rows
}

func groupLabel(v view, o window.Owner) string {
	switch {
	case v == services:
		return cmp.Or(o.Unit, "(no unit)")
	case v == cgroups && o.Container != "":
		return o.Container + "  " + o.Cgroup
	case v == cgroups:
		return cmp.Or(o.Cgroup, "(unknown)")
	}
	label := processName(o)
	if home := cmp.Or(o.Container, o.Unit); home != "" {
		label += "  " + home
	}
	return label
}

func processName(o window.Owner) string {
	switch {
	case o.PID != 0:
		return fmt.Sprintf("%s (%d)", o.Process, o.PID)
	case o.Process == window.EndedThreads:
		return o.Process
	}
	return o.Process + " (ended)"
}
