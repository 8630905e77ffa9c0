package stacks

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/stacks/cfi"
	"github.com/ringtoll/ringtoll/internal/stacks/debuginfo"
	"github.com/ringtoll/ringtoll/internal/stacks/elffile"
	"github.com/ringtoll/ringtoll/internal/stacks/gotab"
	"golang.org/x/sys/unix"
)

// An image is one version of one file of code. Every part is read when it is first needed.
type image struct {
	resolver *Resolver
	path     string // as the first process to map it saw it
	module   string
	source   source
	data     []byte
	// contents has the file's own bytes first, and then those of its debug files.
	contents []*content
	// borrows says that one of them may be out of reach later, so locations are named at once.
	borrows   bool
	failure   error                // why there is no data
	locations map[uint64]*location // by offset in the file

	hostsRuntime bool // a managed runtime was found in it

	parsed  bool
	file    *elffile.File // nil if it cannot be used
	arch    *arch
	buildID string
	goTable *gotab.Table
	ehFrame *cfi.Table

	debugFrame   lazy[*cfi.Table]
	debugFile    lazy[*elffile.File]
	altFile      lazy[*elffile.File]
	symbols      lazy[*elffile.Symbols]
	dwarf        lazy[*debuginfo.Info]
	modules      lazy[*goModules]
	libcStart    lazy[uint64]
	goReferences lazy[goReferences]
	rewritten    lazy[bool]
	splitFiles   map[string]*elffile.File // by the path that a unit names; "" for the .dwp
	exports      lazy[map[string][]uint64]
	jumps        map[uint64][]jump         // by the start of their function
	onlyCalled   map[uint64]bool           // by the same
	exported     map[string]elffile.Symbol // those asked for; zero if absent
	python       lazy[bool]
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
const memfdPrefix = "/memfd:"

// imageOf returns the image behind a mapping, or nil if the file only backs generated code.
func (s *Space) imageOf(m Mapping, path string) *image {
	r := s.resolver
	if m.Facts != nil {
		if known := r.aliases[m.kernelKey()]; known != nil && !known.borrows {
			r.store.touch(known.contents[0])
			return known
		}
	}
	defer r.store.trim()
	from := source{m, path, s.proc(), s.view()}
	var im *image
	if m.Facts != nil && m.Facts.Content != nil {
		im = r.imageFromCopy(from)
	} else if im = r.imageFromFile(&from, s.main != nil); im == nil {
		return nil
	}
	s.root = cmp.Or(s.root, from.view.root)
	if m.Facts != nil && im.data != nil {
		r.aliases[m.kernelKey()] = im
	}
	// Another root may be gone by the time that names are wanted.
	if from.view.root != nil && from.view.root != r.host && !im.isRuntime() && !im.parsed && im.usable() {
		im.guard(im.findDebugFiles)
	}
	return im
}

func (r *Resolver) imageFromCopy(from source) *image {
	key, data := from.kernelKey().fileKey, from.Facts.Content
	facts := *from.Facts
	facts.Content, from.Facts = nil, &facts
	im := r.images[key]
	if im == nil {
		im = r.newImage(from.path, nil)
		r.images[key], im.source = im, from
		var c *content
		if c, im.failure = r.store.reserve(key, im, im.reopen); im.failure == nil {
			im.data, im.contents, im.failure = c.data, []*content{c}, r.store.fill(c, bytes.NewReader(data))
		}
	}
	return im
}

// imageFromFile takes a file for a mere store of generated code if it has no name and is not ELF.
func (r *Resolver) imageFromFile(from *source, mayBeGenerated bool) *image {
	key := fileKey{inode: from.Inode, path: from.path}
	nameless := strings.HasPrefix(from.path, memfdPrefix) || strings.HasPrefix(from.path, "/SYSV")
	h, err := from.open(r)
	magic := make([]byte, len(elf.ELFMAG))
	if err == nil {
		defer h.Close()
		key, nameless = keyOf(&h.stat), h.stat.Nlink == 0
		if _, _ = h.ReadAt(magic, 0); string(magic) != elf.ELFMAG {
			err = errors.New("not a valid ELF file")
		}
	}
	if err != nil && nameless && mayBeGenerated {
		return nil
	}
	im := r.images[key]
	if im == nil {
		im = r.newImage(from.path, nil)
		r.images[key], im.failure = im, err
		if err == nil {
			var c *content
			if c, im.failure = r.store.take(h, im, im.reopen); im.failure == nil {
				im.data, im.contents, im.borrows = c.data, []*content{c}, c.holding == borrowed
			}
		}
	}
	im.source = *from // the latest process is the likeliest to be there still
	return im
}

func (im *image) reopen() (handle, error) { return im.source.open(im.resolver) }

// nameLocations takes from the image's files what has been put off.
func (im *image) nameLocations() {
	for _, s := range im.locations {
		s.name()
	}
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

// guard runs code that reads the image, which may be corrupt or be cut short meanwhile. It does
// not run it if a borrowed file is out of reach.
func (im *image) guard(read func()) {
	r := im.resolver
	r.guards++
	if im.lend() {
		if err := elffile.Guard(read); err != nil {
			im.lack("some names", err)
		}
	}
	if r.guards--; r.guards == 0 {
		for _, lender := range r.reading {
			for _, c := range lender.contents {
				c.takeBack()
			}
		}
		r.reading = r.reading[:0]
	}
}

func (im *image) lend() bool {
	if !im.borrows {
		return true
	}
	if r := im.resolver; !slices.Contains(r.reading, im) {
		r.reading = append(r.reading, im)
	}
	if slices.ContainsFunc(im.contents, func(c *content) bool { return !c.lend() }) {
		im.lack("some names", errors.New("it went away, and was too large to keep"))
		return false
	}
	return true
}

// unreadable reports whether anything that was asked of the image may have gone unanswered.
func (im *image) unreadable() bool {
	return !im.usable() || im.wasRewritten() || slices.ContainsFunc(im.contents, func(c *content) bool { return c.missed })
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
// does. A mapping is no protection against that.
func (im *image) wasRewritten() bool {
	return im.rewritten.get(func() bool {
		var st unix.Stat_t
		if len(im.contents) == 0 || im.contents[0].holding != mapped || unix.Stat(im.contents[0].path, &st) != nil {
			return false
		}
		now, then := keyOf(&st), im.contents[0].key
		if now.dev != then.dev || now.inode != then.inode || now == then {
			return false
		}
		same := false
		im.guard(func() {
			f, err := elffile.Parse(im.data)
			same = err == nil && now.size == then.size && im.buildID != "" && f.BuildID() == im.buildID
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
		exported := im.file.Functions(elf.SHT_DYNSYM)
		if packed := im.file.PackedSymbols(); packed != nil {
			return exported.Join(packed.Functions(elf.SHT_SYMTAB))
		}
		return exported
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
		info, err := debuginfo.Open(f, im.altDebugFile(f), im.splitDebugFile)
		if err != nil {
			im.lack("lines", err)
		}
		return info
	})
}
