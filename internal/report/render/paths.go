package render

import (
	"iter"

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
