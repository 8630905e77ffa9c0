package advise

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	// A lock needs many waits if they are short, and a few if they are long.
	minLockWaits, minLongWaits = 200, 3
	// minLockStallNS is how long one wait has to take for a server's clients to notice it.
	minLockStallNS  = 25e6
	mostOtherTakers = 3
)

const inStrippedMusl = `^(libc\.so|ld-musl\S*)\+0x`

var muslFrame = regexp.MustCompile(inStrippedMusl)

// lockContention finds locks that several threads want. Idle workers wait on futexes too, but for a
// condition, a semaphore or a channel.
func lockContention(a *analysis) {
	longHolds(a)
	futexes := a.open.calls(futexCalls...).foreground()
	waits := futexes.where(func(s *profile.Site) bool {
		if len(s.Stack) > 0 && !isOwn(s.Stack) || inChannel(s) {
			return false // a runtime's own lock, which no line of the user's takes
		}
		// Stripped, musl has no names for its own locks.
		inMusl := len(s.Stack) > 0 && muslFrame.MatchString(s.Stack[0].Function)
		named := (inMusl || within(s, "mutex", "Mutex", "rwlock", "RwLock", "lll_lock", "__lock")) && mostly(s, profile.TraitShortWait)
		return (named || mostly(s, profile.TraitLockWait)) && !waitsForWork(s) || s.Reason == profile.ReasonLock && namesLock(s)
	})
	// The locks of Java and Python park each thread on a futex of its own, so only the line tells them apart.
	locks := waits.groupBy(func(s *profile.Site) string {
		if name := soleObject(s); name != "" && !isManaged(s) {
			return name
		}
		return lineOf(s)
	})
	for _, lock := range locks {
		users := futexes.atLinesOf(lock)
		addresses := lock.objects()
		if len(addresses) > 0 && !isManaged(lock[0]) {
			users = futexes.where(func(s *profile.Site) bool { return soleObject(s) == addresses[0].Name || slices.Contains(lock, s) })
		}
		threads := a.threadsWaitingAt(lock)
		saving, waitNS := a.withColdStarts(a.cost(users), users.count()), max(lock.heldNS(), lock.mostly(profile.TraitLockWait).waitNS())/float64(threads)
		// A futex counts as one lock only if a site keeps coming back to it.
		often := len(addresses) > 0 && users.objects()[0].Count >= minLockWaits && a.worth(saving)
		long := a.worthWaiting(waitNS) && lock.count() >= max(minLongWaits, float64(threads))
		if often || long {
			a.report(report{topic: "lock-contention", savingNS: saving, waitNS: waitNS, blamed: lock, also: users, summary: lockSummary(a, lock, threads)})
		}
	}
}

// longHolds finds a server that stalls while another thread works under a lock.
func longHolds(a *analysis) {
	for _, stalls := range a.stallsByFunction(func(s *profile.Stall) bool {
		if s.Reason != profile.ReasonLock || s.NS < minLockStallNS || !isOwn(s.Stack) || !a.serves() {
			return false
		}
		held := Meanwhile(s)
		return held != nil && held.State != profile.CauseRunnable && isOwn(held.Stack) && held.Function != s.Function
	}) {
		worst := stalls[0]
		waits := a.open.calls(futexCalls...).where(func(s *profile.Site) bool { return s.Function == worst.Function && s.Reason == profile.ReasonLock })
		a.report(report{
			topic: "lock-contention", waitNS: max(stalledNS(stalls), waits.heldNS()) / float64(stalledThreads(stalls)), blamed: waits, at: worst.Place,
			summary: fmt.Sprintf("%s of up to %s on a lock, which %s released after it %s", units.Plural(len(stalls), "stall"),
				units.Duration(worst.NS), WakerName(worst.WokenBy), Activity(Meanwhile(worst))),
		})
	}
}

func lockSummary(a *analysis, lock sites, threads int) string {
	summary := a.amount(lock.count(), "wait", lock) + " for a lock"
	if threads > 1 {
		summary += fmt.Sprintf(", on %d threads", threads)
	}
	if waitNS := lock.waitNS(); waitNS > 0 {
		summary += ", " + units.Duration(waitNS/lock.count()) + " each"
	}
	if wakers := lock.longestHeld().WokenBy; len(wakers) > 0 && wakers[0].Function != "" {
		summary += "; mostly released at " + lineName(wakers[0].Place)
	}
	var others []string
	for _, line := range lock.byLine()[1:] {
		if name := line[0].Function; len(others) < mostOtherTakers && name != lock[0].Function && !slices.Contains(others, name) {
			others = append(others, name)
		}
	}
	return summary + after("; also taken in ", strings.Join(others, ", "))
}

// threadsWaitingAt counts the threads that may have made the sites' calls. It is at least 1.
func (a *analysis) threadsWaitingAt(of sites) (n int) {
	names := of.threadNames()
	for i := range a.Threads {
		// The first thread has its workers' name, but only waits once for each of them to end.
		t := &a.Threads[i]
		if names[t.Name] && t.Syscall("futex").Count > 0 && (t.TID != t.PID || t.Syscall("futex").Count > int64(len(a.Threads))) {
			n++
		}
	}
	return max(n, 1)
}

func isManaged(s *profile.Site) bool { return s.Language == "java" || s.Language == "python" }

func namesLock(s *profile.Site) bool {
	return mostly(s, profile.TraitLockWait) || within(s, "lock", "Lock", "Monitor", "utex")
}

func waitsForWork(s *profile.Site) bool {
	return within(s, "cond_", "Condvar", "condition_variable", "sem_", "barrier", "Barrier", "thread::park", "pthread_join", "pthread_timedjoin")
}
