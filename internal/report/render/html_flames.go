package render

import (
	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

// flames is the data that web/flame.js draws.
type flames struct {
	Frames []flameFrame `json:"frames"`
	Graphs []flameGraph `json:"graphs"`
}

type flameFrame struct {
	Name   string         `json:"name"`
	Where  string         `json:"where"`
	Origin profile.Origin `json:"origin"`
}

// A flameGraph is a tree, as lists with one entry a node. Node 0 is the root, and a node comes
// after its parent. Counts and times include those of the nodes beneath.
type flameGraph struct {
	Kind  profile.Kind `json:"kind"`
	Title string       `json:"title"`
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
	var all flames
	indexes := map[profile.Frame]int{}
	intern := func(frame profile.Frame) int {
		index, known := indexes[frame]
		if !known {
			index = len(all.Frames)
			indexes[frame] = index
			where := position(frame.File, frame.Line)
			if where == "" {
				where = frame.Module
			}
			all.Frames = append(all.Frames, flameFrame{termtext.Text(shortFunction(frame.Function)), termtext.Text(where), frame.Origin})
		}
		return index
	}
	root := intern(profile.Frame{Function: "all", Origin: profile.OriginRuntime})
	for _, kind := range profile.Kinds {
		g := flameGraph{Kind: kind, Title: kindTitles[kind], children: map[[2]int]int{}}
		g.child(-1, root)
		for site := range sitesOf(p) {
			if site.Kind != kind || site.Count == 0 {
				continue
			}
			ns := flameTime(site, p.Prices)
			node := g.add(0, site, ns)
			for _, frame := range pathOf(site) {
				node = g.add(g.child(node, intern(frame)), site, ns)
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

func (g *flameGraph) add(node int, site *profile.Site, ns int64) int {
	g.Counts[node] += site.Count
	g.Times[node] += ns
	if site.Estimated {
		g.Estimated[node] = 1
	}
	return node
}
