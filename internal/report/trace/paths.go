package trace

import (
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/glob"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

// StartPathsAt makes the Paths that are relative match from a directory too, and those that name
// a symbolic link match the file that descriptors know it as.
func (f *Filter) StartPathsAt(directory string, resolveLinks func(string) (string, error)) {
	f.directory = strings.TrimSuffix(directory, "/") + "/"
	for _, pattern := range f.Paths {
		file := path.Clean(pattern)
		if !path.IsAbs(file) {
			file = path.Join(directory, file)
		}
		f.files = append(f.files, file)
		if resolved, err := resolveLinks(file); err == nil {
			f.files = append(f.files, resolved)
		}
	}
}

// keepsPaths judges a call by its paths and descriptors.
func (f *Filter) keepsPaths(c *event.Call) bool {
	for name := range namesOf(c) {
		if f.matches(name) {
			return true
		}
	}
	return false
}

// matches tries a pattern without a slash on the last component too, and any on each end of a socket.
func (f *Filter) matches(name string) bool {
	local, remote, connected := strings.Cut(name, "->")
	clean := path.Clean(name)
	relative := strings.TrimPrefix(clean, f.directory)
	return slices.Contains(f.files, clean) || slices.ContainsFunc(f.Paths, func(pattern string) bool {
		return glob.Match(pattern, name) || glob.Match(path.Clean(pattern), relative) ||
			!strings.Contains(pattern, "/") && glob.Match(pattern, path.Base(name)) ||
			connected && (glob.Match(pattern, local) || glob.Match(pattern, remote))
	})
}

// namesOf yields what a call acted on: its paths, joined to their directories where those are
// known, its addresses, and its descriptors.
func namesOf(c *event.Call) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, nameIn := range decoderOf(c).names {
			if name := nameIn(c); name != "" && !yield(name) {
				return
			}
		}
		if name := c.Descriptors[event.Result].Name; name != "" {
			yield(name)
		}
	}
}
