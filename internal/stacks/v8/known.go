package v8

import "time"

const (
	// maxKnownBytes bounds what is kept of one process. Beyond it, all is read anew.
	maxKnownBytes = 12 << 20
	entryBytes    = 256 // about what an entry takes without its tables

	// An address holds another object only after a full collection and new compilation, which
	// take longer than this.
	trustedFor = 2 * time.Millisecond
	// missedFor is how long a search that failed is not made again. Such searches are slow, and a
	// reader that falls behind meets more of them.
	missedFor = 10 * time.Millisecond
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
	misses   [251]miss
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

// current reports whether a copy holds for a frame, which points at an object and has a closure.
// Nothing else can be where that object was if its memory is gone. unchanged compares the copy with the heap.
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

// A miss is a search for a frame's function that failed, or without a closure, one for code.
type miss struct {
	pc                uint64
	closure, bytecode ref
	at                time.Time
	hint              string
}

// missed returns the place for a miss, and whether that is there already.
func (r *runtime) missed(pc uint64, closure, bytecode ref) (m *miss, recently bool) {
	m = &r.misses[(pc+uint64(closure))%uint64(len(r.misses))]
	return m, m.pc == pc && m.closure == closure && m.bytecode == bytecode && r.now.Sub(m.at) < missedFor
}
