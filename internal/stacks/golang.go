package stacks

import (
	"bytes"
	"debug/buildinfo"
	"net/url"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// goModules are the paths of the modules that a Go program was built from.
type goModules struct {
	main string
	deps []string
}

func (im *image) readGoModules() *goModules {
	m := &goModules{}
	if info, err := buildinfo.Read(bytes.NewReader(im.data)); err == nil {
		m.main = info.Main.Path
		if m.main == "" && strings.HasPrefix(info.Path, "cmd/") {
			m.main = "cmd" // Go's own tools record no module
		}
		for _, dep := range info.Deps {
			// Built from a list of files, a program has its own module among the others.
			if m.main == "" && dep.Version == "(devel)" {
				m.main = dep.Path
			} else {
				m.deps = append(m.deps, dep.Path)
			}
		}
	}
	return m
}

// goPackage returns the import path in a function's name.
func goPackage(function string) string {
	name, _, _ := strings.Cut(function, "[")
	last := strings.LastIndexByte(name, '/') + 1
	dot := strings.IndexByte(name[last:], '.')
	if dot < 0 {
		return ""
	}
	pkg := name[:last+dot]
	if plain, err := url.PathUnescape(pkg); err == nil { // the linker escapes dots in the last element
		return plain
	}
	return pkg
}

func (im *image) goOrigin(function string) profile.Origin {
	m, pkg := im.modules.get(im.readGoModules), goPackage(function)
	within := func(module string) bool {
		rest, ok := strings.CutPrefix(strings.TrimSuffix(pkg, "_test"), module)
		return ok && module != "" && (rest == "" || rest[0] == '/')
	}
	first, _, _ := strings.Cut(pkg, "/")
	switch {
	case strings.Contains(function, "._Cfunc_"):
		return profile.OriginRuntime // cgo's stub
	case pkg == "main":
		return profile.OriginOwn
	case slices.ContainsFunc(m.deps, func(dep string) bool { return within(dep) && (!within(m.main) || len(dep) > len(m.main)) }):
		return profile.OriginLibrary
	case within(m.main):
		return profile.OriginOwn
	case !strings.Contains(first, "."):
		return profile.OriginRuntime
	case m.main == "":
		return profile.OriginOwn
	}
	return profile.OriginLibrary
}

// resumeGoroutine moves a walk from the thread's own stack to where its goroutine stopped. That
// is recorded in runtime.g, which begins alike in every release. Its place in runtime.m varies, so
// it is known by what it holds.
func (w *walker) resumeGoroutine() bool {
	const stackLow, stackHigh, thread, savedSP, savedPC = 0, 8, 48, 56, 64
	const machineBytes = 256 // the start of runtime.m, in which curg lies
	resume := func(pc, sp uint64) bool {
		w.resumeAt(pc, sp)
		return true
	}
	switch {
	case w.arch != archAMD64:
		return false
	case w.goroutine.SP != 0:
		return resume(w.goroutine.PC, w.goroutine.SP)
	case !w.has(r14):
		return false
	}
	word := func(addr uint64) uint64 {
		v, _ := w.Word(addr) // 0 fails the tests below
		return v
	}
	used, g0 := w.used, w.values[r14]
	defer func() { w.used = used }()
	m := word(g0 + thread)
	if m == 0 || word(m) != g0 {
		return false
	}
	for field := m + wordSize; field < m+machineBytes; field += wordSize {
		g := word(field)
		if g < pageSize || g == g0 || word(g+thread) != m {
			continue
		}
		if sp := word(g + savedSP); sp > word(g+stackLow) && sp < word(g+stackHigh) {
			return resume(word(g+savedPC), sp)
		}
	}
	return false
}

// goUpkeep are the functions beneath which the Go runtime works for itself.
var goUpkeep = []string{
	"runtime.sysmon", "runtime.schedule", "runtime.findRunnable", "runtime.mcall", "runtime.mstart1",
	"runtime.templateThread", "runtime.gcBgMarkWorker", "runtime.bgsweep", "runtime.bgscavenge",
	"runtime.forcegchelper", "runtime.ensureSigM", "os/signal.signal_recv", "runtime.updateMaxProcsGoroutine",
	"runtime.sigtramp", "runtime.sigtrampgo", "runtime.sigreturn__sigaction", "runtime.sigreturn",
	"runtime.asyncPreempt", "runtime.mstart", "runtime.gopreempt_m",
}

// Background reports whether a stack is the Go runtime's own upkeep: its monitor, an idle
// scheduler, the collector's workers, or the handling of a preemption signal.
func (r *Resolver) Background(id ID) bool {
	for _, s := range r.locationsOf(id) {
		if s.image == nil || s.image.goTable == nil {
			continue
		}
		s.name()
		for _, f := range s.frames {
			if f.Origin != profile.OriginRuntime {
				return false
			}
			// A closure counts too: the walk may have ended at a switch of stacks just above it.
			if name, _, _ := strings.Cut(f.Function, ".func"); slices.Contains(goUpkeep, name) {
				return true
			}
		}
	}
	return false
}
