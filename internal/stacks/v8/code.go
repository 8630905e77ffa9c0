package v8

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

// The tiers, as what is added to the kind of baseline code.
const (
	baseline = iota
	maglev
	turbofan
	tiers
)

// A code is one compiler's machine code for one function.
type code struct {
	sighting
	start, size uint64
	// The stream holds the instructions, and the object describes them. Its data and its table
	// tell it from any that come to lie at the same address.
	stream, object, data, table ref
	tier                        uint64
	// function is nil for what is not JavaScript, and for baseline code until a frame has shown it.
	function *function

	positions  positions
	safepoints []safepoint
	literals   []*function // the inlined functions
	inlinings  []inlining
	// Only Maglev's code has these. exits has an index in translations for each safepoint.
	translations []byte
	exits        []int

	frames map[uint64][]managed.FrameID // by return address
}

// An inlining is a call that has been replaced by its callee.
type inlining struct {
	from   source
	callee *function
}

// codeAt returns the generated code that holds an address, or nil. The closure is that of its frame.
func (r *runtime) codeAt(addr uint64, closure ref) *code {
	i, found := slices.BinarySearchFunc(r.code, addr, func(c *code, addr uint64) int {
		if addr-c.start < c.size {
			return 0
		}
		return cmp.Compare(c.start, addr)
	})
	var old *code
	if found {
		old = r.code[i]
		if r.current(&old.sighting, ref(addr&^(wordSize-1)+objectTag), closure, func() bool { return r.sameCode(old) }) {
			return old
		}
	}
	m, recently := r.missed(addr, 0, 0)
	if recently || r.full() {
		return nil
	}
	c := r.findCode(addr)
	// Where code has only just made way for other code, a frame may be in either.
	contested := c != nil && old != nil && !r.still && r.now.Sub(old.checked) < lastWordFor && (c.start != old.start || c.size != old.size)
	if c == nil || contested || !r.describe(c) {
		*m = miss{pc: addr, at: r.now}
		return nil
	}
	r.code = slices.DeleteFunc(r.code, func(old *code) bool { return old.start < c.start+c.size && c.start < old.start+old.size })
	i, _ = slices.BinarySearchFunc(r.code, c.start, func(c *code, addr uint64) int { return cmp.Compare(c.start, addr) })
	r.code = slices.Insert(r.code, i, c)
	return c
}

func (r *runtime) sameCode(c *code) bool {
	// The collector drops the data of code that has been given up, once no frame is in it.
	data := r.field(c.object, codeData+r.codeShift)
	return r.field(c.object, codeStream) == c.stream && r.field32(c.object, r.codeSize) == c.size &&
		r.field(c.object, codePositions+r.codeShift) == c.table && (data == c.data || r.length(data) == 0) &&
		r.typeOf(c.object) == r.types.code && (c.function == nil || r.unchanged(c.function))
}

// findCode searches backward for the header of the instructions. A closure would not do: by now it
// may have other code, and it never has that which was made for one of its loops.
func (r *runtime) findCode(addr uint64) *code {
	const alignment, page, longest = 16, 4096, 1 << 20
	var buffer [page]byte
	for start := addr &^ (page - 1); addr-start < longest && r.read(buffer[:], start); start -= page {
		for at := int(min(addr-start, page-1)) &^ (alignment - 1); at >= 0; at -= alignment {
			shape, object := ref(binary.LittleEndian.Uint64(buffer[at:])), ref(binary.LittleEndian.Uint64(buffer[at+streamCode:]))
			stream := ref(start + uint64(at) + objectTag)
			if !shape.isObject() || !object.isObject() || r.field(object, codeStream) != stream ||
				r.typeOf(stream) != r.types.stream || r.typeOf(object) != r.types.code {
				continue
			}
			c := &code{
				sighting: sighting{checked: r.now}, stream: stream, object: object,
				start: uint64(r.field(object, codeStart)), size: r.field32(object, r.codeSize),
				data: r.field(object, codeData+r.codeShift), table: r.field(object, codePositions+r.codeShift),
				tier: r.field32(object, r.codeFlags)&codeKindMask - r.baselineKind,
			}
			if addr-c.start >= c.size || c.start < uint64(stream) {
				return nil
			}
			return c
		}
	}
	return nil
}

// describe copies the tables of optimised code.
func (r *runtime) describe(c *code) bool {
	const inlinedCount, translations = 1, 0 // indexes in the data
	c.frames = map[uint64][]managed.FrameID{}
	r.bytes += 2 * entryBytes
	if c.tier != maglev && c.tier != turbofan {
		return true
	}
	failures := r.failures
	if c.function = r.functionAt(r.element(c.data, int(r.deoptShared))); c.function == nil {
		return false
	}
	literals, inlined := r.element(c.data, int(r.deoptLiterals)), r.element(c.data, inlinedCount).int()
	for i := range min(inlined, maxInlined) {
		c.literals = append(c.literals, r.functionAt(r.element(literals, i)&^weakTag))
	}
	c.safepoints = r.safepointsOf(c)
	if c.tier == turbofan {
		c.positions = decodePositions(r.byteArray(c.table))
		c.decodeInlinings(r.byteArray(r.element(c.data, int(r.deoptInlining))))
	} else {
		const entriesAfterInlining, translationInEntry = 4, 1
		c.translations = r.byteArray(r.element(c.data, translations))
		for _, s := range c.safepoints {
			c.exits = append(c.exits, r.element(c.data, int(r.deoptInlining)+entriesAfterInlining+deoptEntryWords*int(s.exit)+translationInEntry).int())
		}
	}
	r.bytes += c.positions.size() + len(c.translations) + 2*wordSize*(len(c.literals)+len(c.inlinings)+2*len(c.safepoints))
	r.lookAgain()
	return r.sameCode(c) && r.failures == failures
}

