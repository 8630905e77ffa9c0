package render

import (
	"cmp"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

// flames is the data that web/flame.js draws.
type flames struct {
	Frames []flameFrame `json:"frames"`
	Graphs []flameGraph `json:"graphs"`

	indexes map[profile.Frame]int
}

type flameFrame struct {
	Name   string         `json:"name"`
	Where  string         `json:"where"`
	Origin profile.Origin `json:"origin"`
}

// A flameGraph is a tree, as lists with one entry a node. Node 0 is the root, and a node comes
// after its parent. Counts and times include those of the nodes beneath.
type flameGraph struct {
	// Kind is that of a crossing, or "wall" for a graph that has times and no counts.
	Kind  string `json:"kind"`
	Title string `json:"title"`
	// TimeTitle says what the times are, and is empty when there are none.
	TimeTitle   string    `json:"timeTitle"`
	TimeIsExact bool      `json:"timeIsExact"`
	Parents     []int     `json:"parents"`
	Frames      []int     `json:"frames"`
	Counts      []int64   `json:"counts"`
	Times       []int64   `json:"times"`
	Estimated   []flagBit `json:"estimated"`

	children map[[2]int]int
}

// A flagBit is 0 or 1, which is a fifth as long in JSON as a bool.
type flagBit int

func flamesOf(p *profile.Profile) flames {
	all := flames{indexes: map[profile.Frame]int{}}
	if wall := all.wallGraph(p); p.StallNS > 0 && wall.Times[0] > 0 {
		all.Graphs = append(all.Graphs, wall)
	}
	for _, kind := range profile.Kinds {
		g := all.newGraph(string(kind), kindTitles[kind])
		for site := range sitesOf(p) {
			if site.Kind == kind && site.Count > 0 {
				all.addSite(&g, site, site.Count, flameTime(site, p.Prices), site.Estimated)
			}
		}
		if g.Times[0] > 0 {
			g.TimeTitle = "toll"
			if kind == profile.KindSwitch {
				g.TimeTitle = "waiting"
			}
			g.TimeIsExact = kind == profile.KindSwitch || kind == profile.KindInterrupt
		}
		if g.Counts[0] > 0 {
			all.Graphs = append(all.Graphs, g)
		}
	}
	return all
}

// wallGraph has all of the threads' time but their waits for new work.
func (all *flames) wallGraph(p *profile.Profile) flameGraph {
	g := all.newGraph("wall", "Busy time")
	g.TimeTitle = "time"
	for i := range p.CPU {
		all.addPath(&g, hotspotPath(&p.CPU[i]), 0, p.CPU[i].NS, true)
	}
	for site := range sitesOf(p) {
		switch {
		case site.Kind == profile.KindSwitch:
			wait := profile.Frame{Function: listed(": ", "held up", site.Reason), Origin: originWait}
			all.addPath(&g, append(pathOf(site), wait), 0, site.HeldNS, true)
		case site.Kind != profile.KindInterrupt: // the samples include these
			all.addSite(&g, site, 0, int64(toll.Site(site, p.Prices)), true)
		}
	}
	// A host's total is that of many more processes than have stacks.
	if t := p.Totals.Time; t != nil && !p.Target.Host {
		all.addPath(&g, []profile.Frame{{Function: "(waiting for a CPU)", Origin: originWait}}, 0, t.RunnableNS, false)
	}
	return g
}

const originWait profile.Origin = "wait"

func (all *flames) newGraph(kind, title string) flameGraph {
	g := flameGraph{Kind: kind, Title: title, children: map[[2]int]int{}}
	g.child(-1, all.intern(profile.Frame{Function: "all", Origin: profile.OriginRuntime}))
	return g
}

func (all *flames) intern(frame profile.Frame) int {
	index, known := all.indexes[frame]
	if !known {
		index, all.indexes[frame] = len(all.Frames), len(all.Frames)
		where := cmp.Or(position(frame.File, frame.Line), frame.Module)
		all.Frames = append(all.Frames, flameFrame{termtext.Text(shortFunction(frame.Function)), termtext.Text(where), frame.Origin})
	}
	return index
}

// addSite gives kernel frames a time and no count, since they come from samples of the CPU.
func (all *flames) addSite(g *flameGraph, site *profile.Site, count, ns int64, estimated bool) {
	path := pathOf(site)
	inside, rest := kernelPaths(site, ns)
	all.addPath(g, path, count, rest, estimated)
	for _, k := range inside {
		all.addPath(g, slices.Concat(path, k.frames), 0, k.ns, estimated)
	}
}

func (all *flames) addPath(g *flameGraph, path []profile.Frame, count, ns int64, estimated bool) {
	if count <= 0 && ns <= 0 {
		return
	}
	node := 0
	for depth := 0; ; depth++ {
		g.Counts[node], g.Times[node] = g.Counts[node]+count, g.Times[node]+ns
		if estimated {
			g.Estimated[node] = 1
		}
		if depth == len(path) {
			return
		}
		node = g.child(node, all.intern(path[depth]))
	}
}

func flameTime(site *profile.Site, prices profile.Prices) int64 {
	switch site.Kind {
	case profile.KindSwitch:
		return profile.Value(site.WaitNS)
	case profile.KindSignal:
		return int64(float64(site.Count) * prices.SignalNS)
	}
	return int64(toll.Site(site, prices))
}

func (g *flameGraph) child(parent, frame int) int {
	node, known := g.children[[2]int{parent, frame}]
	if !known {
		node = len(g.Parents)
		g.children[[2]int{parent, frame}] = node
		g.Parents, g.Frames = append(g.Parents, parent), append(g.Frames, frame)
		g.Counts, g.Times, g.Estimated = append(g.Counts, 0), append(g.Times, 0), append(g.Estimated, 0)
	}
	return node
}
