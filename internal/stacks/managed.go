package stacks

import (
	"debug/elf"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks/elffile"
	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

// A hosted runtime is one that was found in a file of a process.
type hosted struct {
	managed.Runtime
	image *image
}

// Runtimes yields the managed runtimes that have been found in the process so far.
func (s *Space) Runtimes() iter.Seq[managed.Runtime] {
	return func(yield func(managed.Runtime) bool) {
		for _, h := range s.runtimes {
			if !yield(h.Runtime) {
				return
			}
		}
	}
}

// detect looks for a runtime in the file behind a new region.
func (s *Space) detect(reg region) {
	im := reg.image
	if len(detectors) == 0 || im == nil || im.data == nil || im.path == vdsoPath || im.isRuntime() || !im.usable() {
		return
	}
	bias, ok := reg.bias()
	if !ok || slices.ContainsFunc(s.runtimes, func(h hosted) bool { return h.image == im }) {
		return
	}
	for _, detect := range detectors {
		im.guard(func() {
			if found := detect(process{s}, loadedFile{im, bias}); found != nil {
				s.runtimes = append(s.runtimes, hosted{found, im})
				im.hostsRuntime = true
			}
		})
	}
}

func (s *Space) forkRuntimes(child *Space) {
	child.runtimes = nil
	for _, h := range s.runtimes {
		if forked := h.Fork(process{child}); forked != nil {
			child.runtimes = append(child.runtimes, hosted{forked, h.image})
		}
	}
}

// process implements managed.Process.
type process struct{ space *Space }

var errReadLimit = errors.New("too much of the process's memory was asked for")

func (p process) PID() int { return p.space.pid }

func (p process) ReadAt(into []byte, addr int64) (int, error) {
	pid := p.space.pid
	if w := &p.space.resolver.walker; w.space == p.space {
		if w.reads++; w.reads > managed.MaxReads {
			return 0, errReadLimit
		}
		if w.still && w.tid != 0 {
			pid = w.tid // the first thread may have ended
		}
	}
	if len(into) > managed.MaxRead {
		return 0, errReadLimit
	}
	return readProcess(pid, into, uint64(addr))
}

func (p process) Intern(f managed.Frame) managed.FrameID {
	r := p.space.resolver
	known := r.managedFrames[f]
	if known == nil {
		if len(r.managedFrames) == maxManagedFrames {
			r.warn("there were over %d lines of managed code: later ones are not named", maxManagedFrames)
			return managed.FrameID(r.unknown.index)
		}
		frame := f.Frame
		frame.Origin = scriptOrigin(frame)
		known = r.addLocation(&location{isManaged: true, frames: []profile.Frame{frame}, language: f.Language})
		r.managedFrames[f] = known
	}
	return managed.FrameID(known.index)
}

// loadedFile implements managed.File.
type loadedFile struct {
	image *image
	bias  uint64
}

func (f loadedFile) Path() string         { return f.image.path }
func (f loadedFile) Machine() elf.Machine { return f.image.file.Machine }
func (f loadedFile) Bias() uint64         { return f.bias }

func (f loadedFile) ReadAt(into []byte, addr int64) (n int, err error) {
	f.image.guard(func() { n = copy(into, f.image.file.At(uint64(addr)-f.bias)) })
	if n < len(into) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (f loadedFile) Exported(name string) (managed.Symbol, bool) {
	im := f.image
	symbol, asked := im.exported[name]
	if !asked {
		im.guard(func() {
			for found := range im.file.Defined(elf.SHT_DYNSYM, name+"\x00") {
				symbol = found
			}
		})
		if im.exported == nil {
			im.exported = map[string]elffile.Symbol{}
		}
		im.exported[name] = symbol
	}
	return f.loaded(symbol), symbol.Name != ""
}

func (f loadedFile) Symbols(prefix string) iter.Seq[managed.Symbol] {
	var found []managed.Symbol
	f.image.guard(func() {
		for _, table := range []elf.SectionType{elf.SHT_DYNSYM, elf.SHT_SYMTAB} {
			for symbol := range f.image.file.Defined(table, prefix) {
				found = append(found, f.loaded(symbol))
			}
		}
	})
	return slices.Values(found)
}

func (f loadedFile) loaded(symbol elffile.Symbol) managed.Symbol {
	return managed.Symbol{Name: symbol.Name, Addr: symbol.Start + f.bias, Size: symbol.Size}
}
