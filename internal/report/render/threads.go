package render

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/glob"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// OnlyThreads returns the part of p that belongs to the threads whose name matches pattern.
// It has no timeline and no latency histograms, which are kept for the whole target only.
// The empty pattern keeps everything.
func OnlyThreads(p *profile.Profile, pattern string) (*profile.Profile, error) {
	if pattern == "" {
		return p, nil
	}
	part := *p
	part.Totals, part.Threads, part.Sites, part.Timeline = profile.Counts{}, nil, nil, nil
	names := map[string]int64{}
	for i := range p.Threads {
		thread := &p.Threads[i]
		names[thread.Name]++
		if glob.Match(pattern, thread.Name) {
			part.Threads = append(part.Threads, *thread)
			part.Totals.Add(&thread.Counts)
		}
	}
	if len(part.Threads) == 0 {
		const mostNames = 8
		return nil, fmt.Errorf("no thread's name matches %q; the profile has: %s", pattern,
			firstOf(byCount(names), mostNames))
	}
	if len(part.Threads) == len(p.Threads) {
		return p, nil
	}
	part.Target.Name = fmt.Sprintf("%s, threads %q", p.Target.Name, pattern)
	part.Totals.Sort()
	for _, site := range p.Sites {
		matching := map[string]int64{}
		for name, n := range site.Threads {
			if glob.Match(pattern, name) {
				matching[name] = n
			}
		}
		if sum(matching) > 0 {
			part.Sites = append(part.Sites, shareOf(site, matching))
		}
	}
	narrowTime(&part, pattern)
	return &part, nil
}

// narrowTime keeps the user code, stalls and peers of some threads. What was not seen stays nil.
func narrowTime(part *profile.Profile, pattern string) {
	spots := part.CPU
	part.CPU = part.CPU[:0:0]
	for _, spot := range spots {
		spot.Threads = maps.Clone(spot.Threads)
		maps.DeleteFunc(spot.Threads, func(name string, _ int64) bool { return !glob.Match(pattern, name) })
		if spot.NS = sum(spot.Threads); spot.NS > 0 {
			part.CPU = append(part.CPU, spot)
		}
	}
	slices.SortStableFunc(part.CPU, func(a, b profile.Hotspot) int { return cmp.Compare(b.NS, a.NS) })
	part.Stalls = slices.DeleteFunc(slices.Clone(part.Stalls), func(s profile.Stall) bool { return !glob.Match(pattern, s.Thread) })
	part.StallCounts = nil
	// Exchanges are not counted by thread, so a peer is kept whole if one of these threads talks to it.
	used := map[string]bool{}
	for i := range part.Sites {
		for _, object := range part.Sites[i].Objects {
			_, remote, _ := strings.Cut(object.Name, "->")
			used[object.Name], used[remote] = true, true
		}
	}
	part.Peers = slices.DeleteFunc(slices.Clone(part.Peers), func(peer profile.Peer) bool { return !used[peer.Address] })
}

// shareOf narrows a site to some of its threads. Only the count is kept by thread, so the
// other figures are scaled, and become estimates.
func shareOf(site profile.Site, threads map[string]int64) profile.Site {
	if len(threads) == len(site.Threads) || site.Count == 0 {
		return site
	}
	share := float64(sum(threads)) / float64(site.Count)
	scaled := func(n int64) int64 { return int64(math.Round(float64(n) * share)) }
	site.Count, site.Threads, site.Estimated = sum(threads), threads, true
	for _, ns := range []**int64{&site.CPUNS, &site.WaitNS} {
		if *ns != nil {
			*ns = new(scaled(**ns))
		}
	}
	site.Bytes, site.HeldNS = scaled(site.Bytes), scaled(site.HeldNS)
	site.WokenBy, site.Inside, site.KernelStacks = slices.Clone(site.WokenBy), slices.Clone(site.Inside), slices.Clone(site.KernelStacks)
	for i, waker := range site.WokenBy {
		site.WokenBy[i].Count, site.WokenBy[i].WaitNS = scaled(waker.Count), scaled(waker.WaitNS)
	}
	for i, area := range site.Inside {
		site.Inside[i].NS = scaled(area.NS)
	}
	for i, stack := range site.KernelStacks {
		site.KernelStacks[i].NS = scaled(stack.NS)
	}
	site.Errnos, site.Traits = scaledMap(site.Errnos, scaled), scaledMap(site.Traits, scaled)
	objects, args := site.Objects, site.Args
	site.Objects, site.Args = nil, nil
	for _, object := range objects {
		object.Count, object.Bytes, object.WaitNS = scaled(object.Count), scaled(object.Bytes), scaled(object.WaitNS)
		site.Objects = append(site.Objects, object)
	}
	for _, row := range args {
		row.Count = scaled(row.Count)
		site.Args = append(site.Args, row)
	}
	return site
}

func scaledMap[K comparable](counts map[K]int64, scaled func(int64) int64) map[K]int64 {
	out := make(map[K]int64, len(counts))
	for key, n := range counts {
		out[key] = scaled(n)
	}
	return out
}
