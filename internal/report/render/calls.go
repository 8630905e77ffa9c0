package render

import (
	"cmp"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

// callsOf returns the syscalls, costliest first.
func callsOf(c *profile.Counts, prices profile.Prices) []profile.Syscall {
	return slices.SortedStableFunc(slices.Values(c.Syscalls), func(a, b profile.Syscall) int {
		return cmp.Or(cmp.Compare(toll.Syscall(&b, prices), toll.Syscall(&a, prices)), cmp.Compare(b.Count, a.Count))
	})
}

// withLongestWait adds the call that waited longest to those shown, if it holds most of the waiting.
func withLongestWait(shown, all []profile.Syscall) []profile.Syscall {
	half := profile.Value(sumOfCalls(all).WaitNS) / 2
	for _, call := range all[len(shown):] {
		if profile.Value(call.WaitNS) > half {
			return append(slices.Clip(shown), call)
		}
	}
	return shown
}

func callName(call *profile.Syscall) string {
	if call.ABI != "" {
		return call.Name + " (" + call.ABI + ")"
	}
	return call.Name
}

// backgroundCalls counts, by name, the syscalls that the Go runtime made for its own upkeep.
func backgroundCalls(p *profile.Profile) map[string]int64 {
	counts := map[string]int64{}
	for i := range p.Sites {
		if site := &p.Sites[i]; site.Kind == profile.KindSyscall && site.Background {
			counts[site.Name] += site.Count
		}
	}
	return counts
}

// callNotes says what a row's figures leave unsaid, the most telling first.
func callNotes(call *profile.Syscall, background int64) []string {
	var errno, restarts, unfinished string
	if len(call.Errnos) > 0 {
		errno = byCount(call.Errnos)[0]
		if call.Errnos[errno] < call.Errors {
			errno += ", …"
		}
	}
	if call.Restarts > 0 {
		restarts = units.Plural(call.Restarts, "restart")
	}
	if call.Unfinished > 0 {
		unfinished = units.Count(call.Unfinished) + " unfinished"
	}
	if background > call.Count/2 {
		if background < call.Count-call.Count/20 {
			return []string{"mostly Go runtime"}
		}
		return []string{"Go runtime"}
	}
	return slices.DeleteFunc([]string{errno, restarts, unfinished}, func(note string) bool { return note == "" })
}

// threadsOf returns the threads, with the highest toll first.
func threadsOf(p *profile.Profile) []*profile.Thread {
	threads := make([]*profile.Thread, len(p.Threads))
	tolls := make(map[*profile.Thread]float64, len(threads))
	for i := range p.Threads {
		threads[i] = &p.Threads[i]
		tolls[threads[i]] = toll.Of(&threads[i].Counts, p.Prices).NS()
	}
	slices.SortStableFunc(threads, func(a, b *profile.Thread) int { return cmp.Compare(tolls[b], tolls[a]) })
	return threads
}

func sumOfCalls(calls []profile.Syscall) (total profile.Syscall) {
	for _, call := range calls {
		total.Count += call.Count
		total.Errors += call.Errors
		total.CPUNS = new(profile.Value(total.CPUNS) + profile.Value(call.CPUNS))
		if call.WaitNS != nil {
			total.WaitNS = new(profile.Value(total.WaitNS) + *call.WaitNS)
		}
	}
	return total
}
