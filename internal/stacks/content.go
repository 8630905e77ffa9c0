package stacks

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"
	"unsafe"

	"github.com/ringtoll/ringtoll/internal/stacks/elffile"
	"golang.org/x/sys/unix"
)

// Holding a file open or mapped would keep its blocks after it is deleted, and its file system from
// being unmounted. So ringtoll keeps a file's bytes in one of three ways.
type holding uint8

const (
	// copied bytes are in ringtoll's own memory.
	copied holding = iota
	// mapped is for what has long been on ringtoll's own root file system, until it is deleted.
	mapped
	// borrowed files are mapped only while they are read. What they have to say is taken at once.
	borrowed
)

// The bounds on copies. One more than the budget allows turns the least recently used into a borrowed file.
const (
	copyBudget = 64 << 20
	maxCopy    = 16 << 20
	// A file without a name may never be seen again.
	maxNamelessCopy = 128 << 20
	// YoungFor is how long after a change a file is expected to be deleted or overwritten soon.
	YoungFor = 10 * time.Minute
)

// A content is the bytes of one file. They keep their address however they are held.
type content struct {
	data    []byte
	holding holding
	key     fileKey
	reopen  func() (handle, error)
	path    string // of a mapped file, in ringtoll's view
	user    *image
	lastUse uint64
	// lent says that a borrowed file is mapped now, and missed that it once could not be.
	lent, missed bool
}

// A store has all the contents of a Resolver.
type store struct {
	contents    map[*content]bool
	copiedBytes int
	uses        uint64
	rootMount   uint64
	// choose, which only tests set, overrides how files are held.
	choose func() holding
}

func (s *store) holdingFor(h handle) holding {
	young := time.Since(time.Unix(h.stat.Ctim.Unix())) < YoungFor
	switch nameless := h.stat.Nlink == 0; {
	case s.choose != nil:
		return s.choose()
	case !nameless && s.rootMount != 0 && mountID(int(h.Fd()), "") == s.rootMount && (!young || h.stat.Size > maxCopy):
		return mapped
	case h.stat.Size <= maxCopy, nameless && h.stat.Size <= maxNamelessCopy:
		return copied
	}
	return borrowed
}

// reserve returns a content whose addresses cannot be read yet.
func (s *store) reserve(key fileKey, user *image, reopen func() (handle, error)) (*content, error) {
	if len(s.contents) >= maxImages {
		return nil, fmt.Errorf("%d files are known already", maxImages)
	}
	start, err := unix.MmapPtr(-1, 0, nil, uintptr(key.size), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	c := &content{data: unsafe.Slice((*byte)(start), key.size), holding: borrowed, key: key, reopen: reopen, user: user}
	s.contents[c] = true
	return c, nil
}

// take keeps a file's bytes. The caller closes h.
func (s *store) take(h handle, user *image, reopen func() (handle, error)) (*content, error) {
	c, err := s.reserve(keyOf(&h.stat), user, reopen)
	if err != nil {
		return nil, err
	}
	switch s.holdingFor(h) {
	case copied:
		err = s.fill(c, h)
	case mapped:
		c.path, _ = os.Readlink(fmt.Sprint("/proc/self/fd/", h.Fd()))
		c.holding, err = mapped, c.place(int(h.Fd()), unix.PROT_READ, 0)
	case borrowed:
	}
	if err != nil {
		s.drop(c)
		return nil, err
	}
	return c, nil
}

// place replaces what lies at the content's addresses.
func (c *content) place(fd, protection, flags int) error {
	_, err := unix.MmapPtr(fd, 0, unsafe.Pointer(&c.data[0]), uintptr(len(c.data)), protection, flags|unix.MAP_PRIVATE|unix.MAP_FIXED)
	return err
}

func (c *content) vacate() {
	_ = c.place(-1, unix.PROT_NONE, unix.MAP_ANONYMOUS|unix.MAP_NORESERVE) // it replaces one mapping by one
}

func (s *store) fill(c *content, from io.ReaderAt) error {
	if err := c.place(-1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANONYMOUS|unix.MAP_POPULATE); err != nil {
		return err
	}
	c.holding = copied
	s.copiedBytes += len(c.data)
	s.touch(c)
	_, err := from.ReadAt(c.data, 0)
	return err
}

func (s *store) touch(c *content) {
	s.uses++
	c.lastUse = s.uses
}

// trim brings the copies within their budget. Nothing may be reading them.
func (s *store) trim() {
	if s.copiedBytes <= copyBudget {
		return
	}
	copies := slices.DeleteFunc(slices.Collect(maps.Keys(s.contents)), func(c *content) bool { return c.holding != copied })
	slices.SortFunc(copies, func(a, b *content) int { return cmp.Compare(a.lastUse, b.lastUse) })
	// Freeing a quarter at a time spares a search for each new file. The newest is still needed.
	for _, c := range copies[:len(copies)-1] {
		if s.copiedBytes > copyBudget*3/4 {
			s.giveUp(c)
		}
	}
}

func (s *store) giveUp(c *content) {
	c.user.nameLocations()
	if c.holding == copied {
		s.copiedBytes -= len(c.data)
	}
	c.holding, c.user.borrows = borrowed, true
	c.vacate()
}

// letGoOfDeleted stops mapping the files that have lost their names.
func (s *store) letGoOfDeleted() {
	for _, c := range slices.Collect(maps.Keys(s.contents)) {
		var now unix.Stat_t
		if c.holding != mapped || unix.Stat(c.path, &now) == nil && now.Ino == c.key.inode {
			continue
		}
		var kept []byte
		if len(c.data) > maxNamelessCopy || elffile.Guard(func() { kept = slices.Clone(c.data) }) != nil || s.fill(c, bytes.NewReader(kept)) != nil {
			s.giveUp(c)
		}
	}
}

// lend makes a borrowed file readable until takeBack.
func (c *content) lend() bool {
	if c.holding != borrowed || c.lent {
		return true
	}
	h, err := c.reopen()
	if err == nil {
		c.lent = h.stat.Size == c.key.size && h.stat.Mtim.Nano() == c.key.modifiedNS && c.place(int(h.Fd()), unix.PROT_READ, 0) == nil
		h.Close()
	}
	c.missed = c.missed || !c.lent
	return c.lent
}

func (c *content) takeBack() {
	if c.lent {
		c.lent = false
		c.vacate()
	}
}

func (s *store) drop(c *content) {
	if c.holding == copied {
		s.copiedBytes -= len(c.data)
	}
	delete(s.contents, c)
	_ = unix.MunmapPtr(unsafe.Pointer(&c.data[0]), uintptr(len(c.data))) // the range is ours
}
