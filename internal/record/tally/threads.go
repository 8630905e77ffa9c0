package tally

import (
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	maxEndedThreads = 10_000
	maxMergedNames  = 1000
	// liveDivisor shrinks both for a live view, where each snapshot copies every row.
	liveDivisor = 50
)

// Threads holds the threads that have ended. Its zero value is ready for use.
type Threads struct {
	// Live is observe.Options.Live.
	Live bool

	// Host keeps more rows for ended threads, which then stand for many services.
	Host bool

	ended  []profile.Thread
	totals profile.Counts
	// byName indexes the rows of ended that stand for many threads.
	byName map[[3]string]int
	merged int
}

// Ended takes a copy of a thread's final counts.
func (t *Threads) Ended(thread profile.Thread) {
	t.totals.Add(&thread.Counts)
	thread.Exited = true
	mostThreads, mostNames := maxEndedThreads, maxMergedNames
	if t.Live {
		mostThreads, mostNames = mostThreads/liveDivisor, mostNames/liveDivisor
	}
	if t.Host {
		mostThreads, mostNames = min(mostThreads, maxMergedNames), maxMergedNames/2
	}
	if len(t.ended) < mostThreads {
		t.ended = append(t.ended, listed(thread))
		return
	}
	if t.byName == nil {
		t.byName = map[[3]string]int{}
	}
	// As room runs out, a row first stands for all of a cgroup, and then for all the rest.
	key := [3]string{thread.Name, thread.Process, thread.Cgroup}
	if _, known := t.byName[key]; !known && len(t.byName) >= mostNames {
		key[0], key[1] = profile.Other, profile.Other
	}
	if _, known := t.byName[key]; !known && len(t.byName) >= 2*mostNames {
		key[2] = profile.Other
	}
	i, known := t.byName[key]
	if !known {
		i, t.byName[key] = len(t.ended), len(t.ended)
		t.ended = append(t.ended, profile.Thread{Name: key[0], Process: key[1], Cgroup: key[2], Exited: true})
	}
	thread = listed(thread)
	t.ended[i].Add(&thread.Counts)
	t.ended[i].Merged++
	t.merged++
}

// List returns the live threads and the ended ones, and their sum, in memory that the caller owns.
// Latency histograms are left in the sum alone.
func (t *Threads) List(live []profile.Thread) (threads []profile.Thread, totals profile.Counts) {
	totals.Add(&t.totals)
	for i := range live {
		totals.Add(&live[i].Counts)
	}
	totals.Sort()
	threads = make([]profile.Thread, 0, len(live)+len(t.ended))
	for _, thread := range slices.Concat(live, t.ended) {
		threads = append(threads, listed(thread))
	}
	return threads, totals
}

// Warnings says what did not fit. No total is short because of it.
func (t *Threads) Warnings() []string {
	if t.merged == 0 || t.Live || t.Host {
		return nil
	}
	return []string{fmt.Sprintf("more than %s threads ended: the last %s are listed by name only",
		units.Count(maxEndedThreads), units.Count(t.merged))}
}

// listed returns a sorted deep copy of a thread, without histograms.
func listed(thread profile.Thread) profile.Thread {
	counts := thread.Counts
	counts.Syscalls = slices.Clone(counts.Syscalls)
	for i := range counts.Syscalls {
		counts.Syscalls[i].Latency = nil
	}
	thread.Counts = profile.Counts{}
	thread.Add(&counts)
	thread.Sort()
	return thread
}
