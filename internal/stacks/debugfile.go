package stacks

import (
	"hash/crc32"
	"io"
	"path"
	"strings"

	"github.com/ringtoll/ringtoll/internal/stacks/elffile"
)

const systemDebugDir = "/usr/lib/debug"

// A place is a path in some view.
type place struct {
	view view
	path string
}

// debugDirs returns the user's directories, then the target's system one, then ringtoll's.
func (im *image) debugDirs() []place {
	var dirs []place
	for _, dir := range im.resolver.options.DebugDirs {
		dirs = append(dirs, place{view{}, dir})
	}
	if root := im.source.view.root; root != nil && root != im.resolver.host {
		dirs = append(dirs, place{im.source.view, systemDebugDir})
	}
	return append(dirs, place{view{}, systemDebugDir})
}

// below returns a place within a directory, whatever the target has put in the path.
func (dir place) below(elements ...string) place {
	return place{dir.view, path.Join(dir.path, path.Clean("/"+path.Join(elements...)))}
}

func (im *image) placesByBuildID(id string) (places []place) {
	if len(id) <= 2 {
		return nil
	}
	for _, dir := range im.debugDirs() {
		places = append(places, dir.below(".build-id", id[:2], id[2:]+".debug"))
	}
	return places
}

// findDebugFiles takes those that the image will need, but reads none of them yet.
func (im *image) findDebugFiles() { im.altDebugFile(im.withDebug("info")) }

// separateDebugFile finds the image's debug file by its build id or its debug link, or is nil.
func (im *image) separateDebugFile() *elffile.File {
	return im.debugFile.get(func() *elffile.File {
		places := im.placesByBuildID(im.buildID)
		link, sum := im.file.DebugLink()
		home, names := place{im.source.view, path.Dir(im.path)}, []string{im.module + ".debug"}
		if link != "" && path.Base(link) != names[0] {
			names = append(names, path.Base(link))
		}
		for _, name := range names {
			places = append(places, home.below(name), home.below(".debug", name))
			for _, dir := range im.debugDirs() {
				places = append(places, dir.below(home.path, name), dir.below(name))
			}
		}
		for _, dir := range im.resolver.options.DebugDirs {
			places = append(places, place{view{}, dir}.below(im.module)) // a copy that was never stripped
		}
		return im.findByID(places, im.buildID, func(h handle, f *elffile.File) bool {
			if im.buildID != "" {
				return f.BuildID() == im.buildID
			}
			return link != "" && hasChecksum(h, sum)
		})
	})
}

func hasChecksum(h handle, want uint32) bool {
	const mostRead = 1 << 30
	// Tools leave small holes, which must be read too.
	if h.stat.Size > mostRead || h.stat.Size > maxCopy+4*h.stat.Blocks*512 {
		return false
	}
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(h, 0, h.stat.Size))
	return err == nil && sum.Sum32() == want
}

// altDebugFile finds the DWARF that f shares with the other files of its package, or is nil.
func (im *image) altDebugFile(f *elffile.File) *elffile.File {
	return im.altFile.get(func() *elffile.File {
		name, id := f.AltLink()
		if name == "" {
			return nil
		}
		places := append(im.placesByBuildID(id), im.placesOf(name)...)
		for _, dir := range im.debugDirs() {
			places = append(places, dir.below(".dwz", path.Base(name)))
			if inner, ok := strings.CutPrefix(name, systemDebugDir); ok {
				places = append(places, dir.below(inner))
			}
		}
		return im.findByID(places, id, func(_ handle, alt *elffile.File) bool { return alt.AltID() == id })
	})
}

// splitDebugFile is the image's debuginfo.SplitFinder.
func (im *image) splitDebugFile(name string, wanted func(*elffile.File) bool) *elffile.File {
	if im.splitFiles == nil {
		pack := im.firstMatch(im.placesOf(im.path+".dwp"), func(_ handle, f *elffile.File) bool { return f.HasDebug("cu_index") })
		im.splitFiles = map[string]*elffile.File{"": pack}
	}
	for _, known := range []*elffile.File{im.splitFiles[""], im.splitFiles[name]} {
		if known != nil && wanted(known) {
			return known
		}
	}
	f := im.firstMatch(im.placesOf(name), func(_ handle, f *elffile.File) bool { return wanted(f) })
	if im.splitFiles[name] = f; f == nil {
		im.resolver.warn("lines in %s are missing: it was built with split DWARF, and its .dwp or .dwo files are not beside it or in a --debug-dir", im.path)
	}
	return f
}

// placesOf returns where a file may be that the image's debug information names.
func (im *image) placesOf(name string) []place {
	own, home := im.source.view, path.Dir(im.path)
	places := []place{{own, name}, {view{owner: own.owner}, name}, {own, path.Join(home, name)}, {own, path.Join(home, path.Base(name))}}
	for _, dir := range im.debugDirs() {
		places = append(places, dir.below(path.Base(name)))
	}
	return places
}

// findByID is firstMatch for a file that a debuginfod server may have too.
func (im *image) findByID(places []place, id string, matches func(handle, *elffile.File) bool) *elffile.File {
	if f := im.firstMatch(places, matches); f != nil {
		return f
	}
	// A symbol is enough for libc, and the vDSO has no file.
	if im.isRuntime() && !im.resolver.ownsModule(im.module) || id == "" {
		return nil
	}
	cached, err := im.resolver.servers.Find(id)
	if err != nil {
		im.resolver.warn("debuginfod: %v", err)
	}
	if cached == "" {
		return nil
	}
	return im.firstMatch([]place{{view{}, cached}}, matches)
}

func (im *image) firstMatch(places []place, matches func(handle, *elffile.File) bool) *elffile.File {
	stale := ""
	for _, p := range places {
		h, err := p.view.open(p.path)
		if err != nil {
			continue
		}
		var f *elffile.File
		if len(im.contents) == 0 || keyOf(&h.stat) != im.contents[0].key {
			f, stale = im.takeIfMatching(h, p, matches), p.path
		}
		if h.Close(); f != nil {
			return f
		}
	}
	if stale != "" {
		im.resolver.warn("%s is not used for %s: it is unreadable or from another build", stale, im.path)
	}
	return nil
}

// takeIfMatching runs within the image's guard, which takes a borrowed file back.
func (im *image) takeIfMatching(h handle, p place, matches func(handle, *elffile.File) bool) (f *elffile.File) {
	r := im.resolver
	c, err := r.store.take(h, im, func() (handle, error) { return p.view.open(p.path) })
	if err != nil {
		return nil
	}
	matched := false
	if c.lend() {
		_ = elffile.Guard(func() { // a corrupt file does not match
			f, err = elffile.Parse(c.data)
			matched = err == nil && matches(h, f)
		})
	}
	if !matched {
		r.store.drop(c)
		return nil
	}
	im.contents, im.borrows = append(im.contents, c), im.borrows || c.holding == borrowed
	im.lend()
	return f
}
