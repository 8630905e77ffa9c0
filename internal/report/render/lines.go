package render

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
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
			index[k] = &line{commonest: site, names: map[string]int64{}, errnos: map[string]int64{}, objects: map[string]int64{}}
			lines = append(lines, index[k])
		}
		index[k].add(site, p.Prices)
	}
	slices.SortStableFunc(lines, func(a, b *line) int {
		return cmp.Or(cmp.Compare(b.tollNS, a.tollNS), cmp.Compare(b.count, a.count))
	})
	return lines
}

func (l *line) add(site *profile.Site, prices profile.Prices) {
	if site.Count > l.commonest.Count {
		l.commonest = site
	}
	l.stacks++
	l.names[site.Name] += site.Count
	l.count += site.Count
	l.estimated = l.estimated || site.Estimated
	l.tollNS += toll.Site(site, prices)
	l.bytes += site.Bytes
	if site.WaitNS != nil {
		l.waitNS = new(profile.Value(l.waitNS) + *site.WaitNS)
	}
	for name, n := range site.Errnos {
		l.errnos[name] += n
	}
	for _, object := range site.Objects {
		l.objects[objectName(object)] += object.Count
	}
}

func objectName(object profile.Object) string {
	plural := cmp.Or(objectPlurals[object.Kind], object.Kind+" sockets")
	switch {
	case object.Name == profile.Other:
		return many + plural
	case strings.HasSuffix(object.Name, profile.Other):
		return many + plural + ", " + strings.TrimSuffix(object.Name, profile.Other) + "*"
	case strings.HasPrefix(object.Name, object.Kind+":"), object.Kind == "file", object.Kind == profile.ObjectPath:
		return object.Name
	}
	return listed(" ", object.Kind, object.Name)
}

const many = "many "

var objectPlurals = map[string]string{
	"file": "files", "pipe": "pipes", "socket": "sockets", "other": "descriptors",
	profile.ObjectPath: "paths", profile.ObjectFutex: "futexes", profile.ObjectPeer: "peers",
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
	return listed(", ", l.commonest.Cause, size, failures, l.actsOn())
}

func (l *line) actsOn() string {
	objects := byCount(l.objects)
	if len(objects) == 0 {
		return ""
	}
	if len(objects) == 1 || strings.HasPrefix(objects[0], many) {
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
	own := slices.IndexFunc(site.Stack, func(f profile.Frame) bool { return f.Function == site.Function && f.Line == site.Line })
	for i, frame := range site.Stack {
		mark, inlined := "  ", ""
		if i == own && !site.Background {
			mark = "> "
		}
		if frame.Inlined {
			inlined = "(inlined)"
		}
		where := position(frame.File, frame.Line)
		if where == "" && frame.Module != "" && isNamed(frame.Function) {
			where = path.Base(frame.Module)
		}
		out = append(out, mark+listed(gap, shortFunction(frame.Function), where, inlined))
	}
	if site.Truncated {
		out = append(out, "  (outer frames are missing)")
	}
	return out
}
