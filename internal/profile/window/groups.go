package window

import (
	"cmp"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

// An Owner says whose some threads are. The fields that a grouping leaves out are zero.
type Owner struct {
	// PID is 0 for ended processes that share a row.
	PID                              int
	Process, Cgroup, Container, Unit string
}

// The ways to group a host's threads: each keeps that part of an Owner which tells its groups apart.
var (
	ByProcess = func(o Owner) Owner { return o }
	ByProgram = func(o Owner) Owner { o.PID = 0; return o }
	ByCgroup  = func(o Owner) Owner { o.PID, o.Process = 0, ""; return o }
	ByUnit    = func(o Owner) Owner { return Owner{Unit: o.Unit} }
)

// A Group sums the threads of one Owner.
type Group struct {
	Owner
	Syscalls, TollNS, HeldNS, RunnableNS int64
	// Alive says that one of its threads has not ended.
	Alive bool
}

// Groups sums a profile's threads by one of the ways above, the largest toll first.
func Groups(p *profile.Profile, by func(Owner) Owner) []Group {
	var groups []Group
	indexes := map[Owner]int{}
	for i := range p.Threads {
		t := &p.Threads[i]
		owner := by(Owner{t.PID, cmp.Or(t.Process, t.Name), t.Cgroup, p.Containers[t.Cgroup], toll.UnitOf(t.Cgroup)})
		at, known := indexes[owner]
		if !known {
			at, indexes[owner] = len(groups), len(groups)
			groups = append(groups, Group{Owner: owner})
		}
		g := &groups[at]
		calls, _ := t.Total(profile.KindSyscall)
		g.Syscalls, g.TollNS, g.Alive = g.Syscalls+calls, g.TollNS+int64(toll.Of(&t.Counts, p.Prices).NS()), g.Alive || !t.Exited
		if t.Time != nil {
			g.HeldNS, g.RunnableNS = g.HeldNS+t.Time.HeldNS, g.RunnableNS+t.Time.RunnableNS
		}
	}
	return largestFirst(groups, func(g Group) int64 { return g.TollNS })
}
