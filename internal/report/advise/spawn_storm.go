package advise

import (
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

const (
	minSpawns = 100
	// A process or thread that uses more CPU time than this did work that outweighs its start.
	briefProcessNS = 10e6
	briefThreadNS  = 1e6
	// minSpawnShare of the CPU time leaves out a build, where each compiler has a few brief helpers.
	minSpawnShare = 0.1
	// maxPerSpawn is how many crossings a site can make for each spawn and still be part of starting it.
	maxPerSpawn = 64
)

var spawnCalls = []string{"clone", "clone3", "fork", "vfork"}

// spawnStorm finds processes and threads that are started for very little work each.
func spawnStorm(a *analysis) {
	var processes, threads brief
	for i := range a.Threads {
		switch t := &a.Threads[i]; {
		case !t.Exited || t.TID == a.Target.PID && t.Merged == 0:
		case t.Syscall("exit").Count == 0:
			// Threads that die with their process were started by its runtime, and are part of its cost.
			processes.add(a, t, briefProcessNS, t.PID == t.TID)
		default:
			threads.add(a, t, briefThreadNS, true)
		}
	}
	tasks, noun := processes, "process"
	if threads.count > processes.count {
		tasks, noun = threads, "thread"
	}
	spawns := a.open.calls(spawnCalls...).foreground()
	n := min(tasks.count, spawns.count())
	saving := tasks.tollNS + a.costOfSome(spawns, n) + a.costOfEach(n, "wait4", "waitid")
	if n < minSpawns || !a.worth(saving) || saving < minSpawnShare*a.cpuNS {
		return
	}
	name, _ := commonest(tasks.names)
	var countedFrom sites // The tasks are counted exactly, but the calls that start them may be sampled.
	if n < tasks.count {
		countedFrom = spawns
	}
	r := report{
		rule: "spawn-storm", savingNS: saving, blamed: spawns,
		also: a.open.where(func(s *profile.Site) bool {
			return float64(s.Count) <= maxPerSpawn*n && (s.Kind != profile.KindSwitch && !slices.Contains(writeCalls, s.Name))
		}),
		summary: fmt.Sprintf("%s, most of them named %s, started and soon ended, with ~%s of crossings each",
			a.amount(n, noun, countedFrom), name, units.Duration(saving/n)),
		fix: fix{
			general: "Do the work in this process, or give one child many items.",
			golang:  "Do the work in Go instead of through os/exec, or give one child many items, as arguments or on its stdin.",
			c:       "Call a library instead of system, popen or fork, or give one child many items, as arguments or on its stdin.",
			rust:    "Do the work in Rust instead of through Command, or give one child many items, as arguments or on its stdin.",
		},
		catch: "The figure counts all of their crossings, and the part that was real work remains. State and crashes are no longer kept apart.",
	}
	if noun == "thread" {
		r.fix = fix{
			general: "Keep a pool of threads, and hand them the work through a queue.",
			golang:  "A goroutine that ends under runtime.LockOSThread takes its thread with it: unlock first, or keep the goroutine.",
		}
	}
	a.report(r)
}

// brief sums the tasks that ended after little CPU time.
type brief struct {
	count, tollNS float64
	names         map[string]int64
}

func (b *brief) add(a *analysis, t *profile.Thread, limitNS float64, counted bool) {
	n := max(t.Merged, 1)
	tollNS := toll.Of(&t.Counts, a.Prices).NS()
	cpuNS := tollNS
	if t.Time != nil {
		cpuNS = float64(t.Time.OnCPUNS - t.Time.ObserverNS)
	}
	if cpuNS > limitNS*float64(n) {
		return
	}
	b.tollNS += tollNS
	if counted {
		if b.names == nil {
			b.names = map[string]int64{}
		}
		b.count += float64(n)
		b.names[t.Name] += int64(n)
	}
}
