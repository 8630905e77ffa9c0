package follow

import (
	"math"
	"slices"

	"github.com/ringtoll/ringtoll/internal/profile/live"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// Watch chooses the processes of a host whose code is followed. Call it where the callbacks run.
func (f *Follower) Watch(pids []int) {
	var table [live.MaxWatched]uint32
	pids = pids[:min(len(pids), len(table))]
	for i := range table {
		if table[i] = math.MaxUint32; i < len(pids) {
			table[i] = uint32(pids[i])
		}
	}
	_ = f.shared.Watched.Set(table) // a write to mapped memory
	before := f.watched
	f.watched = slices.Clone(pids)
	for id, p := range f.processes {
		if slices.Contains(pids, p.pid) != slices.Contains(before, p.pid) {
			f.readAnew(id, p)
		}
	}
}

func (f *Follower) readAnew(id uint32, p *process) {
	f.forgetFacts(id, p)
	if *p = (process{pid: p.pid, name: p.name, space: f.Resolver.NewSpace(p.pid)}); f.IsWatched(p.pid) {
		_ = p.space.Refresh() // one that has gone sends nothing more
		f.tellOfRuntimes(id, p)
	}
}

// Renew empties the resolver of all but the code of the live processes. Call it where the callbacks run.
func (f *Follower) Renew() {
	f.Resolver.Renew()
	for _, thread := range f.threads {
		thread.Trace, thread.process.space = stacks.Trace{}, f.Resolver.NewSpace(thread.PID)
	}
	for id, p := range f.processes {
		f.readAnew(id, p)
	}
}

// IsWatched reports whether a process's code is followed.
func (f *Follower) IsWatched(pid int) bool {
	return !f.config.Target.Host || slices.Contains(f.watched, pid)
}
