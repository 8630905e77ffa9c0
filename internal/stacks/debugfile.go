package stacks

import (
	"hash/crc32"
	"path"
	"strings"

	"github.com/ringtoll/ringtoll/internal/stacks/elffile"
)

const systemDebugDir = "/usr/lib/debug"

// A place is a path inside a root, or in ringtoll's own view if that is nil.
type place struct {
	root *root
	path string
}

// debugDirs returns the user's directories, then the target's system one, then ringtoll's.
func (im *image) debugDirs() []place {
	var dirs []place
	for _, dir := range im.resolver.options.DebugDirs {
		dirs = append(dirs, place{nil, dir})
	}
	if im.root != im.resolver.host {
		dirs = append(dirs, place{im.root, systemDebugDir})
	}
	return append(dirs, place{nil, systemDebugDir})
}

func (im *image) placesByBuildID(id string) (places []place) {
	if len(id) <= 2 {
		return nil
	}
	for _, dir := range im.debugDirs() {
		places = append(places, place{dir.root, path.Join(dir.path, ".build-id", id[:2], id[2:]+".debug")})
	}
	return places
}

// separateDebugFile finds the image's debug file by its build id or its debug link, or is nil.
func (im *image) separateDebugFile() *elffile.File {
	return im.debugFile.get(func() *elffile.File {
		places := im.placesByBuildID(im.buildID)
		link, sum := im.file.DebugLink()
		home, names := path.Dir(im.path), []string{im.module + ".debug"}
		if link != "" && path.Base(link) != names[0] {
			names = append(names, path.Base(link))
		}
		for _, name := range names {
			places = append(places, place{im.root, path.Join(home, name)}, place{im.root, path.Join(home, ".debug", name)})
			for _, dir := range im.debugDirs() {
				places = append(places, place{dir.root, path.Join(dir.path, home, name)}, place{dir.root, path.Join(dir.path, name)})
			}
		}
		for _, dir := range im.resolver.options.DebugDirs {
			places = append(places, place{nil, path.Join(dir, im.module)}) // a copy that was never stripped
		}
		return im.firstMatch(places, func(f *elffile.File) bool {
			if im.buildID != "" {
				return f.BuildID() == im.buildID
			}
			return link != "" && crc32.ChecksumIEEE(f.Bytes) == sum
		})
	})
}

// altDebugFile finds the DWARF that f shares with the other files of its package, or is nil.
func (im *image) altDebugFile(f *elffile.File) *elffile.File {
	name, id := f.AltLink()
	if name == "" {
		return nil
	}
	places := append(im.placesByBuildID(id), place{im.root, name}, place{nil, name}, place{im.root, path.Join(path.Dir(im.path), name)})
	for _, dir := range im.debugDirs() {
		places = append(places, place{dir.root, path.Join(dir.path, path.Base(name))}, place{dir.root, path.Join(dir.path, ".dwz", path.Base(name))})
		if inner, ok := strings.CutPrefix(name, systemDebugDir); ok {
			places = append(places, place{dir.root, path.Join(dir.path, inner)})
		}
	}
	return im.firstMatch(places, func(alt *elffile.File) bool { return alt.BuildID() == id })
}

func (im *image) firstMatch(places []place, matches func(*elffile.File) bool) *elffile.File {
	stale := ""
	for _, p := range places {
		h, err := p.root.find(p.path)
		if err != nil {
			continue
		}
		if h.key() == im.key {
			h.close()
			continue
		}
		data, err := im.resolver.mmap(h)
		h.close()
		if err == nil {
			if f, err := elffile.Parse(data); err == nil && matches(f) {
				return f
			}
		}
		stale = p.path
	}
	if stale != "" {
		im.resolver.warn("%s is not used for %s: it is unreadable or from another build", stale, im.path)
	}
	return nil
}
