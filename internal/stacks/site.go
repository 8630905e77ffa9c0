package stacks

import (
	"bytes"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks/cfi"
	"github.com/ringtoll/ringtoll/internal/stacks/gotab"
)

// A site is one instruction that has been met on a stack. A return address is filed under the
// byte before it, which belongs to the call.
type site struct {
	index uint32
	way   way
	// injected marks a function that the Go runtime makes a thread call from wherever it was.
	injected bool
	row      cfi.Row
	image    *image
	jit      *jit
	addr     uint64 // as linked; an offset in the file if that is unusable

	call     lazy[call]
	shape    lazy[shape]
	frames   []profile.Frame
	language string
}

// A way says how to get from a site to its caller.
type way uint8

const (
	byGuess   way = iota // no table covers it
	byRow                // its row says how
	outermost            // it has no caller
	deadEnd              // it has one that cannot be found
)

func (im *image) newSite(offset uint64) *site {
	s := im.resolver.addSite(&site{image: im, addr: offset})
	im.sites[offset] = s
	if im.usable() {
		if addr, ok := im.file.CodeAddr(offset); ok {
			s.addr = addr
			im.guard(s.findWay)
		}
	}
	return s
}

func (s *site) findWay() {
	im := s.image
	if fn, ok := im.goTable.Find(s.addr); ok {
		s.findGoWay(fn)
		return
	}
	row, ok := im.row(s.addr)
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
	const entryStub = 64 // the most that start-up code without tables is taken to span
	entry := im.file.Entry
	switch {
	case ok && row.Start == entry && !row.Signal, !ok && entry != 0 && s.addr-entry < entryStub:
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
	default:
		if symbol, ok := im.symbolAt(s.addr); ok && symbol.Start == entry {
			s.way = outermost
		}
	}
}

func (s *site) findGoWay(fn gotab.Func) {
	a := s.image.arch
	size, _ := fn.FrameSize(s.addr)
	s.way, s.row = byRow, goRow(a, size)
	s.row.Start, s.row.End = fn.Start, fn.End
	switch fn.Name() {
	case "runtime.asyncPreempt", "runtime.sigpanic", "runtime.sigpanic0":
		s.injected = true
	case "runtime.mcall", "runtime.sigreturn__sigaction", "runtime.sigreturn":
		s.way = outermost // what follows is the scheduler's business, not the goroutine's
	case "runtime.morestack":
		s.way = deadEnd
	case "runtime.systemstack", "runtime.asmcgocall", "runtime.nanotime1", "runtime.walltime", "time.now", "runtime.vgetrandom1":
		// These move to the thread's own stack, and only the frame pointer leads back.
		switch {
		case a == arch386:
			s.way = deadEnd
		case size > 0 && a == archARM64:
			s.row.CFA = registerPlus(a.fp, 8+size)
		case size > 0:
			s.row.CFA = a.record.CFA
		}
	}
	if fn.Outermost() {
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
