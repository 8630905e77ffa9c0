package stacks

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/glob"
	"github.com/ringtoll/ringtoll/internal/base/suggest"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// A Function is all the code, inlined or not, that answers to a name which the user gave.
type Function struct {
	resolver *Resolver
	pattern  string
	word     string // a part of the name that survives mangling
	homes    map[*image]*home
	seen     bool
	hiddenIn string
	tails    map[[2]*location]tailVerdict
}

// A home is what one file holds of a Function.
type home struct {
	bodies  []span // the copies that are called
	inlined []span
	isGo    bool
	// inlinedEntries has, for each inlined copy, an instruction that it is likely to run.
	inlinedEntries []uint64
}

type span struct{ start, end uint64 }

func (h *home) holds(addr uint64) bool {
	within := func(s span) bool { return s.start <= addr && addr < s.end }
	return slices.ContainsFunc(h.bodies, within) || slices.ContainsFunc(h.inlined, within)
}

func (h *home) empty() bool { return len(h.bodies)+len(h.inlined) == 0 }

var (
	identifier = regexp.MustCompile(`[A-Za-z_]\w*`)
	// Parameters and type arguments are no part of the names that frames have.
	decoration = regexp.MustCompile(`(\w)(\([^()]*\)( const)?$|\[[^\]]+\])`)
	receiver   = strings.NewReplacer("(*", "", ")", "")

	typeArguments = regexp.MustCompile(`(\w)<[^<>]*>`)
	traitImpl     = regexp.MustCompile(`^<([^<> ]+)(?: as [^<>]+)?>`)
)

// Function returns the function with a name, which may be a glob. Leading qualifiers may be left
// out: "ring" also names "shop::Till::ring" and "main.(*Till).ring".
func (r *Resolver) Function(name string) *Function {
	f := &Function{resolver: r, pattern: bareName(name), homes: map[*image]*home{}, tails: map[[2]*location]tailVerdict{}}
	if words := identifier.FindAllString(f.pattern, -1); len(words) > 0 && !strings.Contains(name, "operator") {
		f.word = words[len(words)-1]
	}
	return f
}

func bareName(name string) string {
	if strings.ContainsAny(name, "([") {
		name = decoration.ReplaceAllString(name, "$1")
	}
	if strings.Contains(name, "(*") {
		name = receiver.Replace(name)
	}
	return name
}

func (f *Function) matches(name string) bool {
	if !strings.Contains(name, f.word) {
		return false
	}
	name = bareName(name)
	if endMatches(f.pattern, name) {
		return true
	}
	// A pattern that names a trait means that one alone.
	return !strings.Contains(f.pattern, " as ") && endMatches(sourceName(f.pattern), sourceName(name))
}

// sourceName spells a C++ or Rust name as its callers do: without type arguments or anonymous
// namespaces, and with a trait's method under its type.
func sourceName(name string) string {
	name = strings.ReplaceAll(name, "(anonymous namespace)::", "")
	for strings.Contains(name, ">::") {
		shorter := traitImpl.ReplaceAllString(typeArguments.ReplaceAllString(name, "$1"), "$1")
		if shorter == name {
			break
		}
		name = shorter
	}
	return name
}

func endMatches(pattern, name string) bool {
	for !glob.Match(pattern, name) {
		next := strings.IndexAny(name, ":./")
		if next < 0 {
			return false
		}
		name = name[next+1:]
	}
	return true
}

func (f *Function) matchesSymbol(symbol string) bool {
	return symbol == f.pattern || strings.Contains(symbol, f.word) && f.matches(readable(symbol))
}

func (f *Function) homeIn(im *image) *home {
	h := f.homes[im]
	if h == nil {
		h = &home{}
		f.homes[im] = h
		if im.usable() && !im.wasRewritten() {
			im.guard(func() { f.search(im, h) })
		}
	}
	return h
}

func (f *Function) search(im *image, h *home) {
	add := func(start, end uint64, inlined bool) {
		if s := (span{start, end}); inlined {
			h.inlined = append(h.inlined, s)
		} else if !slices.ContainsFunc(h.bodies, func(known span) bool { return known.start == start }) {
			h.bodies = append(h.bodies, s)
		}
	}
	if im.goTable != nil {
		for fn := range im.goTable.All() {
			if f.matches(fn.Name()) {
				add(fn.Start, fn.End, false)
			}
			fn.Inlined(func(name string, start, end uint64) {
				if f.matches(name) {
					add(start, end, true)
					h.inlinedEntries = append(h.inlinedEntries, start)
				}
			})
		}
	}
	h.isGo = !h.empty()
	for symbol := range im.functions().All() {
		if f.matchesSymbol(symbol.Name) {
			add(symbol.Start, symbol.Start+max(symbol.Size, 1), false)
		}
	}
	if im.isRuntime() || im.goTable != nil && im.file.Section(".eh_frame") == nil {
		return
	}
	if info := im.debugInfo(); info != nil {
		info.Functions(func(name, linkage string, spans [][2]uint64, inlined bool) {
			if !f.matches(name) && (!mangled(linkage) || !f.matchesSymbol(linkage)) {
				return
			}
			for _, s := range spans {
				add(s[0], s[1], inlined)
			}
			if inlined {
				// Small pieces are often hoisted into the caller, and run whether the function does or not.
				longest := slices.MaxFunc(spans, func(a, b [2]uint64) int { return cmp.Compare(a[1]-a[0], b[1]-b[0]) })
				h.inlinedEntries = append(h.inlinedEntries, longest[0])
			}
		})
	}
}

