// Package window cuts the stretch between two snapshots out of a cumulative profile.
package window

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// EndedThreads names the row for what was done by threads that are no longer listed one by one.
const EndedThreads = "(ended threads)"

// Between returns what happened after one snapshot and up to a later one of the same session.
//
// Calls, sites and ended threads with nothing in that time are left out. So are the figures that
// cannot be subtracted, such as maxima, and a site's objects, traits and arguments.
func Between(before, after *profile.Profile) *profile.Profile {
	return &profile.Profile{
		Backend: after.Backend, Target: after.Target, Host: after.Host, Prices: after.Prices,
		Started: after.Started.Add(time.Duration(before.DurationNS)), DurationNS: after.DurationNS - before.DurationNS,
		Complete: after.Complete, Warnings: after.Warnings,
		Totals:  subtract(&after.Totals, &before.Totals),
		Threads: threadsBetween(before, after),
		Sites:   sitesBetween(before.Sites, after.Sites),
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
	// A merged row takes over a thread's whole past, so its own growth would count that twice.
	if rest := subtract(&after.Totals, &explained); sum(&rest) > 0 {
		threads = append(threads, profile.Thread{Name: EndedThreads, Exited: true, Counts: rest})
	}
	return threads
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

// StackKey is equal for sites of one kind and name whose frames read the same.
func StackKey(site *profile.Site) string {
	var key strings.Builder
	key.WriteString(string(site.Kind) + "\x00" + site.Name)
	for _, frame := range site.Stack {
		for _, part := range []string{frame.Function, frame.File, strconv.Itoa(frame.Line), frame.Module} {
			key.WriteByte(0)
			key.WriteString(part)
		}
	}
	return key.String()
}

func sitesBetween(before, after []profile.Site) []profile.Site {
	earlier, _ := byStack(before)
	later, order := byStack(after)
	sites := []profile.Site{}
	for _, key := range order {
		site := later[key]
		if old := earlier[key]; old != nil {
			addSite(site, old, -1)
		}
		if site.Count > 0 || profile.Value(site.WaitNS) > 0 {
			sites = append(sites, *site)
		}
	}
	return sites
}

// byStack returns copies, which hold only the figures that add up.
func byStack(sites []profile.Site) (index map[string]*profile.Site, order []string) {
	index = make(map[string]*profile.Site, len(sites))
	for i := range sites {
		s := &sites[i]
		key := StackKey(s)
		if index[key] == nil {
			order = append(order, key)
			index[key] = &profile.Site{
				Kind: s.Kind, Name: s.Name, Function: s.Function, File: s.File, Line: s.Line, Stack: s.Stack,
				Truncated: s.Truncated, Language: s.Language, Hint: s.Hint, Background: s.Background, Threads: map[string]int64{},
			}
		}
		addSite(index[key], s, 1)
	}
	return index, order
}

func addSite(to, from *profile.Site, sign int64) {
	add := func(a, b int64) int64 { return max(a+sign*b, 0) }
	to.Estimated = to.Estimated || from.Estimated
	to.Count, to.Bytes = add(to.Count, from.Count), add(to.Bytes, from.Bytes)
	if from.CPUNS != nil {
		to.CPUNS = new(add(profile.Value(to.CPUNS), *from.CPUNS))
	}
	if from.WaitNS != nil {
		to.WaitNS = new(add(profile.Value(to.WaitNS), *from.WaitNS))
	}
	for name, count := range from.Threads {
		to.Threads[name] = add(to.Threads[name], count)
	}
}
