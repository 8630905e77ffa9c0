package stacks

import (
	"encoding/binary"
	"io"
	"math"
	"slices"
)

// A goRuntime is what it takes to read the goroutines of one process. None of it comes from
// symbols or from a table of releases: the runtime's code leads to its list of goroutines and to
// its own description of runtime.g, which names each field.
type goRuntime struct {
	memory io.ReaderAt
	list   uint64 // runtime.allgs
	size   uint64 // of runtime.g
	// The offsets of its fields. Before Go 1.21, parent is 0.
	saved, syscallSP, syscallPC, status, id, turns, creator, parent uint64
}

// processMemory is that of a running process.
type processMemory int

func (pid processMemory) ReadAt(into []byte, addr int64) (int, error) {
	return readProcess(int(pid), into, uint64(addr))
}

// bytesAt returns nil unless it can read them all.
func bytesAt(memory io.ReaderAt, addr, size uint64) []byte {
	if addr < pageSize || addr > math.MaxInt64-size {
		return nil
	}
	b := make([]byte, size)
	if n, _ := memory.ReadAt(b, int64(addr)); n < len(b) {
		return nil
	}
	return b
}

func wordIn(b []byte, at uint64) uint64 { return binary.LittleEndian.Uint64(b[at:]) }

// goReferences are the addresses, as linked, that two functions of the runtime use.
type goReferences struct {
	types []uint64 // by the one that allocates a goroutine
	data  []uint64 // by the one that lists it
}

func (im *image) findGoReferences() (found goReferences) {
	im.guard(func() {
		for fn := range im.goTable.All() {
			var into *[]uint64
			switch fn.Name() {
			case "runtime.malg":
				into = &found.types
			case "runtime.allgadd":
				into = &found.data
			default:
				continue
			}
			code := im.file.At(fn.Start)
			*into = references(im.arch, code[:min(uint64(len(code)), fn.End-fn.Start, pageSize)], fn.Start)
			if found.types != nil && found.data != nil {
				return
			}
		}
	})
	return found
}

// references returns every address that code may form from its pc, among some that it does not.
func references(a *arch, code []byte, start uint64) (addrs []uint64) {
	le := binary.LittleEndian
	if a == archAMD64 {
		const modeMask, relativeToPC, length = 0xc7, 0x05, 5
		for at := 0; at+length <= len(code); at++ {
			if code[at]&modeMask == relativeToPC {
				addrs = append(addrs, start+uint64(at+length)+uint64(int32(le.Uint32(code[at+1:]))))
			}
		}
		return addrs
	}
	const adrpMask, adrp, addMask, add, accessMask, access = 0x9f000000, 0x90000000, 0xffc00000, 0x91000000, 0xff800000, 0xf9000000
	for at := 0; at+2*armInstruction <= len(code); at += armInstruction {
		first, second := le.Uint32(code[at:]), le.Uint32(code[at+armInstruction:])
		if first&adrpMask != adrp {
			continue
		}
		pages := int32(first>>5<<13|first>>29&3<<11) >> 11
		page, offset := (start+uint64(at))&^(pageSize-1)+uint64(int64(pages)*pageSize), uint64(second>>10&0xfff)
		if second&addMask == add {
			addrs = append(addrs, page+offset)
		} else if second&accessMask == access {
			addrs = append(addrs, page+offset*wordSize)
		}
	}
	return addrs
}

// findGoRuntime returns nil unless the references lead to both things.
func findGoRuntime(memory io.ReaderAt, refs goReferences, bias uint64) *goRuntime {
	for _, addr := range refs.types {
		rt := describeGoroutine(memory, addr+bias)
		if rt == nil {
			continue
		}
		// The list is the slice that is appended to, so its capacity is used too.
		for _, list := range refs.data {
			if rt.list = list + bias; slices.Contains(refs.data, list+2*wordSize) && rt.beginsWithMain() {
				return rt
			}
		}
	}
	return nil
}

func (rt *goRuntime) beginsWithMain() bool {
	first, _ := rt.addresses(1)
	if len(first) == 0 {
		return false
	}
	g, ok := rt.read(first[0])
	return ok && g.id == 1
}

