package stacks

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
)

// A Mapping is a stretch of executable memory.
type Mapping struct {
	Start, End, Offset, Inode uint64
	// Path is the file as the target sees it, "[vdso]", or "" for generated code.
	Path string
	// Facts may be nil.
	Facts *FileFacts
}

// A Space is the code of one process, from one exec to the next.
type Space struct {
	resolver *Resolver
	pid      int
	root     *root  // nil until it is needed, and for a process that had gone by then
	lastIDs  *owner // as of its latest mapping, for when it has gone
	regions  regions
	main     *image
	jit      *jit
	runtimes []hosted
	golang   *goProcess
}

// NewSpace returns the empty Space of a process that has just called exec.
func (r *Resolver) NewSpace(pid int) *Space {
	return &Space{resolver: r, pid: pid, regions: newRegions()}
}

// SpaceOf returns the Space of a running process.
func (r *Resolver) SpaceOf(pid int) (*Space, error) {
	s := r.NewSpace(pid)
	if err := s.Refresh(); err != nil {
		return nil, err
	}
	return s, nil
}

// Fork returns the Space of a child. Later changes to either leave the other alone.
func (s *Space) Fork(pid int) *Space {
	child := *s
	child.pid, child.regions = pid, s.regions.clone()
	if s.jit != nil {
		child.jit = &jit{resolver: s.resolver, pid: pid, parent: s.jit}
	}
	s.forkRuntimes(&child)
	return &child
}

func (s *Space) proc() string { return "/proc/" + strconv.Itoa(s.pid) }

// view returns the files as the process sees them now, or as it last did.
func (s *Space) view() view {
	s.root = cmp.Or(s.resolver.rootOf(s.proc()), s.root)
	// A process that has gained rights since its latest mapping may be running another program.
	if now, alive := ownerOf(proc.Live.Process(s.pid)); alive && (s.lastIDs == nil || s.lastIDs.uid == now.uid || s.lastIDs.uid == 0) {
		s.lastIDs = &now
	}
	return view{s.root, cmp.Or(s.lastIDs, &nobody)}
}

// Map records a mapping in place of whatever it overlaps, and takes its file at once.
// The process may be dead by now. The first file that a Space maps is its main executable.
func (s *Space) Map(m Mapping) {
	if m.End <= m.Start {
		return
	}
	if f := m.Facts; f != nil && (s.lastIDs == nil || s.lastIDs.uid != f.UID) {
		s.lastIDs = &owner{uid: f.UID, gid: f.GID}
	}
	added := s.newRegion(m)
	// Some runtimes make the same pages executable again and again.
	if old := s.find(m.Start); old != nil && old.image == nil && added.image == nil && m.End <= old.end {
		return
	}
	s.regions.insert(added)
	if s.main == nil && added.image != nil && m.Path != vdsoPath {
		s.main = added.image
		s.addOtherSegments(added)
	}
}

// addOtherSegments completes a program whose code is in several pieces, as Node's is. The kernel
// maps them all within exec, where a collector sees only one.
func (s *Space) addOtherSegments(first region) {
	im := first.image
	bias, ok := first.bias()
	if !ok {
		return
	}
	for _, p := range im.codeSegments() {
		if start := bias + p.Vaddr; start < start+p.Filesz && !s.Has(start+p.Filesz-1) {
			s.regions.insert(region{start, start + p.Filesz, p.Off, first.inode, im})
		}
	}
}

func (im *image) codeSegments() []*elf.Prog {
	return slices.DeleteFunc(slices.Clone(im.file.Progs), func(p *elf.Prog) bool {
		return p.Type != elf.PT_LOAD || p.Flags&elf.PF_X == 0
	})
}

// bias returns what the loader added to the addresses in the region's file.
func (reg region) bias() (bias uint64, ok bool) {
	if !reg.image.usable() {
		return 0, false
	}
	for _, p := range reg.image.codeSegments() {
		if p.Off < reg.offset+(reg.end-reg.start) && reg.offset < p.Off+p.Filesz {
			return reg.start + p.Off - reg.offset - p.Vaddr, true
		}
	}
	return 0, false
}

