package advise

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// sites is a selection from a profile. Sums over it are floats, because rules scale them.
type sites []*profile.Site

func sitesOf(p *profile.Profile) (all sites) {
	for i := range p.Sites {
		if p.Sites[i].Count > 0 {
			all = append(all, &p.Sites[i])
		}
	}
	return all
}

func (all sites) where(keep func(*profile.Site) bool) (kept sites) {
	for _, s := range all {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

// of selects a kind, and with names only those.
func (all sites) of(kind profile.Kind, names ...string) sites {
	return all.where(func(s *profile.Site) bool {
		return s.Kind == kind && (names == nil || slices.Contains(names, s.Name))
	})
}

func (all sites) calls(names ...string) sites { return all.of(profile.KindSyscall, names...) }

// foreground leaves out the Go runtime's upkeep.
func (all sites) foreground() sites {
	return all.where(func(s *profile.Site) bool { return !s.Background })
}

// blamable leaves out the sites that lie wholly in Go's runtime and standard library, which no user can change.
func (all sites) blamable() sites {
	return all.foreground().where(func(s *profile.Site) bool {
		return s.Language != "go" || len(s.Stack) == 0 ||
			slices.ContainsFunc(s.Stack, func(f profile.Frame) bool { return f.Origin != profile.OriginRuntime })
	})
}

// own selects the sites that have a frame of the user's.
func (all sites) own() sites {
	return all.where(func(s *profile.Site) bool { return isOwn(s.Stack) })
}

func isOwn(stack []profile.Frame) bool {
	return slices.ContainsFunc(stack, func(f profile.Frame) bool { return f.Origin == profile.OriginOwn })
}

// busiestLine returns the place to blame: a line of the user's, if those have a fair share.
func (all sites) busiestLine() profile.Place {
	const fairShare = 0.1
	all = all.blamable()
	if own := all.own(); own.count() >= fairShare*all.count() {
		all = own
	}
	if len(all) == 0 {
		return profile.Place{}
	}
	return all.byLine()[0][0].Place()
}

// atLinesOf selects the sites that are at the same lines as any of other.
func (all sites) atLinesOf(other sites) sites {
	lines := map[string]bool{}
	for _, s := range other {
		lines[lineOf(s)] = true
	}
	return all.where(func(s *profile.Site) bool { return lines[lineOf(s)] })
}

// mostly selects the sites at which at least half of the crossings show a trait.
func (all sites) mostly(trait profile.Trait) sites {
	return all.where(func(s *profile.Site) bool { return mostly(s, trait) })
}

func mostly(s *profile.Site, trait profile.Trait) bool { return 2*s.Traits[trait] >= s.Count }

func (all sites) sum(figure func(*profile.Site) int64) (sum float64) {
	for _, s := range all {
		sum += float64(figure(s))
	}
	return sum
}

func (all sites) count() float64 { return all.sum(func(s *profile.Site) int64 { return s.Count }) }

func (all sites) bytes() float64 { return all.sum(func(s *profile.Site) int64 { return s.Bytes }) }

func (all sites) waitNS() float64 {
	return all.sum(func(s *profile.Site) int64 { return profile.Value(s.WaitNS) })
}

// heldUp selects the calls and faults that waited for something which they were owed, and with
// reasons only those. Switches are left out, because they repeat those waits.
func (all sites) heldUp(reasons ...string) sites {
	return all.where(func(s *profile.Site) bool {
		return s.HeldNS > 0 && s.Kind != profile.KindSwitch && !s.Background && (reasons == nil || slices.Contains(reasons, s.Reason))
	})
}

func (all sites) heldNS() float64 { return all.sum(func(s *profile.Site) int64 { return s.HeldNS }) }

// longestHeld needs at least one site.
func (all sites) longestHeld() *profile.Site {
	return slices.MaxFunc(all, func(x, y *profile.Site) int { return cmp.Compare(x.HeldNS, y.HeldNS) })
}

// groups are sites that were split by some key.
type groups []sites

// mostHeld needs at least one group.
func (all groups) mostHeld() sites {
	return slices.MaxFunc(all, func(x, y sites) int { return cmp.Compare(x.heldNS(), y.heldNS()) })
}

func (all sites) showing(trait profile.Trait) float64 {
	return all.sum(func(s *profile.Site) int64 { return s.Traits[trait] })
}

// groupBy splits sites by a key, and returns the groups and their members with the busiest first.
func (all sites) groupBy(key func(*profile.Site) string) groups {
	type group struct {
		sites
		total int64
	}
	var list []*group
	byKey := map[string]*group{}
	for _, s := range slices.SortedStableFunc(slices.Values(all), func(a, b *profile.Site) int { return cmp.Compare(b.Count, a.Count) }) {
		k := key(s)
		if byKey[k] == nil {
			byKey[k] = &group{}
			list = append(list, byKey[k])
		}
		byKey[k].sites = append(byKey[k].sites, s)
		byKey[k].total += s.Count
	}
	slices.SortStableFunc(list, func(a, b *group) int { return cmp.Compare(b.total, a.total) })
	split := make(groups, len(list))
	for i, g := range list {
		split[i] = g.sites
	}
	return split
}

func (all sites) byLine() groups { return all.groupBy(lineOf) }

// byCall also keeps apart the different crossings of one line.
func (all sites) byCall() groups {
	return all.groupBy(func(s *profile.Site) string { return s.Name + "\x00" + lineOf(s) })
}

func lineOf(s *profile.Site) string { return fmt.Sprint(s.Function, "\x00", s.File, "\x00", s.Line) }

// tilde returns the mark for a figure that comes from samples, or "".
func (all sites) tilde() string {
	if slices.ContainsFunc(all, func(s *profile.Site) bool { return s.Estimated }) {
		return "~"
	}
	return ""
}

// onThreadsOf counts the crossings that were made by threads named as those of other.
func (all sites) onThreadsOf(other sites) float64 {
	names := other.threadNames()
	return all.sum(func(s *profile.Site) int64 { return onThreads(s, names) })
}

func onThreads(s *profile.Site, names map[string]bool) (n int64) {
	for name, count := range s.Threads {
		if names[name] {
			n += count
		}
	}
	return n
}

// threadNames leaves out the threads with under a tenth of a site's crossings.
func (all sites) threadNames() map[string]bool {
	const tenth = 10
	names := map[string]bool{}
	for _, s := range all {
		for name, count := range s.Threads {
			if count*int64(max(len(s.Threads), tenth)) >= s.Count {
				names[name] = true
			}
		}
	}
	return names
}

// within reports whether a site's stack has a function, not of the user's, whose name holds one of the words.
func within(s *profile.Site, words ...string) bool {
	return slices.ContainsFunc(s.Stack, func(f profile.Frame) bool {
		return f.Origin != profile.OriginOwn && slices.ContainsFunc(words, func(word string) bool { return strings.Contains(f.Function, word) })
	})
}

// manyOf reports whether so many of a site's calls are enough to judge it by.
func manyOf(s *profile.Site, n int64) bool { return float64(n) >= manyShare*float64(s.Count) }

const manyShare = 0.25

// commonest returns the key with the highest count, and of several the first by name.
func commonest(counts map[string]int64) (key string, n int64) {
	for k, count := range counts {
		if count > n || count == n && k < key {
			key, n = k, count
		}
	}
	return key, n
}

func failures(s *profile.Site) (n int64) {
	for _, count := range s.Errnos {
		n += count
	}
	return n
}
