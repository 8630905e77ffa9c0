package hotspot

import "strings"

// maxCodeBytes bounds the codeCache, which starts again when it is full.
const maxCodeBytes = 12 << 20

// A codeCache is what is known of the JVM's generated code.
type codeCache struct {
	low, high uint64
	heaps     []codeHeap
	// callStubReturn is where a Java method returns to when native code has called it.
	callStubReturn uint64
	interpreter    interpreter

	blobs map[uint64]*blob // by address
	sites map[siteKey]*site
	bytes int
}

// A codeHeap is one part of the cache. Its map has a byte for each segment, which says how many
// segments to go back towards the start of the block.
type codeHeap struct{ low, high, segmentMap, segmentShift uint64 }

func (c *codeCache) holds(pc uint64) bool { return c.low <= pc && pc < c.high }

func (c *codeCache) charge(bytes int) {
	if c.bytes += bytes; c.blobs == nil || c.bytes > maxCodeBytes {
		c.blobs, c.sites, c.bytes = map[uint64]*blob{}, map[siteKey]*site{}, bytes
	}
}

func (j *jvm) findCodeHeaps() {
	const mostHeaps, widestSegment = 8, 16
	list := j.mem.u64(j.static.codeHeaps)
	count, data := j.mem.u32(list+j.growable.length), j.mem.u64(list+j.growable.data)
	// The call stub comes soon after the last heap, and before any Java runs.
	if j.code.callStubReturn = j.mem.u64(j.static.callStubReturn); j.code.callStubReturn == 0 || count > mostHeaps {
		return
	}
	var heaps []codeHeap
	for i := range count {
		at := j.mem.u64(data + wordSize*i)
		h := codeHeap{
			low: j.mem.u64(at + j.codeHeap.low), high: j.mem.u64(at + j.codeHeap.reservedEnd),
			segmentMap: j.mem.u64(at + j.codeHeap.segmentMap), segmentShift: j.mem.u32(at + j.codeHeap.segmentShift),
		}
		if h.low == 0 || h.segmentShift == 0 || h.segmentShift > widestSegment {
			return
		}
		heaps = append(heaps, h)
	}
	j.code.low, j.code.high = j.mem.u64(j.static.codeLow), j.mem.u64(j.static.codeHigh)
	if j.code.high != 0 {
		j.code.heaps = heaps
	}
}

// A blobKind tells apart the blobs whose frames differ.
type blobKind uint8

const (
	stubBlob blobKind = iota
	compiledBlob
	nativeBlob // the compiled way into a native method
	interpreterBlob
	adapterBlob // between the interpreter's calls and compiled ones
	upcallBlob  // from native code into Java, by java.lang.foreign
	startBlob   // asks the processor what it can do, before there is any Java
)

func kindOfBlob(name string) blobKind {
	switch {
	case name == "nmethod":
		return compiledBlob
	case name == "native nmethod":
		return nativeBlob
	case name == "Interpreter":
		return interpreterBlob
	case strings.HasPrefix(name, "I2C/C2I"):
		return adapterBlob
	case strings.HasPrefix(name, "upcall_stub"):
		return upcallBlob
	case name == "VM_Version stub", name == "get_cpu_info_stub":
		return startBlob
	}
	return stubBlob
}

// A blobIdentity differs between any two blobs at one address.
type blobIdentity struct{ name, size, compileID, method uint64 }

// A blob is one piece of generated code. Its fields are addresses, but for the sizes.
type blob struct {
	lease
	identity         blobIdentity
	kind             blobKind
	start, code, end uint64
	frameSize        uint64 // in bytes, with the return address; 0 if it has none
	frameComplete    uint64 // the end of the prologue; 0 if it has none

	// The rest are a compiled method's.
	verifiedEntry, stubs     uint64
	deopt, deoptMethodHandle uint64
	originalPC               uint64 // an offset in the frame
	metadata, scopes         uint64
	descriptions             block
}

func (b *blob) isMethod() bool { return b.kind == compiledBlob || b.kind == nativeBlob }

// blobStart follows the segment map to the blob that holds pc, or gives 0.
func (j *jvm) blobStart(pc uint64) uint64 {
	const free, window, mostHops = 0xff, 1024, 4096
	for _, h := range j.code.heaps {
		if pc < h.low || pc >= h.high {
			continue
		}
		var near block
		segment := (pc - h.low) >> h.segmentShift
		first := segment + 1
		for range mostHops {
			if segment < first {
				first = segment - min(segment, window)
				near = j.mem.read(h.segmentMap+first, segment+1-first)
			}
			back := near.u8(segment - first)
			if near == nil || back == free || back > segment {
				return 0
			}
			if back == 0 {
				return h.low + segment<<h.segmentShift + j.heapBlock.size
			}
			segment -= back
		}
	}
	return 0
}

