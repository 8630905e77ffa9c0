package render

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

// A line sums the sites that make one crossing from one line of the user's, whatever called it.
// In a program without line numbers, a function and its nearest callers stand in for the line.
// All of the Go runtime's background is one line.
type line struct {
	// commonest is the site with the highest count.
	commonest *profile.Site
	stacks    int
	names     map[string]int64
	count     int64
	estimated bool
	tollNS    float64
	waitNS    *int64
	bytes     int64
	errnos    map[string]int64
	objects   map[string]int64
	// heldNS is the part of the waiting that was not idle. reasons splits it, and wakers all the
	// waiting by what ended it. areas splits the CPU time in the kernel.
	heldNS                 int64
	reasons, wakers, areas map[string]int64
}

// linesOf returns the lines of one kind, costliest first.
func linesOf(p *profile.Profile, kind profile.Kind) []*line {
	type key struct {
		name, function, file, cause string
		line                        int
		background                  bool
	}
	index := map[key]*line{}
	var lines []*line
	for i := range p.Sites {
		site := &p.Sites[i]
		if site.Kind != kind || site.Count == 0 {
			continue
		}
		k := key{background: true}
		if !site.Background {
			k = key{site.Name, site.Function, site.File, site.Cause, site.Line, false}
			if site.File == "" {
				k.file = strings.Join(chainOf(site), calledBy)
			}
		}
		if index[k] == nil {
			index[k] = &line{
				commonest: site, names: map[string]int64{}, errnos: map[string]int64{}, objects: map[string]int64{},
				reasons: map[string]int64{}, wakers: map[string]int64{}, areas: map[string]int64{},
			}
			lines = append(lines, index[k])
		}
		index[k].add(p, site)
	}
	slices.SortStableFunc(lines, func(a, b *line) int {
		return cmp.Or(cmp.Compare(b.tollNS, a.tollNS), cmp.Compare(b.count, a.count))
	})
	return lines
}

func (l *line) add(p *profile.Profile, site *profile.Site) {
	if site.Count > l.commonest.Count {
		l.commonest = site
	}
	l.stacks++
	l.names[site.Name] += site.Count
	l.count += site.Count
	l.estimated = l.estimated || site.Estimated
	l.tollNS += toll.Site(site, p.Prices)
	l.bytes += site.Bytes
	if site.WaitNS != nil {
		l.waitNS = new(profile.Value(l.waitNS) + *site.WaitNS)
	}
	for name, n := range site.Errnos {
		l.errnos[name] += n
	}
	for _, object := range site.Objects {
		if name := advise.ObjectName(p, object); name != "" {
			l.objects[name] += object.Count
		}
	}
	for _, area := range site.Inside {
		l.areas[area.Area] += area.NS
	}
	if site.HeldNS > 0 {
		l.heldNS += site.HeldNS
		l.reasons[site.Reason] += site.HeldNS
		for i := range site.WokenBy {
			l.wakers[advise.WakerName(&site.WokenBy[i])] += site.WokenBy[i].WaitNS
		}
	}
}

// area names the part of the kernel in which the line spends most.
func (l *line) area() string {
	if sum(l.areas) <= 0 {
		return ""
	}
	largest := byCount(l.areas)[0]
	if largest == profile.AreaOther {
		return ""
	}
	return about(true, units.Percent(float64(l.areas[largest])/float64(sum(l.areas)))) + " in " + largest + " code"
}

func (l *line) name() string {
	names := byCount(l.names)
	if len(names) > 1 {
		return names[0] + ", …"
	}
	return names[0]
}

// detail says what the line's crossings acted on, how large they were and how they failed.
func (l *line) detail() string {
	if l.commonest.Background {
		return ""
	}
	var size, failures string
	failed := sum(l.errnos)
	if l.bytes > 0 && l.count > failed {
		size = about(l.estimated, units.Bytes(max(1, math.Round(float64(l.bytes)/float64(l.count-failed))))) + " a call"
	}
	if failed > 0 {
		commonest := byCount(l.errnos)[0]
		failures = about(l.estimated, units.Percent(float64(l.errnos[commonest])/float64(l.count))) + " " + commonest
	}
	return listed("; ", listed(", ", l.commonest.Cause, size, failures, l.actsOn()), l.area())
}

func (l *line) actsOn() string {
	objects := byCount(l.objects)
	if len(objects) == 0 {
		return ""
	}
	if len(objects) == 1 || strings.HasPrefix(objects[0], "many ") {
		return "on " + objects[0]
	}
	share := min(1, float64(l.objects[objects[0]])/float64(l.count))
	if share >= 0.995 {
		return "nearly all on " + objects[0]
	}
	return fmt.Sprintf("on %s (%s) and others", objects[0], about(l.estimated, units.Percent(share)))
}

func sum(counts map[string]int64) (total int64) {
	for n := range maps.Values(counts) {
		total += n
	}
	return total
}

// stack writes out the commonest stack, innermost frame first, and points at the user's frame.
func (l *line) stack() []string {
	site := l.commonest
	var out []string
	if l.stacks > 1 {
		share := units.Percent(float64(site.Count) / float64(l.count))
		out = append(out, fmt.Sprintf("the commonest of %s, with %s:", units.Plural(l.stacks, "stack"), about(l.estimated, share)))
	}
	at := site.Place()
	if site.Background {
		at.Function = "" // no frame is the user's
	}
	out = append(out, stackLines(at)...)
	if site.Truncated {
		out = append(out, "  (outer frames are missing)")
	}
	return out
}