const maxInlined = 1024

func (r *runtime) safepointsOf(c *code) []safepoint {
	const maglevHeader = 16
	size := r.safepointLength + 8
	if c.tier == maglev {
		size = maglevHeader
	}
	header := r.copyOf(c.start+c.size, size)
	if header == nil {
		return nil
	}
	count := binary.LittleEndian.Uint32(header[r.safepointLength:])
	format, hasExits := decodeSafepointFormat(binary.LittleEndian.Uint32(header[r.safepointLength+4:]), c.tier == maglev)
	if !hasExits {
		return nil
	}
	return format.decode(r.copyOf(c.start+c.size+uint64(size), int(count)*format.entry))
}

func (c *code) decodeInlinings(table []byte) {
	const entrySize, itself = 16, -1
	for ; len(table) >= entrySize; table = table[entrySize:] {
		in := inlining{from: decodeSource(binary.LittleEndian.Uint64(table)), callee: c.function}
		if literal := int(int32(binary.LittleEndian.Uint32(table[wordSize:]))); literal != itself {
			in.callee = c.literal(literal)
		}
		c.inlinings = append(c.inlinings, in)
	}
}

func (c *code) literal(index int) *function {
	if index < 0 || index >= len(c.literals) {
		return nil
	}
	return c.literals[index]
}

// runs reports whether a frame shows itself to be one of the code's function.
func (r *runtime) runs(c *code, f frame) bool {
	switch {
	case c.closure == 0 && !r.undisturbed(c, f):
		return false
	case c.tier == baseline:
		running := r.running(f)
		if c.function == nil && running != nil && r.bytecodeIn(c.data) == running.bytecode {
			failures := r.failures
			bytecode := r.copyOf(running.bytecode.addr()+r.bytecodeData, r.length(running.bytecode))
			c.positions = decodeBaseline(r.byteArray(c.table), bytecode, r.bytecodeSizes, running.positions)
			r.lookAgain()
			if r.sameCode(c) && r.unchanged(running) && r.failures == failures {
				c.function = running
			}
			r.bytes += c.positions.size()
		}
		if running == nil || c.function == nil || running.bytecode != c.function.bytecode {
			return false
		}
	case c.function == nil, f.closure != c.closure && r.sharedOf(f.closure) != c.function.shared:
		return false
	}
	c.closure = f.closure
	return true
}

// undisturbed reports whether the collector has left a frame's objects where they were. If not, it
// may have shifted the code too. Frames come in order, so after one that passes, none needs to.
func (r *runtime) undisturbed(c *code, f frame) bool {
	inPlace := func(object ref, field uint64) bool {
		shared := r.field(object, field)
		return r.typeOf(object) != noType && r.typeOf(shared) == r.types.shared &&
			(c.tier != baseline || r.bytecodeIn(r.field(shared, sharedData)) == f.bytecode)
	}
	return inPlace(f.closure, r.closureShared) ||
		c.tier == baseline && (inPlace(f.feedback, feedbackShared) || inPlace(f.offset, feedbackShared))
}

// framesAt returns the frames at an instruction or a return address, innermost first, or nil.
func (r *runtime) framesAt(c *code, pc uint64, exact bool) []managed.FrameID {
	offset := int32(pc - c.start)
	if exact {
		return r.inlinedFrames(c, offset)
	}
	frames, ok := c.frames[pc]
	if !ok {
		i := slices.IndexFunc(c.safepoints, func(s safepoint) bool { return s.returnsTo == offset || s.trampoline == offset })
		switch {
		case i < 0 && !r.mayFollowCall(pc):
			return nil // the frame was in earlier code of the same function
		case i < 0:
			frames = r.inlinedFrames(c, offset-1)
		case c.tier == maglev:
			frames = r.translatedFrames(c, c.exits[i])
		default:
			frames = r.inlinedFrames(c, c.safepoints[i].returnsTo-1)
		}
		c.frames[pc] = frames
		r.bytes += entryBytes/4 + 4*len(frames)
	}
	return frames
}

// mayFollowCall reports whether an address can be a return address, or is no longer there to be read.
func (r *runtime) mayFollowCall(pc uint64) bool {
	const direct, indirect, callOperation, rm = 0xe8, 0xff, 2 << 3, 7
	var before [7]byte
	if !r.read(before[:], pc-uint64(len(before))) || before[len(before)-5] == direct {
		return true
	}
	// The second byte of an indirect call says how long that is.
	for length, mode := range map[int]byte{2: 0xc0, 3: 0x40, 6: 0x80} {
		if at := len(before) - length; before[at] == indirect && before[at+1]&^rm == mode|callOperation {
			return true
		}
	}
	return false
}

func (r *runtime) inlinedFrames(c *code, offset int32) (frames []managed.FrameID) {
	at := c.positions.at(int(offset))
	for at.inlining != notInlined {
		if int(at.inlining) >= len(c.inlinings) || c.inlinings[at.inlining].callee == nil || len(frames) == maxInlining {
			return nil
		}
		in := c.inlinings[at.inlining]
		frames, at = append(frames, r.frame(in.callee, place{int(at.position), true})), in.from
	}
	return append(frames, r.frame(c.function, place{int(at.position), false}))
}

func (r *runtime) translatedFrames(c *code, index int) (frames []managed.FrameID) {
	for depth, a := range slices.Backward(r.translations.activations(c.translations, index)) {
		f := c.function
		if depth > 0 {
			f = c.literal(a.literal)
		}
		if f == nil {
			return nil
		}
		frames = append(frames, r.frame(f, place{int(f.positions.at(a.offset).position), depth > 0}))
	}
	return frames
}
