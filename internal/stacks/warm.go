package stacks

import (
	"os"
	"path/filepath"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// Warm reads ahead what the stacks of a command will need, if it is a managed runtime. Such a one's
// frames can be named only while it lives, which may be for less time than its symbols take to read.
func (r *Resolver) Warm(program string) {
	program, err := filepath.EvalSymlinks(program)
	if err != nil {
		return
	}
	im := r.warm(program)
	if im == nil || im.hostsRuntime {
		return
	}
	var libraries []string
	im.guard(func() { libraries, _ = im.file.ImportedLibraries() })
	for _, library := range libraries {
		if profile.IsInterpreter(library) {
			r.warm(filepath.Join(filepath.Dir(program), "..", "lib", library))
		}
	}
}

func (r *Resolver) warm(path string) *image {
	const anywhere = 1 << 40
	path, err := filepath.Abs(path)
	info, missing := os.Stat(path)
	if err != nil || missing != nil || !profile.IsInterpreter(filepath.Base(path)) {
		return nil
	}
	s := r.NewSpace(os.Getpid())
	s.Map(Mapping{Start: anywhere, End: anywhere + uint64(info.Size()), Path: path})
	if s.main == nil || !s.main.usable() {
		return nil
	}
	if s.main.hostsRuntime {
		s.main.guard(func() { s.main.functions() })
	}
	return s.main
}
