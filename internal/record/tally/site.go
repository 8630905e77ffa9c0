package tally

import (
	"cmp"
	"slices"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// How many thread names and sets of arguments one site tells apart.
const (
	maxThreadNames = 64
	maxArgs        = 16
)

// A site holds the running sums of one profile.Site.
type site struct {
	key siteKey
	// serial orders sites by when they were first seen.
	serial, lastNS int64
	// held is the part of waitNS that was not idle, by its reason.
	held   map[string]int64
	wakers map[wakerKey]wakerSum
	kernel map[string]int64 // by the addresses of a stack there

	count, bytes         int64
	cpuNS, waitNS, maxNS int64
	hasCPU, hasWait      bool
	estimated, truncated bool
	errnos, threads      map[string]int64
	traits               map[profile.Trait]int64
	objects              objects
	args                 []profile.Args
}

// increased adds n to a count in a map, which it makes when first needed.
func increased[K comparable](counts map[K]int64, key K, n int64) map[K]int64 {
	if n == 0 {
		return counts
	}
	if counts == nil {
		counts = map[K]int64{}
	}
	counts[key] += n
	return counts
}

func (s *site) mark(trait profile.Trait, n int64) { s.traits = increased(s.traits, trait, n) }

func (s *site) addThread(name string, n int64) {
	if len(s.threads) >= maxThreadNames && s.threads[name] == 0 {
		name = profile.Other
	}
	s.threads = increased(s.threads, name, n)
}

func (s *site) addTime(cpuNS, waitNS, weight int64) {
	s.addWait(waitNS, weight)
	s.hasCPU = true
	s.cpuNS += cpuNS * weight
	s.maxNS = max(s.maxNS, cpuNS+waitNS)
}

func (s *site) addWait(waitNS, weight int64) {
	s.hasWait = true
	s.waitNS += waitNS * weight
	s.maxNS = max(s.maxNS, waitNS)
}

func (s *site) addArgs(selectors []int, c *Call) {
	if selectors == nil {
		return
	}
	args := profile.Args{Count: c.Weight}
	for _, i := range selectors {
		args.Values[i] = c.Args[i]
	}
	s.countArgs(args)
}

func (s *site) countArgs(args profile.Args) {
	for i := range s.args {
		if s.args[i].Values == args.Values {
			s.args[i].Count += args.Count
			return
		}
	}
	if len(s.args) < maxArgs {
		s.args = append(s.args, args)
	}
}

// merge adds other to s, and shares no memory with it afterwards.
func (s *site) merge(other *site) {
	s.count += other.count
	s.bytes += other.bytes
	s.cpuNS += other.cpuNS
	s.waitNS += other.waitNS
	s.maxNS = max(s.maxNS, other.maxNS)
	s.hasCPU = s.hasCPU || other.hasCPU
	s.hasWait = s.hasWait || other.hasWait
	s.estimated = s.estimated || other.estimated
	s.truncated = s.truncated || other.truncated
	for name, n := range other.errnos {
		s.errnos = increased(s.errnos, name, n)
	}
	for name, n := range other.threads {
		s.addThread(name, n)
	}
	for trait, n := range other.traits {
		s.mark(trait, n)
	}
	for _, args := range other.args {
		s.countArgs(args)
	}
	s.objects.merge(&other.objects)
	for reason, ns := range other.held {
		s.held = increased(s.held, reason, ns)
	}
	for key, sum := range other.wakers {
		s.addWaker(key, sum)
	}
	for stack, ns := range other.kernel {
		s.kernel = increased(s.kernel, stack, ns)
	}
}

// export hands the memory of s, which must not be used again, to the result.
func (s *site) export(place *names) profile.Site {
	slices.SortStableFunc(s.args, func(a, b profile.Args) int { return cmp.Compare(b.Count, a.Count) })
	out := profile.Site{
		Kind: s.key.kind, Name: s.key.name, Cause: s.key.cause, Count: s.count, Estimated: s.estimated,
		Truncated: s.truncated, Language: place.language, Background: place.background, Hint: place.hint,
		Bytes: s.bytes, Errnos: s.errnos, Threads: s.threads, Objects: s.objects.list(), Traits: s.traits, Args: s.args,
	}
	out.SetPlace(place.Place)
	if s.hasCPU {
		out.CPUNS = new(s.cpuNS)
	}
	if s.hasWait {
		out.WaitNS, out.MaxNS = new(s.waitNS), new(s.maxNS)
		for _, reason := range slices.Backward(largestFirst(s.held)) {
			out.HeldNS, out.Reason = out.HeldNS+s.held[reason], reason
		}
	}
	return out
}
