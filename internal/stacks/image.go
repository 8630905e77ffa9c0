package stacks

import (
	"bytes"
	"debug/elf"
	"os"
	"path"
	"strings"

	"github.com/ringtoll/ringtoll/internal/stacks/cfi"
	"github.com/ringtoll/ringtoll/internal/stacks/debuginfo"
	"github.com/ringtoll/ringtoll/internal/stacks/elffile"
	"github.com/ringtoll/ringtoll/internal/stacks/gotab"
)

// An image is one version of one file of code. Every part is read when it is first needed.
type image struct {
	resolver  *Resolver
	path      string // as the first process to map it saw it
	module    string
	root      *root
	key       fileKey
	data      []byte
	failure   error                // why there is no data
	locations map[uint64]*location // by offset in the file

	hostsRuntime bool // a managed runtime was found in it

	parsed  bool
	file    *elffile.File // nil if it cannot be used
	arch    *arch
	buildID string
	goTable *gotab.Table
	ehFrame *cfi.Table

	debugFrame lazy[*cfi.Table]
	debugFile  lazy[*elffile.File]
	symbols    lazy[*elffile.Symbols]
	dwarf      lazy[*debuginfo.Info]
	modules    lazy[*goModules]
	libcStart  lazy[uint64]
	rewritten  lazy[bool]
	exports    lazy[map[string][]uint64]
	jumps      map[uint64][]jump         // by the start of their function
	exported   map[string]elffile.Symbol // those asked for; zero if absent
	python     lazy[bool]
}

// A lazy value is computed once. If that panics, it stays zero.
type lazy[T any] struct {
	done  bool
	value T
}

func (l *lazy[T]) get(compute func() T) T {
	if !l.done {
		l.done = true
		l.value = compute()
	}
	return l.value
}

func (r *Resolver) newImage(name string, data []byte) *image {
	return &image{resolver: r, path: name, module: path.Base(name), data: data, locations: map[uint64]*location{}}
}

// imageOf returns the image behind a mapping, or nil if the file only backs generated code.
func (s *Space) imageOf(m Mapping, path string) *image {
	r := s.resolver
	key := fileKey{inode: m.Inode, path: path}
	h, err := s.findMapped(m, path)
	if err == nil {
		defer h.close()
		key = h.key()
	}
	im := r.images[key]
	if im == nil {
		im = r.newImage(path, nil)
		im.root, im.key, im.failure = s.root, key, err
		if err == nil {
			im.data, im.failure = r.mmap(h)
		}
		r.images[key] = im
	}
	if strings.HasPrefix(path, "/memfd:") && s.main != nil {
		isELF := false
		im.guard(func() { isELF = bytes.HasPrefix(im.data, []byte(elf.ELFMAG)) })
		if !isELF {
			return nil
		}
	}
	return im
}

const vdsoPath = "[vdso]"

// vdso returns the kernel's own library. All 64-bit processes have the same, so ringtoll's
// serves; the 32-bit one has to come from a target.
func (s *Space) vdso(m Mapping) *image {
	r, compat := s.resolver, m.End <= 1<<32
	if im := r.vdsos[compat]; im != nil && im.data != nil {
		return im
	}
	pid := s.pid
	if !compat {
		pid = os.Getpid()
		text, _ := os.ReadFile("/proc/self/maps") // if this fails, so does the read below
		for _, own := range parseMaps(text) {
			if own.Path == vdsoPath {
				m = own
			}
		}
	}
	data := make([]byte, min(m.End-m.Start, 1<<20))
	_, err := readProcess(pid, data, m.Start)
	if err == nil && bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		r.vdsos[compat] = r.newImage(vdsoPath, data)
	} else if r.vdsos[compat] == nil {
		r.vdsos[compat] = r.newImage(vdsoPath, nil)
	}
	return r.vdsos[compat]
}

// guard runs code that reads the image, which may be corrupt or be cut short meanwhile.
func (im *image) guard(read func()) {
	if err := elffile.Guard(read); err != nil {
		im.lack("some names", err)
	}
}

func (im *image) lack(what string, cause error) {
	im.resolver.warn("%s in %s are missing: %v", what, im.path, cause)
}

