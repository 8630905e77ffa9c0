package render

import (
	"iter"
	"slices"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// sitesOf yields the profile's sites, and one for each interrupt of each thread: an interrupt
// belongs to no line, so the thread that it landed on stands in for a stack.
func sitesOf(p *profile.Profile) iter.Seq[*profile.Site] {
	return func(yield func(*profile.Site) bool) {
		for i := range p.Sites {
			if p.Sites[i].Kind != profile.KindInterrupt && !yield(&p.Sites[i]) {
				return
			}
		}
		for i := range p.Threads {
			stack := []profile.Frame{{Function: "thread " + p.Threads[i].Name}}
			for _, row := range p.Threads[i].Interrupts {
				if !yield(&profile.Site{Kind: profile.KindInterrupt, Name: row.Name, Count: row.Count, CPUNS: &row.NS, Stack: stack}) {
					return
				}
			}
		}
	}
}

// pathOf returns a site's frames as a flame graph stacks them, outermost first. The crossing
// itself is the last, and roots keep apart what is not the user's or is cut short.
func pathOf(site *profile.Site) []profile.Frame {
	frames := make([]profile.Frame, 0, len(site.Stack)+3)
	if site.Background {
		frames = append(frames, profile.Frame{Function: profile.BackgroundLabel, Origin: profile.OriginRuntime})
	}
	if site.Truncated {
		frames = append(frames, profile.Frame{Function: "(outer frames missing)", Origin: profile.OriginRuntime})
	}
	for i := len(site.Stack) - 1; i >= 0; i-- {
		frames = append(frames, site.Stack[i])
	}
	return append(frames, profile.Frame{Function: "[" + site.Name + "]", Origin: originKernel})
}

const originKernel profile.Origin = "kernel"

func hotspotPath(h *profile.Hotspot) []profile.Frame {
	if len(h.Stack) == 0 {
		return []profile.Frame{{Function: "(no stack)", Origin: profile.OriginRuntime}}
	}
	path := pathOf(&profile.Site{Stack: h.Stack, Background: h.Background})
	return path[:len(path)-1] // it makes no crossing
}

// A kernelPath goes on from a crossing into the kernel, outermost frame first.
type kernelPath struct {
	frames []profile.Frame
	ns     int64
}

// kernelPaths shares a site's toll out among its kernel stacks. The rest is the way in and out,
// and the stacks that were too rare to keep.
func kernelPaths(site *profile.Site, tollNS int64) (paths []kernelPath, restNS int64) {
	var sampled float64
	for _, stack := range site.KernelStacks {
		sampled += float64(max(stack.NS, 0))
	}
	restNS = tollNS
	for _, stack := range site.KernelStacks {
		path := kernelPath{ns: int64(float64(stack.NS) * min(1, float64(tollNS)/max(sampled, 1)))}
		if path.ns <= 0 {
			continue
		}
		for _, function := range slices.Backward(stack.Functions) {
			path.frames = append(path.frames, profile.Frame{Function: function, Module: "kernel", Origin: originKernel})
		}
		paths, restNS = append(paths, path), restNS-path.ns
	}
	return paths, restNS
}
