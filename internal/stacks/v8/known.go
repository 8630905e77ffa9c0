package v8

import "time"

const (
	// maxKnownBytes bounds what is kept of one process. Beyond it, all is read anew.
	maxKnownBytes = 12 << 20
	entryBytes    = 256 // about what an entry takes without its tables

	// An address holds another object only after a full collection and new compilation, which
	// take longer than this.
	trustedFor = time.Millisecond
	// lastWordFor is how long an object is taken to have stayed in memory that is now gone.
	lastWordFor = time.Second
)

// known holds copies of what has been read. They are enough to name any later frame of the same
// function, even once the process has ended.
type known struct {
	scripts    map[scriptKey]*script
	functions  map[ref]*function // by shared
	byBytecode map[ref]*function
	code       []*code // by address
	// builtins has return addresses in V8's own code, with whether each is the interpreter's.
	builtins map[uint64]bool
	bytes    int
}

func (k *known) forget() {
	*k = known{
		scripts: map[scriptKey]*script{}, functions: map[ref]*function{}, byBytecode: map[ref]*function{},
		builtins: map[uint64]bool{},
	}
}

// full lets a walk go on somewhat beyond the bound, which Begin restores.
func (k *known) full() bool { return k.bytes > 2*maxKnownBytes }

// A sighting is the evidence that a copy still describes the object at its address.
type sighting struct {
	checked time.Time
	// closure was in the last frame that was shown to be the object's, or is 0.
	closure ref
}

// current reports whether a copy holds for a frame with a closure. unchanged compares it with the object.
func (r *runtime) current(s *sighting, object, closure ref, unchanged func() bool) bool {
	age := r.now.Sub(s.checked)
	switch {
	case age < trustedFor:
		return true
	case unchanged():
		s.checked = r.now
		return true
	}
	return r.gone(object) && (age < lastWordFor || closure != 0 && closure == s.closure)
}