// usable parses the image's headers, and reports whether it can be read.
func (im *image) usable() bool {
	if im.parsed {
		return im.file != nil
	}
	im.parsed = true
	if im.data != nil {
		im.guard(im.parse)
	}
	if im.failure != nil {
		im.lack("names", im.failure)
	}
	return im.file != nil
}

func (im *image) parse() {
	f, err := elffile.Parse(im.data)
	if err != nil {
		im.failure = err
		return
	}
	if im.arch = archs[f.Machine]; im.arch == nil {
		return
	}
	im.file, im.buildID = f, f.BuildID()
	var header, frames cfi.Section
	if p := f.Prog(elf.PT_GNU_EH_FRAME); p != nil {
		header = cfi.Section{Data: f.Segment(p), Addr: p.Vaddr}
	}
	if s := f.Section(".eh_frame"); s != nil {
		frames = cfi.Section{Data: f.Raw(s), Addr: s.Addr}
	} else if addr := cfi.FramesAddr(header, f.Word); addr != 0 {
		frames = cfi.Section{Data: f.At(addr), Addr: addr}
	}
	im.ehFrame = cfi.EH(frames, header, f.Word)
	im.goTable = gotab.Open(f)
}

// wasRewritten reports whether the file has been overwritten in place since it was mapped, as cp
// does. Holding it is no protection against that.
func (im *image) wasRewritten() bool {
	return im.rewritten.get(func() bool {
		h, err := im.root.find(im.path)
		if err != nil {
			return false
		}
		defer h.close()
		now := h.key()
		if now.dev != im.key.dev || now.inode != im.key.inode || now == im.key {
			return false
		}
		same := false
		im.guard(func() {
			f, err := elffile.Parse(im.data)
			same = err == nil && now.size == im.key.size && im.buildID != "" && f.BuildID() == im.buildID
		})
		if !same {
			im.resolver.warn("names in %s are missing: it was overwritten during the run", im.path)
		}
		return !same
	})
}

// row returns the call frame information for addr.
func (im *image) row(addr uint64) (cfi.Row, bool) {
	if row, ok := im.ehFrame.Find(addr); ok || im.isRuntime() {
		return row, ok
	}
	return im.debugFrame.get(func() *cfi.Table {
		f := im.withDebug("frame")
		data, err := f.Debug("frame")
		if err != nil {
			im.lack("some callers", err)
		}
		return cfi.Debug(data, f.Word)
	}).Find(addr)
}

// withDebug returns the file that has a DWARF section: the image's own if no other has.
func (im *image) withDebug(section string) *elffile.File {
	if !im.file.HasDebug(section) {
		if f := im.separateDebugFile(); f != nil {
			return f
		}
	}
	return im.file
}

func (im *image) functions() *elffile.Symbols {
	return im.symbols.get(func() *elffile.Symbols {
		if t := im.file.Functions(elf.SHT_SYMTAB); t.Len() > 0 {
			return t
		}
		if f := im.separateDebugFile(); f != nil {
			if t := f.Functions(elf.SHT_SYMTAB); t.Len() > 0 {
				return t
			}
		}
		return im.file.Functions(elf.SHT_DYNSYM)
	})
}

// symbolAt returns the function at addr, and never just the nearest one.
func (im *image) symbolAt(addr uint64) (elffile.Symbol, bool) {
	table := im.functions()
	symbol, ok := table.Find(addr)
	if !ok || symbol.Size > 0 {
		return symbol, ok
	}
	if row, ok := im.row(addr); ok {
		return symbol, row.Start == symbol.Start
	}
	text := im.file.Section(".text")
	return symbol, table.Full && text != nil && symbol.Start >= text.Addr && addr < text.Addr+text.Size
}

func (im *image) debugInfo() *debuginfo.Info {
	return im.dwarf.get(func() *debuginfo.Info {
		f := im.withDebug("info")
		if !f.HasDebug("info") {
			return nil
		}
		info, err := debuginfo.Open(f, im.altDebugFile(f))
		if err != nil {
			im.lack("lines", err)
		}
		return info
	})
}
