package advise

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	minLockWaits = 200
	// minLockWaitShare of the recording, spent waiting, is a finding however little CPU time it takes.
	minLockWaitShare = 0.1
)

// lockContention finds futex waits for a lock that several threads want. Idle workers wait on
// futexes too, but for a condition, a semaphore or a channel.
func lockContention(a *analysis) {
	futexes := a.open.calls("futex", "futex_time64").foreground()
	waits := futexes.where(func(s *profile.Site) bool {
		named := within(s, "mutex", "Mutex", "rwlock", "RwLock", "lll_lock") && mostly(s, profile.TraitShortWait)
		return (named || mostly(s, profile.TraitLockWait)) && !waitsForWork(s)
	})
	for _, lock := range waits.byObject() {
		// A futex counts as one lock only if a site keeps coming back to it.
		addresses := lock.objects()
		if len(addresses) == 0 || addresses[0].Count < minLockWaits {
			continue
		}
		address := addresses[0]
		users := futexes.where(func(s *profile.Site) bool { return soleObject(s) == address.Name })
		if len(users) == 0 {
			users = lock
		}
		threads := max(address.Threads, users.objects()[0].Threads)
		if threads < 2 && len(lock.mostly(profile.TraitLockWait)) == 0 {
			continue
		}
		summary := fmt.Sprintf("%s for the lock at %s", a.amount(float64(address.Count), "futex wait", lock), address.Name)
		if threads > 1 {
			summary += fmt.Sprintf(", from at least %d threads", threads)
		}
		if address.WaitNS > 0 {
			summary += ", " + units.Duration(address.WaitNS/address.Count) + " each"
		}
		reportLock(a, lock, users, summary)
	}
}

func waitsForWork(s *profile.Site) bool {
	return within(s, "cond_", "Condvar", "condition_variable", "sem_", "barrier", "Barrier", "thread::park", "pthread_join")
}

func reportLock(a *analysis, blamed, users sites, summary string) {
	saving := a.withColdStarts(a.cost(users), users.count())
	if !a.worth(saving) && blamed.waitNS() < minLockWaitShare*a.elapsedNS {
		return
	}
	var others []string
	for _, line := range blamed.byLine()[1:] {
		if name := line[0].Function; len(others) < 3 && name != blamed[0].Function && !slices.Contains(others, name) {
			others = append(others, name)
		}
	}
	if others != nil {
		summary += "; also taken in " + strings.Join(others, ", ")
	}
	a.report(report{
		rule: "lock-contention", savingNS: saving, blamed: blamed, also: users, summary: summary,
		fix: fix{
			general: "Hold the lock for less, with no I/O under it, or split what it guards so that each thread has its own part.",
			c:       "Hold the mutex for less, with no I/O under it, give each thread its own part of the data, or use an atomic for a counter.",
			rust:    "Drop the guard sooner, with no I/O under it, shard what it guards, or use std::sync::atomic for a counter.",
		},
		catch: "Split data gives no single consistent view, and two locks must always be taken in one order.",
	})
}
