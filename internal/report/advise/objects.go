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
	readCalls  = []string{"read", "pread64", "readv", "preadv", "preadv2", "recv", "recvfrom", "recvmsg"}
	writeCalls = []string{"write", "pwrite64", "writev", "pwritev", "pwritev2", "send", "sendto", "sendmsg"}
	syncCalls  = []string{"fsync", "fdatasync", "sync_file_range", "syncfs", "msync", "sync"}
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

// target names what the sites act on: "/var/log/app.log", or "several TCP sockets".
func (all sites) target() string {
	objects := all.objects()
	switch {
	case len(objects) == 0:
		return "an unnamed descriptor"
	case 2*float64(objects[0].Count) > all.count():
		return objects[0].Name
	}
	for _, o := range all[0].Objects {
		if !isNamed(o) && o.Name != profile.Other && 2*float64(o.Count) > all.count() {
			return o.Name // such as "/var/log/(other)"
		}
	}
	switch kind := objects[0].Kind; kind {
	case descriptor.TCP, descriptor.UDP:
		return "several " + strings.ToUpper(kind) + " sockets"
	case descriptor.Unix:
		return "several unix sockets"
	}
	return objects[0].Name + " and others"
}

// meanSize writes the size of the sites' successful calls.
func (all sites) meanSize() string {
	return units.Bytes(all.bytes() / max(all.count()-all.sum(failures), 1))
}
