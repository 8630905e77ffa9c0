package advise

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

var (
	readCalls   = []string{"read", "pread64", "readv", "preadv", "preadv2", "recv", "recvfrom", "recvmsg"}
	writeCalls  = []string{"write", "pwrite64", "writev", "pwritev", "pwritev2", "send", "sendto", "sendmsg"}
	pollCalls   = []string{"poll", "ppoll", "select", "_newselect", "pselect6", "epoll_wait", "epoll_pwait", "epoll_pwait2"}
	acceptCalls = []string{"accept", "accept4"}
	futexCalls  = []string{"futex", "futex_time64"}
	syncCalls   = []string{"fsync", "fdatasync", "sync_file_range", "syncfs", "msync", "sync"}
)

// minPerObject is how many calls on one file or path make it the same one again and again.
const minPerObject = 100

// isNamed reports whether an object is one thing, and not a stand-in for many.
func isNamed(o profile.Object) bool {
	return !strings.Contains(o.Name, profile.Other) && o.Name != profile.UnreadablePath && !strings.HasPrefix(o.Name, profile.UnknownDirectory)
}

// objects sums the sites' named objects, the busiest first.
func (all sites) objects() (list []profile.Object) {
	indexes := map[[2]string]int{}
	for _, s := range all {
		for _, o := range s.Objects {
			if !isNamed(o) {
				continue
			}
			i, known := indexes[[2]string{o.Kind, o.Name}]
			if !known {
				i, indexes[[2]string{o.Kind, o.Name}] = len(list), len(list)
				list = append(list, profile.Object{Kind: o.Kind, Name: o.Name})
			}
			list[i].Count += o.Count
			list[i].WaitNS += o.WaitNS
			list[i].Threads = max(list[i].Threads, o.Threads)
		}
	}
	slices.SortStableFunc(list, func(a, b profile.Object) int { return cmp.Compare(b.Count, a.Count) })
	return list
}

// on selects the sites that mostly act on one of the kinds of object.
func (all sites) on(kinds ...string) sites {
	return all.where(func(s *profile.Site) bool { return slices.Contains(kinds, kindOf(s)) })
}

// kindOf returns the kind of object that a site acts on most, or "".
func kindOf(s *profile.Site) string {
	counts := map[string]int64{}
	for _, o := range s.Objects {
		counts[o.Kind] += o.Count
	}
	kind, _ := commonest(counts)
	return kind
}

// soleObject returns the name of the object that takes most of a site's calls, or "".
func soleObject(s *profile.Site) string {
	for _, o := range s.Objects {
		if isNamed(o) && 2*o.Count > s.Count {
			return o.Name
		}
	}
	return ""
}

// onRecurring counts a site's calls on objects that it uses again and again.
func onRecurring(s *profile.Site) (n int64) {
	for _, o := range s.Objects {
		if isNamed(o) && o.Count >= minPerObject {
			n += o.Count
		}
	}
	return n
}

// onBusyFiles counts those of a site's small calls whose file gets many more, so that a buffer would fill.
func (a *analysis) onBusyFiles(s *profile.Site) int64 {
	// A site names only a few objects, but calls that far outnumber the opens must share their files.
	var opens int64
	for _, name := range openCalls {
		opens += a.Totals.Syscall(name).Count
	}
	if s.Count >= minPerObject*opens && s.Count >= minEvents {
		return s.Traits[profile.TraitSmall]
	}
	return min(s.Traits[profile.TraitSmall], max(onRecurring(s), s.Traits[profile.TraitRepeated]))
}

// byObject groups the lines that use one file or socket, since one fix serves them all.
func (all sites) byObject() []sites {
	return all.groupBy(func(s *profile.Site) string { return cmp.Or(soleObject(s), lineOf(s)) })
}

// target names what the sites act on: "/var/log/app.log", or "clients of 10.0.0.1:80".
func (a *analysis) target(of sites) string {
	counts := map[string]int64{}
	for _, s := range of {
		for _, o := range s.Objects {
			counts[ObjectName(a.Profile, o)] += o.Count
		}
	}
	switch name, n := commonest(counts); {
	case name == "":
		return "an unnamed descriptor"
	case len(counts) > 1 && 2*float64(n) <= of.count() && !strings.HasPrefix(name, "many "):
		return name + " and others"
	default:
		return name
	}
}

// with selects the sites that mostly act on connections to a peer.
func (all sites) with(peer *profile.Peer) sites {
	return all.where(func(s *profile.Site) bool {
		var n int64
		for _, o := range s.Objects {
			if o.Name == peer.Address || strings.HasSuffix(o.Name, "->"+peer.Address) {
				n += o.Count
			}
		}
		return 2*n >= s.Count
	})
}

// withClients selects the sites that mostly act on connections which the target accepted.
func (a *analysis) withClients(all sites) sites {
	all = all.on(descriptor.TCP, descriptor.Unix)
	for i := range a.Peers {
		outbound := all.with(&a.Peers[i])
		all = all.where(func(s *profile.Site) bool { return !slices.Contains(outbound, s) })
	}
	return all
}

// meanBytes is the size of the sites' successful calls.
func (all sites) meanBytes() float64 { return all.bytes() / max(all.successes(), 1) }

func (all sites) meanSize() string { return units.Bytes(all.meanBytes()) }

func (all sites) successes() float64 { return all.count() - all.sum(failures) }
