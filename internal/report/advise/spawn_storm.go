package advise

import (
	"fmt"
	"regexp"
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
	// briefSessionNS is the same for a server's process that serves one connection.
	briefSessionNS = 30e6
	// minSpawnShare of the CPU time leaves out a build, where each compiler has a few brief helpers.
	minSpawnShare = 0.1
	// maxPerSpawn is how many crossings a site can make for each spawn and still be part of starting it.
	maxPerSpawn = 64
)

var spawnCalls = []string{"clone", "clone3", "fork", "vfork"}

// spawnStorm finds processes and threads that are started for very little work each.
func spawnStorm(a *analysis) {
	var processes, threads brief
	accepted := a.all.calls(acceptCalls...).successes()
	perConnection := accepted >= minSpawns && 2*float64(a.Totals.Syscall("execve").Count) < accepted
	processLimitNS := briefProcessNS
	if perConnection {
		processLimitNS = briefSessionNS
	}
	for i := range a.Threads {
		switch t := &a.Threads[i]; {
		case !t.Exited || t.TID == a.Target.PID && t.Merged == 0:
		case t.Syscall("exit").Count == 0:
			// Threads that die with their process were started by its runtime, and are part of its cost.
			processes.add(a, t, processLimitNS, t.PID == t.TID)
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
	name := tasks.commonestName()
	var countedFrom sites // The tasks are counted exactly, but the calls that start them may be sampled.
	if n < tasks.count {
		countedFrom = spawns
	}
	r := report{
		topic: "spawn-storm", savingNS: saving, blamed: spawns,
		also: a.open.where(func(s *profile.Site) bool {
			return float64(s.Count) <= maxPerSpawn*n && (s.Kind != profile.KindSwitch && !slices.Contains(writeCalls, s.Name))
		}),
		summary: fmt.Sprintf("%s, most of them named %s, started and soon ended, with ~%s of crossings each",
			a.amount(n, noun, countedFrom), name, units.Duration(saving/n)),
	}
	switch {
	case noun == "thread": // Of a brief thread's user code, about half is its runtime's setting up.
		r.topic, r.savingNS = "spawn-storm/threads", saving+min(saving, tasks.cpuNS-tasks.tollNS)/2
	case perConnection && 2*accepted >= n:
		// All that such a process does but for its few requests is to start and to end.
		r.topic, r.savingNS = "spawn-storm/connections", saving+tasks.cpuNS-tasks.tollNS
		r.summary = fmt.Sprintf("%s each got a new process, which soon ended, at ~%s of CPU time each",
			a.amount(n, "connection", countedFrom), units.Duration(r.savingNS/n))
	}
	a.report(r)
}

// brief sums the tasks that ended after little CPU time.
type brief struct {
	count, tollNS, cpuNS float64
	names                map[string]int64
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
	b.tollNS, b.cpuNS = b.tollNS+tollNS, b.cpuNS+cpuNS
	if counted {
		if b.names == nil {
			b.names = map[string]int64{}
		}
		b.count += float64(n)
		b.names[t.Name] += int64(n)
	}
}

var serialNumber = regexp.MustCompile(`\d+$`)

// commonestName counts the names that differ only in a last number as one: "Thread-N".
func (b *brief) commonestName() string {
	name, most := commonest(b.names)
	families := map[string]int64{}
	for name, n := range b.names {
		families[serialNumber.ReplaceAllString(name, "N")] += n
	}
	if family, n := commonest(families); n > most {
		return family
	}
	return name
}