func (s *Space) newRegion(m Mapping) region {
	reg := region{start: m.Start, end: m.End, offset: m.Offset, inode: m.Inode}
	switch path := strings.TrimSuffix(m.Path, " (deleted)"); {
	case path == vdsoPath:
		reg.image, reg.offset = s.vdso(m), 0
	case path != "" && path[0] != '[' && path != "//anon" && path != "/dev/zero" && !strings.HasPrefix(path, "/anon_hugepage"):
		reg.image = s.imageOf(m, path)
	}
	if reg.image == nil && s.jit == nil {
		s.jit = &jit{resolver: s.resolver, pid: s.pid}
	}
	s.detect(reg)
	return reg
}

// Refresh replaces the mappings by those in /proc/PID/maps. On an error they stay as they were.
func (s *Space) Refresh() error {
	dir, text, err := readMaps(s.proc())
	if err != nil {
		return fmt.Errorf("read the mappings of process %d: %w", s.pid, err)
	}
	s.root = cmp.Or(s.resolver.rootOf(dir), s.root)
	if now, alive := ownerOf(proc.Dir(dir)); alive {
		s.lastIDs = &now
	}
	exe, _ := os.Readlink(dir + "/exe") // without it, the main executable is merely unknown
	regions := newRegions()
	for _, m := range parseMaps(text) {
		reg := s.find(m.Start)
		if reg == nil || reg.start != m.Start || reg.end != m.End || reg.offset != m.Offset || reg.inode != m.Inode {
			reg = new(s.newRegion(m))
		}
		regions.insert(*reg)
		if m.Path == exe && reg.image != nil {
			s.main = reg.image
		}
	}
	s.regions = regions
	return nil
}

// readMaps returns the mappings and the directory that gave them: once a process's first thread
// has ended, only its other threads show any.
func readMaps(process string) (dir string, text []byte, err error) {
	if text, err = os.ReadFile(process + "/maps"); err != nil || len(text) > 0 {
		return process, text, err
	}
	threads, _ := os.ReadDir(process + "/task") // gone, if this fails
	for _, thread := range threads {
		dir = process + "/task/" + thread.Name()
		if text, _ = os.ReadFile(dir + "/maps"); len(text) > 0 {
			return dir, text, nil
		}
	}
	return "", nil, os.ErrProcessDone
}

// parseMaps returns the executable mappings, in order and without overlaps.
func parseMaps(text []byte) (mappings []Mapping) {
	var last uint64
	for line := range bytes.Lines(text) {
		if space := bytes.IndexByte(line, ' '); space < 0 || len(line) < space+4 || line[space+3] != 'x' {
			continue
		}
		fields := strings.SplitN(strings.TrimSuffix(string(line), "\n"), " ", 6)
		if len(fields) < 5 {
			continue
		}
		valid := true
		number := func(s string, base int) uint64 {
			v, err := strconv.ParseUint(s, base, 64)
			valid = valid && err == nil
			return v
		}
		start, end, _ := strings.Cut(fields[0], "-")
		m := Mapping{Start: number(start, 16), End: number(end, 16), Offset: number(fields[2], 16), Inode: number(fields[4], 10)}
		if len(fields) == 6 {
			m.Path = strings.TrimLeft(fields[5], " ")
		}
		if valid && m.Start >= last && m.End > m.Start {
			mappings, last = append(mappings, m), m.End
		}
	}
	return mappings
}

func (s *Space) find(addr uint64) *region { return s.regions.find(addr) }

// locationAt returns what is known of the instruction that holds addr, or nil if none is mapped.
func (s *Space) locationAt(addr uint64) *location {
	return s.locationIn(s.find(addr), addr)
}

func (s *Space) locationIn(reg *region, addr uint64) *location {
	switch {
	case reg == nil:
		return nil
	case reg.image == nil:
		return s.jitLocation(addr)
	}
	offset := addr - reg.start + reg.offset
	if known := reg.image.locations[offset]; known != nil {
		return known
	}
	return reg.image.newLocation(offset)
}

// Has reports whether addr lies in executable memory that s knows.
func (s *Space) Has(addr uint64) bool { return s.find(addr) != nil }
