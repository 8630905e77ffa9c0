package stacks

import (
	"debug/elf"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/glob"
	"github.com/ringtoll/ringtoll/internal/base/suggest"
)

// A Function is all the code, inlined or not, that answers to a name which the user gave.
type Function struct {
	resolver *Resolver
	pattern  string
	word     string // a part of the name that survives mangling
	homes    map[*image]*home
	seen     bool
	tails    map[[2]*location]tailVerdict
}

// A home is what one file holds of a Function.
type home struct {
	bodies  []span // the copies that are called
	inlined []span
	// described says that debug information has the function. A file can have it for other code
	// alone, or keep it in .dwo files.
	described bool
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
				}
			})
		}
	}
	for symbol := range im.functions().All() {
		if f.matchesSymbol(symbol.Name) {
			add(symbol.Start, symbol.Start+max(symbol.Size, 1), false)
		}
	}
	if im.isRuntime() || im.goTable != nil && im.file.Section(".eh_frame") == nil {
		return
	}
	if info := im.debugInfo(); info != nil {
		info.Functions(func(name, linkage string, start, end uint64, inlined bool) {
			if f.matches(name) || mangled(linkage) && f.matchesSymbol(linkage) {
				h.described = true
				add(start, end, inlined)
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

// InliningHidden reports whether the function is in a program whose inlined calls cannot be seen,
// for want of debug information.
func (f *Function) InliningHidden() (hidden bool) {
	for im, h := range f.allHomes() {
		im.guard(func() { hidden = hidden || im.goTable == nil && !im.isRuntime() && !h.described })
	}
	return hidden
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

// Entries returns where the function's copies begin in a process's main executable. The first
// ones are those that are called; complete says that it has no others, which are inlined and
// need not be entered at their start.
func (f *Function) Entries(s *Space) (addrs []uint64, complete bool) {
	if s.main == nil {
		return nil, false
	}
	h := f.homeIn(s.main)
	for _, body := range slices.Concat(h.bodies, h.inlined) {
		for _, p := range s.main.file.Progs {
			if skip := body.start - p.Vaddr; p.Type == elf.PT_LOAD && skip < p.Filesz {
				addrs = append(addrs, s.addressesOf(s.main, p.Off+skip)...)
			}
		}
	}
	return addrs, len(h.inlined) == 0 && len(addrs) > 0 && len(addrs) == len(h.bodies)
}

func (s *Space) addressesOf(im *image, offset uint64) (addrs []uint64) {
	for _, reg := range s.regions {
		if reg.image == im && offset-reg.offset < reg.end-reg.start {
			addrs = append(addrs, reg.start+offset-reg.offset)
		}
	}
	return addrs
}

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
		unreadable = unreadable || s.image != nil && s.image.path != vdsoPath && (!s.image.usable() || s.image.wasRewritten())
	}
	answer := No
	for i := 1; i < len(locations); i++ {
		verdict := f.leftByTailCall(locations[i], locations[i-1])
		if verdict.answer == Yes {
			return Yes, r.with(t.ID, i, verdict.jump)
		}
		answer = max(answer, verdict.answer)
	}
	if len(locations) == 0 || unreadable || (t.Truncated || t.Guessed) && !r.Background(t.ID) {
		answer = Unsure
	}
	return answer, t.ID
}

func (f *Function) isAt(s *location) bool {
	if s.jit != nil || s.isManaged {
		s.name()
		return f.matches(s.frames[0].Function)
	}
	return s.image != nil && f.homeIn(s.image).holds(s.addr)
}
