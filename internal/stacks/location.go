package stacks

import (
	"bytes"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks/cfi"
	"github.com/ringtoll/ringtoll/internal/stacks/gotab"
)

// A location is one instruction that has been met on a stack. A return address is filed under the
// byte before it, which belongs to the call.
type location struct {
	index uint32
	way   way
	role  goRole
	// injected marks a function that the Go runtime makes a thread call from wherever it was.
	injected      bool
	startsThreads bool // in a new thread it has no caller
	isManaged     bool // a managed runtime named it, and it has neither image nor jit
	isGo          bool
	described     bool // its frames show every call that was inlined there
	row           cfi.Row
	image         *image
	jit           *jit
	addr          uint64 // as linked; an offset in the file if that is unusable

	call     lazy[call]
	shape    lazy[shape]
	epilogue [2]lazy[*cfi.Row] // from this instruction on, and from the next
	frames   []profile.Frame
	language string
	symbol   lazy[string]
	hint     string // set only in the mark that hintLocation makes
}

// A way says how to get from a location to its caller.
type way uint8

const (
	byGuess     way = iota // no table covers it
	byRow                  // its row says how
	outermost              // it has no caller
	toGoroutine            // it grows a goroutine's stack, and has left that stack to do so
	deadEnd                // it has one that cannot be found
)

func (im *image) newLocation(offset uint64) *location {
	s := im.resolver.addLocation(&location{image: im, addr: offset})
	im.locations[offset] = s
	if im.usable() {
		if addr, ok := im.file.CodeAddr(offset); ok {
			s.addr = addr
			im.guard(func() {
				if s.findWay(); im.borrows {
					s.name()
				}
			})
			if len(im.contents) > 0 {
				im.resolver.store.touch(im.contents[0])
			}
		}
	}
	return s
}

func (s *location) findWay() {
	im := s.image
	if fn, ok := im.goTable.Find(s.addr); ok {
		s.findGoWay(fn)
		return
	}
	row, ok := im.row(s.addr)
	if next, found := im.ehFrame.Find(s.addr + 1); found && next.Signal && next.Start == s.addr+1 {
		row, ok = next, true // a trampoline whose table does not cover the byte before it
		row.Start--
	}
	if !ok || !row.Signal || im.arch == archARM64 {
		// A handler returns to the first byte of the trampoline, which then makes a syscall.
		code := []byte(im.arch.sigreturn)
		for _, start := range []uint64{s.addr + 1, s.addr + 1 - uint64(len(code))} {
			if len(code) > 0 && bytes.HasPrefix(im.file.At(start), code) {
				row, ok = im.arch.context, true
				row.Start = start - 1
			}
		}
	}
	switch {
	case im.isEntry(s.addr, row, ok):
		s.way = outermost // what lies above it is argc, whatever its table says
	case ok:
		s.way, s.row = byRow, row
		for _, rule := range row.Saved {
			if rule.Reg == row.Return && rule.Kind == cfi.Undefined {
				s.way = outermost
			}
		}
		if row.Signal && s.addr == row.Start {
			s.addr++ // name the trampoline, not what precedes it
		}
	}
}

// isEntry reports whether addr is in the function with which the kernel starts a program.
func (im *image) isEntry(addr uint64, row cfi.Row, hasRow bool) bool {
	const stubSize = 64 // the most that start-up code with neither table nor size is taken to span
	entry := im.file.Entry
	library := strings.Contains(im.module, ".so") && !strings.HasPrefix(im.module, "ld")
	if library || im.path == vdsoPath {
		return false // these can name an entry point too
	}
	if hasRow {
		return row.Start == entry
	}
	symbol, ok := im.symbolAt(addr)
	return ok && symbol.Start == entry || symbol.Size == 0 && addr-entry < stubSize
}

func (s *location) findGoWay(fn gotab.Func) {
	a := s.image.arch
	size, _ := fn.FrameSize(s.addr)
	s.way, s.row, s.isGo = byRow, goRow(a, size), true
	s.row.Start, s.row.End = fn.Start, fn.End
	s.role = goRoleOf[fn.Name()]
	switch fn.Name() {
	case "runtime.asyncPreempt", "runtime.sigpanic", "runtime.sigpanic0":
		s.injected = true
	case "runtime.sigreturn__sigaction", "runtime.sigreturn":
		s.way = outermost
		return
	case "runtime.mcall":
		s.way = outermost // what follows is the scheduler's business, not the goroutine's
	case "runtime.clone":
		s.startsThreads = true
	case "syscall.rawVforkSyscall":
		// On x86 it pops its return address into a register, since the child shares the stack.
		if holder, pops := map[*arch]uint8{archAMD64: r12, arch386: esi}[a]; pops && size == -int64(a.word) {
			s.row.Saved = []cfi.Rule{{Kind: cfi.IsReg, Reg: a.pc, From: holder}}
		}
	case "runtime.morestack":
		s.way = toGoroutine
	case "runtime.cgocallback": // it lays out its frame so that the table holds on either stack
	default:
		// Those that move to the thread's own stack leave only the frame pointer to lead back.
		switch {
		case !fn.MovesStack():
		case a == arch386:
			s.way = deadEnd
		case size > 0 && a == archARM64:
			s.row.CFA = registerPlus(a.fp, 8+size)
		case size > 0:
			s.row.CFA = a.record.CFA
		}
	}
	if s.addr == fn.Start {
		s.way = byRow // it has not left its caller's stack yet
	}
	if fn.Outermost() || strings.HasPrefix(fn.Name(), "_rt0_") {
		s.way = outermost
	}
}

// goRow describes a Go frame of the given size. A function with a frame saves the frame pointer.
func goRow(a *arch, size int64) cfi.Row {
	row := a.leaf
	row.CFA.Offset += size
	switch {
	case size > 0 && a == archARM64:
		row.Saved = []cfi.Rule{savedAt(a.link, -size), savedAt(a.fp, -size-8)}
	case size > 0 && a == archAMD64:
		row.Saved = a.record.Saved
	}
	return row
}
