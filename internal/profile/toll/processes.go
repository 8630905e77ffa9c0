package toll

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// A Process sums the threads of one, or those of many that have ended, and then has no pid.
type Process struct {
	PID       int    `json:"pid"`
	Name      string `json:"name"`
	Cgroup    string `json:"cgroup"`
	Container string `json:"container"`
	TollNS    int64  `json:"toll_ns"`
	// OnCPUNS and HeldNS are profile.Time's.
	OnCPUNS *int64         `json:"on_cpu_ns"`
	HeldNS  *int64         `json:"held_ns"`
	Ended   bool           `json:"-"`
	Counts  profile.Counts `json:"-"`
}

// Processes returns those of a profile, the largest toll first.
func Processes(p *profile.Profile) []Process {
	type identity struct {
		pid          int
		name, cgroup string
	}
	list, indexes := []Process{}, map[identity]int{}
	for i := range p.Threads {
		thread := &p.Threads[i]
		id := identity{pid: thread.PID}
		if thread.PID == 0 {
			id = identity{0, cmp.Or(thread.Process, thread.Name), thread.Cgroup}
		}
		at, known := indexes[id]
		if !known {
			at, indexes[id] = len(list), len(list)
			list = append(list, Process{PID: thread.PID, Ended: true})
		}
		if !known || thread.TID == thread.PID && !thread.Exited {
			list[at].Name, list[at].Cgroup, list[at].Container = cmp.Or(thread.Process, thread.Name), thread.Cgroup, p.Containers[thread.Cgroup]
		}
		list[at].Ended = list[at].Ended && (thread.Exited || thread.PID == 0)
		list[at].Counts.Add(&thread.Counts)
	}
	for i := range list {
		if list[i].TollNS = int64(Of(&list[i].Counts, p.Prices).NS()); list[i].Counts.Time != nil {
			list[i].OnCPUNS, list[i].HeldNS = new(list[i].Counts.Time.OnCPUNS), new(list[i].Counts.Time.HeldNS)
		}
	}
	slices.SortStableFunc(list, func(a, b Process) int { return cmp.Compare(b.TollNS, a.TollNS) })
	return list
}

// UnitOf returns the innermost systemd service or scope in a cgroup's path, or "".
func UnitOf(cgroup string) string {
	for _, name := range slices.Backward(strings.Split(cgroup, "/")) {
		if strings.HasSuffix(name, ".service") || strings.HasSuffix(name, ".scope") {
			return name
		}
	}
	return ""
}