// blobHeader returns nil if the block is free.
func (j *jvm) blobHeader(start uint64) block {
	head := j.mem.upTo(start-j.heapBlock.size, j.heapBlock.size+j.nmethod.size)
	if head.u8(j.heapBlock.used) != 1 {
		return nil
	}
	return head.from(j.heapBlock.size)
}

func (j *jvm) identify(head block, isMethod bool) blobIdentity {
	id := blobIdentity{name: head.u64(j.codeBlob.name), size: head.u32(j.codeBlob.size)}
	if isMethod {
		id.compileID, id.method = head.u32(j.nmethod.compileID), head.u64(j.nmethod.method)
	}
	return id
}

// stillThere reads a blob's header again, and renews its lease.
func (j *jvm) stillThere(b *blob) bool {
	if j.identify(j.blobHeader(b.start), b.isMethod()) != b.identity {
		return false
	}
	j.renew(&b.lease)
	return true
}

func (j *jvm) trusted(b *blob) bool {
	return j.inTerm(&b.lease, codeTerm) || j.stillThere(b) || j.heldToTheEnd(&b.lease)
}

// blobAt returns the blob that holds pc now, or nil.
func (j *jvm) blobAt(pc uint64) *blob {
	start := j.blobStart(pc)
	if start == 0 {
		return nil
	}
	old := j.code.blobs[start]
	b := old
	if old == nil || !j.stillThere(old) {
		if b = j.readBlob(start); b == nil {
			return nil
		}
		j.code.charge(entryBytes + len(b.descriptions))
		j.code.blobs[start] = b
	}
	if pc < b.code || pc >= b.end {
		return nil
	}
	return b
}

func (j *jvm) readBlob(start uint64) *blob {
	const longestName, largestFrame = 32, 1 << 20
	head := j.blobHeader(start)
	name := j.mem.text(head.u64(j.codeBlob.name), longestName)
	if name == "" {
		return nil
	}
	b := &blob{kind: kindOfBlob(name), start: start}
	b.identity = j.identify(head, b.isMethod())
	b.end, b.code = start+b.identity.size, head.u64(j.codeBlob.code)
	complete := int64(head.i32(j.codeBlob.frameComplete))
	if j.version >= java25 {
		b.code, complete = start+head.u32(j.codeBlob.code), int64(int16(head.u16(j.codeBlob.frameComplete)))
	}
	if complete > 0 {
		b.frameComplete = b.code + uint64(complete)
	}
	if size := wordSize * head.u32(j.codeBlob.frameSize); size < largestFrame { // some stubs have -1
		b.frameSize = size
	}
	if b.code < start || b.isMethod() && !j.readCompiled(b, head) {
		return nil
	}
	j.renew(&b.lease)
	return b
}

// readCompiled finds the tables of a compiled method. Since Java 25 they are outside the blob.
func (j *jvm) readCompiled(b *blob, head block) bool {
	n := &j.nmethod
	b.stubs, b.originalPC = b.start+head.i32(n.stubs), head.i32(n.originalPC)
	var pcs, pcsEnd uint64
	if j.version < java25 {
		b.verifiedEntry, b.deopt, b.deoptMethodHandle = head.u64(n.verifiedEntry), head.u64(n.deopt), head.u64(n.deoptMethodHandle)
		b.metadata, b.scopes = b.start+head.i32(n.metadata), head.u64(n.scopes)
		pcs, pcsEnd = b.start+head.i32(n.pcs), b.start+head.i32(n.pcsEnd)
	} else {
		b.verifiedEntry = b.code + head.u16(n.verifiedEntry)
		b.deopt, b.deoptMethodHandle = b.start+head.i32(n.deopt), b.start+head.i32(n.deoptMethodHandle)
		b.metadata = head.u64(j.codeBlob.mutableData) + head.u32(j.codeBlob.relocationSize)
		data := head.u64(n.immutableData)
		b.scopes = data + head.i32(n.scopes)
		pcs, pcsEnd = data+head.i32(n.pcs), b.scopes
	}
	if b.kind == nativeBlob {
		return true
	}
	b.descriptions = j.mem.read(pcs, pcsEnd-pcs)
	return b.descriptions != nil
}
