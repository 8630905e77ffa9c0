// Package window cuts the stretch between two snapshots out of a cumulative profile.
package window

import (
	"cmp"
	"slices"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// EndedThreads names the row for what was done by threads that are no longer listed one by one.
const EndedThreads = "(ended threads)"

// Between returns what happened after one snapshot and up to a later one of the same session.
//
// Calls, sites and ended threads with nothing in that time are left out. So are the figures that
// cannot be subtracted, such as maxima, and a site's objects, traits and arguments. Its StallCounts
// are complete, but it lists only the stalls that are among the longest of the whole run.
func Between(before, after *profile.Profile) *profile.Profile {
	return &profile.Profile{
		Backend: after.Backend, Target: after.Target, Host: after.Host, Prices: after.Prices,
		Started: after.Started.Add(time.Duration(before.DurationNS)), DurationNS: after.DurationNS - before.DurationNS,
		Complete: after.Complete, Warnings: after.Warnings,
		Totals:  subtract(&after.Totals, &before.Totals),
		Threads: threadsBetween(before, after),
		Sites:   sitesBetween(before.Sites, after.Sites),
		CPU:     hotspotsBetween(before.CPU, after.CPU),
		Peers:   peersBetween(before.Peers, after.Peers),
		Stalls:  stallsBetween(before, after), StallNS: after.StallNS,
		StallCounts: subtractRows(after.StallCounts, before.StallCounts, func(c profile.StallCount) int64 { return c.UpToNS }, subtractStallCount),
		ThrottledNS: subtractSeen(after.ThrottledNS, before.ThrottledNS, less), QuotaCPUs: after.QuotaCPUs,
		Containers: after.Containers,
	}
}

func threadsBetween(before, after *profile.Profile) []profile.Thread {
	earlier, _ := byID(before.Threads)
	later, order := byID(after.Threads)
	threads := []profile.Thread{}
	var explained profile.Counts
	explained.Add(&before.Totals)
	for _, id := range order {
		thread, old := *later[id], cmp.Or(earlier[id], &profile.Thread{})
		if thread.Exited && old.Exited && sum(&thread.Counts) == sum(&old.Counts) {
			continue
		}
		thread.Counts = subtract(&thread.Counts, &old.Counts)
		explained.Add(&thread.Counts)
		threads = append(threads, thread)
	}
	if after.Target.Host {
		for _, row := range mergedBetween(before, after, later) {
			explained.Add(&row.Counts)
			threads = append(threads, row)
		}
	}
	// A merged row takes over a thread's whole past, so its own growth would count that twice.
	if rest := subtract(&after.Totals, &explained); sum(&rest) > 0 {
		threads = append(threads, profile.Thread{Name: EndedThreads, Exited: true, Counts: rest})
	}
	return threads
}

// mergedBetween returns what the rows for many ended threads gained, less the past of the threads
// that joined them. On a host, such rows are all that is known of short-lived processes.
func mergedBetween(before, after *profile.Profile, listed map[[2]int]*profile.Thread) []profile.Thread {
	merged := func(p *profile.Profile) []profile.Thread {
		return slices.DeleteFunc(slices.Clone(p.Threads), func(t profile.Thread) bool { return t.Merged == 0 })
	}
	key := func(t profile.Thread) [3]string { return [3]string{t.Name, t.Process, t.Cgroup} }
	rows := subtractRows(merged(after), merged(before), key, func(a, b profile.Thread) (profile.Thread, bool) {
		a.Merged, a.Counts = a.Merged-b.Merged, subtract(&a.Counts, &b.Counts)
		return a, a.Merged > 0
	})
	for i := range before.Threads {
		gone := &before.Threads[i]
		if gone.Merged > 0 || listed[[2]int{gone.PID, gone.TID}] != nil {
			continue
		}
		// It may have changed its name or its cgroup before it ended.
		for _, isLikely := range []func(profile.Thread) bool{
			func(row profile.Thread) bool { return key(row) == key(*gone) },
			func(row profile.Thread) bool { return row.Cgroup == gone.Cgroup && row.Name == profile.Other },
			func(row profile.Thread) bool { return row.Cgroup == gone.Cgroup },
			func(profile.Thread) bool { return true },
		} {
			holdsIt := func(row profile.Thread) bool { return isLikely(row) && sum(&row.Counts) >= sum(&gone.Counts) }
			if at := slices.IndexFunc(rows, holdsIt); at >= 0 {
				rows[at].Counts = subtract(&rows[at].Counts, &gone.Counts)
				break
			}
		}
	}
	return rows
}

// byID joins the threads that had the same id one after another, under the name of a live one.
func byID(threads []profile.Thread) (index map[[2]int]*profile.Thread, order [][2]int) {
	index = make(map[[2]int]*profile.Thread, len(threads))
	for i := range threads {
		thread := &threads[i]
		id := [2]int{thread.PID, thread.TID}
		switch first := index[id]; {
		case thread.Merged > 0:
		case first == nil:
			index[id], order = thread, append(order, id)
		default:
			both := *first
			if first.Exited {
				both = *thread
			}
			both.Counts = profile.Counts{}
			both.Add(&first.Counts)
			both.Add(&thread.Counts)
			index[id] = &both
		}
	}
	return index, order
}

func sum(c *profile.Counts) (n int64) {
	for _, kind := range profile.Kinds {
		total, _ := c.Total(kind)
		n += total
	}
	return n
}