// allHomes searches every file that a process has mapped so far.
func (f *Function) allHomes() map[*image]*home {
	for _, im := range f.resolver.images {
		f.homeIn(im)
	}
	homes := maps.Clone(f.homes)
	maps.DeleteFunc(homes, func(_ *image, h *home) bool { return h.empty() })
	return homes
}

// Modules names the files that hold the function, of all that any process has mapped.
func (f *Function) Modules() (modules []string) {
	for im := range f.allHomes() {
		modules = append(modules, im.module)
	}
	if modules == nil && f.seen {
		return []string{jitModule}
	}
	slices.Sort(modules)
	return modules
}

// HiddenIn names a file in which a stack was Unsure because its inlined calls cannot be seen, or is "".
func (f *Function) HiddenIn() string { return f.hiddenIn }

// IsGo reports whether Go code has the function.
func (f *Function) IsGo() bool {
	for im, h := range f.allHomes() {
		if h.isGo && im.goTable != nil {
			return true
		}
	}
	return false
}

// Hint returns suggest.Hint for the name, from the functions of the target's own files.
func (f *Function) Hint() string {
	var names []string
	add := func(name string) {
		if words := identifier.FindAllString(name, -1); len(words) > 0 {
			names = append(names, words[len(words)-1])
		}
	}
	for _, im := range f.resolver.images {
		if im.isRuntime() || !im.usable() {
			continue
		}
		im.guard(func() {
			if im.goTable != nil {
				for fn := range im.goTable.All() {
					add(fn.Name())
				}
			}
			for symbol := range im.functions().All() {
				add(readable(symbol.Name))
			}
		})
	}
	slices.Sort(names)
	return suggest.Hint(f.word, slices.Compact(names))
}

// Entries returns where the function's copies begin in a process, those that are called first.
// complete says that it has no others, which are inlined and need not be entered at their start.
// Its namesakes in libc count only if no other file has it, and then own is false.
func (f *Function) Entries(s *Space) (addrs []uint64, complete, own bool) {
	var inLibc []uint64
	complete = true
	for reg := range s.regions.all() {
		if reg.image == nil || f.homeIn(reg.image).empty() {
			continue
		}
		h, found := f.homeIn(reg.image), &addrs
		if reg.image.isRuntime() {
			found = &inLibc
		}
		bias, ok := reg.bias()
		complete = complete && ok && len(h.inlined) == 0
		for i := range len(h.bodies) + len(h.inlinedEntries) {
			addr := bias
			if i < len(h.bodies) {
				addr += h.bodies[i].start
			} else {
				addr += h.inlinedEntries[i-len(h.bodies)]
			}
			if ok && reg.start <= addr && addr < reg.end && !slices.Contains(*found, addr) && len(*found) < maxEntries {
				*found = append(*found, addr)
			}
		}
	}
	if addrs == nil {
		return inLibc, complete, false
	}
	return addrs, complete && inLibc == nil, true
}

// maxEntries is more than any CPU has breakpoints.
const maxEntries = 32

// An Answer says whether a stack is beneath a function.
type Answer uint8

// The answers. Unsure is for a stack on which the function could be, unseen.
const (
	No Answer = iota
	Unsure
	Yes
)

// Above reports whether the function was running when a stack was taken. If it had left by a tail
// call, and so has no frame, the stack that is returned shows the jump in the frame's place.
func (f *Function) Above(t Trace) (Answer, ID) {
	r := f.resolver
	locations := r.locationsOf(t.ID)
	unreadable := false
	for _, s := range locations {
		if f.isAt(s) {
			f.seen = true
			return Yes, t.ID
		}
		unreadable = unreadable || s.image != nil && s.image.path != vdsoPath && s.image.unreadable()
	}
	answer := No
	for i := 1; i < len(locations); i++ {
		verdict := f.leftByTailCall(locations[i], locations[i-1])
		if verdict.answer == Yes {
			return Yes, r.with(t.ID, i, verdict.jump)
		}
		answer = max(answer, verdict.answer)
	}
	if at := slices.IndexFunc(locations, f.mayBeInlinedAt); at >= 0 {
		answer, f.hiddenIn = Unsure, locations[at].image.module
	}
	if len(locations) == 0 || unreadable || (t.Truncated || t.Guessed) && !r.Background(t.ID) {
		answer = Unsure
	}
	return answer, t.ID
}

// mayBeInlinedAt reports whether a location is in a file that has the function, in code that has no
// debug information.
func (f *Function) mayBeInlinedAt(s *location) bool {
	if s.image == nil || s.way == outermost || f.homeIn(s.image).empty() {
		return false
	}
	s.name()
	return !s.described && s.frames[0].Origin != profile.OriginRuntime
}

func (f *Function) isAt(s *location) bool {
	if s.jit != nil || s.isManaged {
		s.name()
		return f.matches(s.frames[0].Function)
	}
	return s.image != nil && f.homeIn(s.image).holds(s.addr)
}
