package hotspot

import (
	"slices"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

type siteKey struct {
	pc    uint64
	exact bool
}

// A site is an instruction in a blob other than the interpreter, or the return address of a call there.
type site struct {
	lease // only for its doubt: the blob has the rest
	blob  *blob
	// frames are innermost first. hint is not empty if some may be missing.
	frames []managed.FrameID
	hint   string
	// provisional says that another try may name the frames better.
	provisional bool
	// stage is that of an exact site's frame.
	stage stage
	// exit is how an epilogue reaches the caller.
	exit exit
	// depth is how far above the stack pointer a prologue has the return address.
	depth uint64
}

// A stage says how much of its frame a piece of code has at one instruction.
type stage uint8

const (
	inBody stage = iota
	inPrologue
	inEpilogue
)

// siteAt returns nil if pc is in no blob, or is not exact and follows no call.
func (j *jvm) siteAt(pc uint64, exact bool) *site {
	key := siteKey{pc, exact}
	old := j.code.sites[key]
	if old != nil && j.trusted(old.blob) {
		return old
	}
	if !j.code.holds(pc) {
		return nil
	}
	b := j.blobAt(pc)
	if b == nil {
		return nil
	}
	s := j.readSite(b, pc, exact)
	if s == nil || !j.stillThere(b) {
		return nil
	}
	if old != nil && (old.blob.frameSize != b.frameSize || !slices.Equal(old.frames, s.frames)) {
		j.replace(&s.lease, &old.blob.lease)
	}
	if !s.provisional {
		j.code.charge(entryBytes + 4*len(s.frames))
		j.code.sites[key] = s
	}
	return s
}

func (j *jvm) readSite(b *blob, pc uint64, exact bool) *site {
	s := &site{blob: b}
	if b.kind == interpreterBlob || !exact && b.deoptimized(pc) {
		return s
	}
	scope, described := j.scopeAt(b, pc)
	if !exact && !described && !endsWithCall(j.mem.read(pc-longestCall, longestCall)) {
		return nil
	}
	if exact && b.kind == nativeBlob {
		if m := j.methodAt(b.identity.method); m != nil && m.linksHandles() {
			s.stage = inPrologue
			return s
		}
	}
	if exact {
		j.findStage(s, pc)
	}
	var places []place
	switch {
	case !b.isMethod(), s.stage == inPrologue && b.inCallStubs(pc):
		return s
	case b.kind == nativeBlob || s.stage != inBody:
		places = []place{{b.identity.method, noBytecode}}
	// The description at an exact pc is that of the call before it, unless the pc is a poll.
	case described && !exact:
		places = j.readScopes(b, scope)
	default:
		places, s.hint = j.placesBetween(b, pc, exact)
	}
	j.name(s, places)
	return s
}

// deoptimized reports whether a return address has been replaced, so that the frame goes on in
// the interpreter. The frame then holds the original.
func (b *blob) deoptimized(pc uint64) bool {
	return b.kind == compiledBlob && (pc == b.deopt || pc == b.deoptMethodHandle)
}

// inCallStubs reports whether pc is past a method's body, in code that runs between one of its
// calls and the callee's prologue.
func (b *blob) inCallStubs(pc uint64) bool { return b.kind == compiledBlob && pc >= b.stubs }

func (j *jvm) findStage(s *site, pc uint64) {
	const longestPrologue = 256
	b := s.blob
	code := j.mem.upTo(pc, longestPrologue)
	var leaves bool
	if s.exit, leaves = readExit(code, false); leaves {
		s.stage = inEpilogue
		return
	}
	switch {
	case !b.isMethod():
		if entersFrame(code) {
			s.stage, s.depth = inPrologue, wordSize
		}
	case pc <= b.verifiedEntry, b.frameSize == 0, b.inCallStubs(pc):
		s.stage = inPrologue
	case pc < b.frameComplete:
		rest := code[:min(uint64(len(code)), b.frameComplete-pc)]
		s.stage, s.depth = inPrologue, b.frameSize-wordSize-min(growth(rest), b.frameSize-wordSize)
	}
}

// name fills in the frames of a site, given its places in methods.
func (j *jvm) name(s *site, places []place) {
	if len(places) == 0 || places[len(places)-1].method != s.blob.identity.method {
		s.frames, s.hint, s.provisional = []managed.FrameID{j.unnamed}, j.whyUnread(hintChanged), true
		return
	}
	// The outermost frame that is shown stands for the real one.
	for _, p := range slices.Backward(places) {
		switch m := j.methodAt(p.method); {
		case m == nil || p.bci >= int(m.codeSize) && !m.native:
			s.frames, s.hint, s.provisional = append(s.frames, j.unnamed), j.whyUnread(hintChanged), true
		case !m.class.hidden():
			s.frames = append(s.frames, j.frameOf(m, p.bci, len(s.frames) > 0))
			s.provisional = s.provisional || m.class.tries > 0 || m.source != m.class.source
		}
	}
	slices.Reverse(s.frames)
}