// describeGoroutine reads the descriptor of a type, and returns nil unless it is runtime.g's.
func describeGoroutine(memory io.ReaderAt, descriptor uint64) *goRuntime {
	const fieldsAt, countAt, descriptorBytes = 56, 64, 72
	const offsetAt, fieldBytes, maxFields, maxSize = 16, 24, 200, 4096
	const nameHead, longestName = 2, 30 // a name follows its flags and its length
	head := bytesAt(memory, descriptor, descriptorBytes)
	if head == nil || wordIn(head, countAt) > maxFields || wordIn(head, 0) > maxSize {
		return nil
	}
	offsets := map[string]uint64{}
	for field := range slices.Chunk(bytesAt(memory, wordIn(head, fieldsAt), wordIn(head, countAt)*fieldBytes), fieldBytes) {
		if name := bytesAt(memory, wordIn(field, 0), nameHead+longestName); name != nil && name[1] <= longestName {
			offsets[string(name[nameHead:nameHead+name[1]])] = wordIn(field, offsetAt)
		}
	}
	// Go 1.18 stores each offset doubled. This field is the third word in every release.
	scale := offsets["stackguard0"] / (2 * wordSize)
	if scale != 1 && scale != 2 {
		return nil
	}
	rt := &goRuntime{memory: memory, size: wordIn(head, 0)}
	for name, into := range map[string]*uint64{
		"sched": &rt.saved, "syscallsp": &rt.syscallSP, "syscallpc": &rt.syscallPC, "atomicstatus": &rt.status,
		"goid": &rt.id, "trackingSeq": &rt.turns, "gopc": &rt.creator, "parentGoid": &rt.parent,
	} {
		*into = offsets[name] / scale
		if *into == 0 && into != &rt.parent || *into > maxSize || *into+2*wordSize > rt.size {
			return nil
		}
	}
	return rt
}

// addresses returns those of the first goroutines, dead ones included, and how many there are.
func (rt *goRuntime) addresses(most uint64) (addrs []uint64, total uint64) {
	slice := bytesAt(rt.memory, rt.list, 3*wordSize)
	if slice == nil || wordIn(slice, wordSize) > wordIn(slice, 2*wordSize) {
		return nil, 0
	}
	total = wordIn(slice, wordSize)
	for word := range slices.Chunk(bytesAt(rt.memory, wordIn(slice, 0), min(total, most)*wordSize), wordSize) {
		addrs = append(addrs, wordIn(word, 0))
	}
	return addrs, total
}

// A gRecord is what is needed of a runtime.g. Two equal ones show that it has not run in between,
// unless it took a multiple of 256 turns.
type gRecord struct {
	id, parent, creator uint64
	pc, sp, stackEnd    uint64
	state               GoroutineState
	turns               uint8
}

// read returns false for a goroutine that is dead or makes no sense.
func (rt *goRuntime) read(addr uint64) (g gRecord, ok bool) {
	const runnable, running, inSyscall, waiting, copying, preempted, leaked, beingScanned = 1, 2, 3, 4, 8, 9, 10, 0x1000
	b := bytesAt(rt.memory, addr, rt.size)
	if b == nil {
		return g, false
	}
	g = gRecord{
		id: wordIn(b, rt.id), creator: wordIn(b, rt.creator), turns: b[rt.turns],
		sp: wordIn(b, rt.saved), pc: wordIn(b, rt.saved+wordSize), stackEnd: wordIn(b, wordSize),
	}
	if rt.parent != 0 {
		g.parent = wordIn(b, rt.parent)
	}
	switch uint32(wordIn(b, rt.status)) &^ beingScanned {
	case waiting, leaked:
		g.state = GoroutineParked
	case runnable, preempted:
		g.state = GoroutineRunnable
	case inSyscall:
		g.state, g.sp, g.pc = GoroutineInCall, wordIn(b, rt.syscallSP), wordIn(b, rt.syscallPC)
	case running, copying:
		g.state, g.sp = GoroutineRunning, 0
	default:
		return g, false
	}
	if g.sp < wordIn(b, 0) || g.sp >= g.stackEnd {
		g.sp = 0
	}
	return g, true
}
