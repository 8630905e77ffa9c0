package advise

import (
	"cmp"
	"slices"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// StallCause says in a few words what a stall mostly was: "held up by a lock in futex".
func StallCause(s *profile.Stall) string {
	reason := ReasonName(s.Reason)
	switch {
	case s.Cause == profile.CauseRunnable:
		return "waiting for a CPU" + after(" because of ", reason)
	case s.Cause == profile.CauseBlocked:
		return "held up" + after(" by ", reason) + after(" in ", s.Call)
	case s.Reason == profile.ReasonGarbage:
		return "collecting garbage"
	case s.Reason == profile.ReasonFork:
		return "forking, which copies the page tables,"
	case s.Cause == profile.CauseKernel:
		return "in the kernel for " + cmp.Or(s.Call, "page faults")
	}
	return "computing"
}

// Meanwhile returns what the thread that ended a stall's wait did most during it, with NS summed
// over all the slices in that function. It is nil if that was not seen.
func Meanwhile(s *profile.Stall) *profile.Slice {
	if s.WokenBy == nil || s.WokenBy.By != profile.ByThread {
		return nil
	}
	type activity struct {
		tid                   int
		state, call, function string
	}
	sums := map[activity]int64{}
	var most profile.Slice
	for _, slice := range s.Slices {
		// Threads share names, and those that queue for the same thing did not end the wait.
		queued := slice.State == s.Cause && slice.Call == s.Call && slice.Function == s.Function
		if slice.Thread != s.WokenBy.Thread || slice.TID == s.TID || queued {
			continue
		}
		key := activity{slice.TID, slice.State, slice.Call, slice.Function}
		if sums[key] += slice.NS; sums[key] > most.NS {
			most = slice
			most.NS = sums[key]
		}
	}
	// A sliver of the stall explains nothing.
	const leastShare = 0.1
	if most.NS == 0 || float64(most.NS) < leastShare*float64(s.NS) {
		return nil
	}
	return &most
}

// Activity says what a thread did in a slice: "ran rebuild app.c:21".
func Activity(slice *profile.Slice) string {
	where := Where(slice.Place)
	switch slice.State {
	case profile.CauseBlocked:
		return "waited in " + cmp.Or(slice.Call, "a page fault") + after(" at ", where)
	case profile.CauseRunnable:
		return "waited for a CPU" + after(" at ", where)
	case profile.CauseKernel:
		return "ran in the kernel for " + cmp.Or(slice.Call, "page faults") + after(" at ", where)
	}
	return "ran" + after(" ", where)
}

// stallCount is how many stalls there were, kept or not.
func stallCount(p *profile.Profile) (n int64) {
	for _, bucket := range p.StallCounts {
		n += bucket.Count
	}
	return max(n, int64(len(p.Stalls)))
}

// stallsByFunction groups some of the stalls by where they were, each group with its longest first.
func (a *analysis) stallsByFunction(keep func(*profile.Stall) bool) (grouped [][]*profile.Stall) {
	for i := range a.Stalls {
		s := &a.Stalls[i]
		if !keep(s) {
			continue
		}
		at := slices.IndexFunc(grouped, func(group []*profile.Stall) bool { return group[0].Function == s.Function })
		if at < 0 {
			at, grouped = len(grouped), append(grouped, nil)
		}
		grouped[at] = append(grouped[at], s)
	}
	return grouped
}

func stalledThreads(stalls []*profile.Stall) int {
	tids := map[int]bool{}
	for _, s := range stalls {
		tids[s.TID] = true
	}
	return len(tids)
}

func stalledNS(stalls []*profile.Stall) (ns float64) {
	for _, s := range stalls {
		ns += float64(s.NS)
	}
	return ns
}
