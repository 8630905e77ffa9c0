package profile

import (
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/glob"
)

// A Place is a stack with the frame at which it is reported: the user's own, if it has one.
type Place struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	// Through names the library that this frame called, if the stack goes on through one.
	Through string `json:"through,omitempty"`
	// Stack has the innermost frame first.
	Stack []Frame `json:"stack"`
}

// PlaceOf picks the user's frame from a stack.
func PlaceOf(stack []Frame) Place {
	if len(stack) == 0 {
		return Place{Stack: []Frame{}}
	}
	at := OwnIndex(stack)
	p := Place{Function: stack[at].Function, File: stack[at].File, Line: stack[at].Line, Stack: stack}
	if stack[at].Origin == OriginOwn {
		p.Through = libraryCalled(stack[:at])
	}
	return p
}

// Place returns where the site is.
func (s *Site) Place() Place {
	return Place{Function: s.Function, File: s.File, Line: s.Line, Through: s.Through, Stack: s.Stack}
}

// SetPlace moves the site.
func (s *Site) SetPlace(p Place) {
	s.Function, s.File, s.Line, s.Through, s.Stack = p.Function, p.File, p.Line, p.Through, p.Stack
}

// Places yields every place in the profile, always in the same order, for the caller to read or change.
func (p *Profile) Places() iter.Seq[*Place] {
	return func(yield func(*Place) bool) {
		for i := range p.Sites {
			place := p.Sites[i].Place()
			more := yield(&place)
			if p.Sites[i].SetPlace(place); !more {
				return
			}
		}
		for _, place := range p.otherPlaces() {
			if !yield(place) {
				return
			}
		}
	}
}

func (p *Profile) otherPlaces() (places []*Place) {
	for i := range p.Sites {
		for j := range p.Sites[i].WokenBy {
			places = append(places, &p.Sites[i].WokenBy[j].Place)
		}
	}
	for i := range p.CPU {
		places = append(places, &p.CPU[i].Place)
	}
	for i := range p.Peers {
		places = append(places, &p.Peers[i].Place)
	}
	for i := range p.Stalls {
		stall := &p.Stalls[i]
		if places = append(places, &stall.Place); stall.WokenBy != nil {
			places = append(places, &stall.WokenBy.Place)
		}
		for j := range stall.Slices {
			places = append(places, &stall.Slices[j].Place)
		}
	}
	return places
}

// withOwnPlaces returns a copy whose places can be changed without changing those of p.
func (p *Profile) withOwnPlaces() *Profile {
	c := *p
	c.Sites, c.CPU, c.Peers, c.Stalls = slices.Clone(p.Sites), slices.Clone(p.CPU), slices.Clone(p.Peers), slices.Clone(p.Stalls)
	for i := range c.Sites {
		c.Sites[i].WokenBy = slices.Clone(c.Sites[i].WokenBy)
	}
	for i := range c.Stalls {
		stall := &c.Stalls[i]
		if stall.Slices = slices.Clone(stall.Slices); stall.WokenBy != nil {
			stall.WokenBy = new(*stall.WokenBy)
		}
	}
	return &c
}

// goPlumbing matches the functions of Go's that say little about why a call was made: first all
// of them, and then only those that every call passes through.
var goPlumbing = []*regexp.Regexp{
	regexp.MustCompile(`^(internal/.*|syscall|runtime|os|net|io|bufio|sync|time)\.`),
	regexp.MustCompile(`^(internal/.*|syscall)\.`),
}

// OwnIndex returns the index of the innermost frame of the user's, or failing that of the nearest
// thing to one. It is 0 for an empty stack.
func OwnIndex(stack []Frame) int {
	for _, origin := range []Origin{OriginOwn, OriginLibrary} {
		if i := slices.IndexFunc(stack, func(f Frame) bool { return f.Origin == origin }); i >= 0 {
			return i
		}
	}
	// Where a script runs on the standard library alone, its frames say more than the interpreter's.
	if i := slices.IndexFunc(stack, Frame.IsScript); i >= 0 {
		return i
	}
	for _, plumbing := range goPlumbing {
		if i := slices.IndexFunc(stack, func(f Frame) bool { return !plumbing.MatchString(f.Function) }); i >= 0 {
			return i
		}
	}
	return 0
}

// OwnGlobs are the user's patterns for the functions, files or modules that are their own.
type OwnGlobs []string

// Match reports whether a pattern names the frame. A file may be named by its last elements, and
// "dir/" stands for the files beneath it.
func (globs OwnGlobs) Match(f Frame) bool {
	return slices.ContainsFunc(globs, func(pattern string) bool {
		if glob.Match(pattern, f.Function) || glob.Match(pattern, f.Module) || f.Library != "" && glob.Match(pattern, f.Library) {
			return true
		}
		file := path.Clean(pattern)
		if strings.HasSuffix(pattern, "/") {
			file += "/*"
		}
		return f.File != "" && (glob.Match(file, f.File) || glob.Match("*/"+file, f.File))
	})
}

// Origin says whose the frame is once the globs, if there are any, have replaced the default rule.
func (globs OwnGlobs) Origin(f Frame) Origin {
	switch {
	case globs.Match(f):
		return OriginOwn
	case len(globs) > 0 && f.Origin == OriginOwn:
		return OriginLibrary
	}
	return f.Origin
}

// ChooseOwn picks the user's frame of every stack anew, and reports whether any frame matched.
func (p *Profile) ChooseOwn(globs OwnGlobs) (matched bool) {
	origins := map[Frame]Origin{} // stacks repeat their frames many times over
	for place := range p.Places() {
		if len(place.Stack) == 0 {
			continue
		}
		stack := slices.Clone(place.Stack) // places share stacks
		for i, f := range stack {
			if _, known := origins[f]; !known {
				origins[f] = globs.Origin(f)
			}
			stack[i].Origin = origins[f]
			matched = matched || stack[i].Origin == OriginOwn
		}
		*place = PlaceOf(stack)
	}
	return matched
}
