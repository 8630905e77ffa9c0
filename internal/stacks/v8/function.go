package v8

import (
	"cmp"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

// A function is what all closures of one piece of source share.
type function struct {
	sighting
	shared, scope, bytecode ref
	name                    string
	script                  *script
	// positions is by offset in the bytecode. V8 can leave it out until an error needs it, but Node
	// asks for it at once.
	positions positions
	frames    map[place]managed.FrameID
}

// A place is a position in a function's script, or noPosition.
type place struct {
	position int
	inlined  bool
}

// frame returns the frame of a function at a position in its script.
func (r *runtime) frame(f *function, at place) managed.FrameID {
	id, ok := f.frames[at]
	if !ok {
		frame := profile.Frame{Function: f.name, File: f.script.file, Line: f.script.line(at.position), Inlined: at.inlined, Origin: profile.OriginOwn}
		if strings.HasPrefix(frame.File, "node:") {
			frame.Origin = profile.OriginRuntime
		}
		id = r.process.Intern(managed.Frame{Frame: frame, Language: "javascript"})
		f.frames[at] = id
		r.bytes += entryBytes / 4
	}
	return id
}

// sharedOf does not ask whether the closure is still there: the collector spoils only the first word
// of what it moves. The result needs other evidence.
func (r *runtime) sharedOf(closure ref) ref { return r.field(closure, r.closureShared) }

// bytecodeIn looks through what V8 puts in the place of a function's bytecode.
func (r *runtime) bytecodeIn(data ref) ref {
	if r.typeOf(data) == r.types.code {
		data = r.field(data, codeData+r.codeShift)
	}
	if r.typeOf(data) == r.types.interpreterData {
		data = r.field(data, wrappedObject)
	}
	if r.typeOf(data) != r.types.bytecode {
		return 0
	}
	return data
}

func (r *runtime) unchanged(f *function) bool {
	key := f.script.key
	return r.field(f.shared, r.sharedName) == f.scope && r.field(f.shared, r.sharedScript) == key.object &&
		r.field(key.object, scriptID) == key.id && r.bytecodeIn(r.field(f.shared, sharedData)) == f.bytecode
}

// functionAt returns the function that is at an address now, or nil.
func (r *runtime) functionAt(shared ref) *function {
	if r.typeOf(shared) == r.types.sharedWrapper && r.types.sharedWrapper != 0 {
		shared = r.field(shared, wrappedObject)
	}
	if r.typeOf(shared) != r.types.shared || r.full() {
		return nil
	}
	if f := r.functions[shared]; f != nil && r.unchanged(f) {
		f.checked = r.now
		return f
	}
	failures := r.failures
	f := &function{
		sighting: sighting{checked: r.now}, shared: shared, scope: r.field(shared, r.sharedName),
		bytecode: r.bytecodeIn(r.field(shared, sharedData)), script: r.scriptAt(r.field(shared, r.sharedScript)),
		frames: map[place]managed.FrameID{},
	}
	name, ok := r.nameIn(f.scope)
	table := r.field(f.bytecode, r.bytecodePositions)
	f.name, f.positions = cmp.Or(name, anonymous), decodePositions(r.byteArray(table))
	r.lookAgain()
	if again, _ := r.nameIn(f.scope); !ok || again != name || f.script == nil || !r.unchanged(f) ||
		r.field(f.bytecode, r.bytecodePositions) != table || r.failures != failures {
		return nil
	}
	r.functions[shared] = f
	r.bytes += entryBytes + len(f.name) + f.positions.size()
	return f
}

// running returns the function of a frame that holds its bytecode, or nil.
func (r *runtime) running(in frame) *function {
	if !in.bytecode.isObject() {
		return nil
	}
	f, failures := r.byBytecode[in.bytecode], r.failures
	if f == nil || !r.current(&f.sighting, in.bytecode, in.closure, func() bool { return r.unchanged(f) }) {
		if r.failures == failures {
			delete(r.byBytecode, in.bytecode)
		}
		if f = r.ownerOfBytecode(in); f == nil {
			return nil
		}
		r.byBytecode[in.bytecode] = f
	}
	f.closure = in.closure
	return f
}

// ownerOfBytecode tries each slot that can lead to the function, since bytecode does not. A new
// closure is soon moved, but a vector of feedback stays.
func (r *runtime) ownerOfBytecode(in frame) *function {
	for _, way := range []struct {
		object ref
		field  uint64
	}{{in.closure, r.closureShared}, {in.feedback, feedbackShared}, {in.offset, feedbackShared}} {
		shared := r.field(way.object, way.field)
		if r.typeOf(shared) == r.types.shared && r.bytecodeIn(r.field(shared, sharedData)) == in.bytecode {
			return r.functionAt(shared)
		}
	}
	return nil
}

// nameIn returns a function's own name, or else what V8 inferred from the assignment that made it.
func (r *runtime) nameIn(scope ref) (name string, ok bool) {
	const (
		savedClass   = 1 << 10
		ownName      = 3 << 12
		inferredName = 1 << 14
		// From so many variables on, one hash table takes the place of their names.
		manyVariables = 75
	)
	if r.typeOf(scope) != r.types.scope {
		return r.text(scope)
	}
	flags := r.field(scope, scopeFlags)
	if flags.isInt() {
		flags = ref(flags.int())
	}
	variables := uint64(r.field(scope, scopeLocals).int())
	slot := r.scopeVariables + 2*variables
	if variables >= manyVariables {
		slot = r.scopeVariables + 1 + variables
	}
	if flags&savedClass != 0 {
		slot++
	}
	ok = true
	if flags&ownName != 0 {
		name, ok = r.text(r.field(scope, scopeFlags+wordSize*slot))
		slot += 2
	}
	if ok && name == "" && flags&inferredName != 0 {
		return r.text(r.field(scope, scopeFlags+wordSize*slot))
	}
	return name, ok
}
