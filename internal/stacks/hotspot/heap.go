package hotspot

import (
	"math/bits"
	"unicode/utf16"
)

// A heap is what is known of how Java's objects are stored.
//
// The collector moves objects while they are read. So each is checked to be of the class that is
// expected of it, and whatever fails gives 0 or "".
type heap struct {
	known bool
	vmFlags
	oopBase, oopShift, klassBase, klassShift uint64
	// types holds the classes of the objects that have been read, for one lease.
	types      map[uint64]*objectType
	typesLease lease
}

// vmFlags are those of the JVM's options that matter here.
type vmFlags struct {
	narrowOops, narrowKlasses, compactHeaders bool
	// zgc keeps a colour in each pointer: above the address, or with generations, below it.
	zgc, generations bool
	// describesAll says that compiled code has descriptions between its safepoints.
	describesAll bool
}

// flags reads them on first use, when Java has begun to run and they are settled.
func (h *heap) flags(j *jvm) *vmFlags {
	if h.known {
		return &h.vmFlags
	}
	wanted := map[string]*bool{
		"UseCompressedOops": &h.narrowOops, "UseCompressedClassPointers": &h.narrowKlasses,
		"UseCompactObjectHeaders": &h.compactHeaders, "UseZGC": &h.zgc, "ZGenerational": &h.generations,
		"DebugNonSafepoints": &h.describesAll,
	}
	const mostFlags = 4096
	count, names := min(j.mem.u64(j.static.flagCount), mostFlags), namePool{mem: &j.mem}
	table := j.mem.read(j.mem.u64(j.static.flags), count*j.flag.size)
	for i := range count {
		row := table.from(i * j.flag.size)
		if value := wanted[names.at(row.u64(j.flag.name))]; value != nil {
			*value = j.mem.read(row.u64(j.flag.addr), 1).u8(0) != 0
		}
	}
	h.generations = h.zgc && (h.generations || j.version >= java25)
	h.oopBase, h.oopShift = j.mem.u64(j.static.oopBase), j.mem.u32(j.static.oopShift)
	h.klassBase = j.mem.u64(j.static.klassBase)
	shift := j.mem.read(j.static.klassShift, 4)
	h.klassShift, h.known = shift.u32(0), table != nil && shift != nil
	return &h.vmFlags
}

// uncolour turns a wide pointer into an address.
func (h *heap) uncolour(j *jvm, pointer uint64) uint64 {
	// One of four bits says when the pointer was last remapped, and the address follows that bit.
	const firstRemapBit, remapBits = 12, 0xf
	if !h.flags(j).generations {
		return pointer
	}
	remapped := pointer >> firstRemapBit & remapBits
	if bits.OnesCount64(remapped) != 1 {
		return 0
	}
	return pointer >> (firstRemapBit + 1 + bits.TrailingZeros64(remapped))
}

// sameObject compares a pointer from a stack with one from the heap. ZGC updates both lazily, so
// there they cannot be told apart.
func (h *heap) sameObject(j *jvm, onStack, inHeap uint64) bool {
	return h.flags(j).zgc || onStack == inHeap && inHeap != 0
}

// resolve returns the object of one of the JVM's handles.
func (j *jvm) resolve(handle uint64) uint64 { return j.heap.uncolour(j, j.mem.u64(handle)) }

// reference reads a field or an element that refers to an object.
func (j *jvm) reference(addr uint64) uint64 {
	if !j.heap.flags(j).narrowOops {
		return j.resolve(addr)
	}
	if narrow := j.mem.u32(addr); narrow != 0 {
		return j.heap.oopBase + narrow<<j.heap.oopShift
	}
	return 0
}

// typeOf returns nil for anything but an object that is in its place.
func (j *jvm) typeOf(object uint64) *objectType {
	const lockBits, moved, compactKlassShift = 3, 3, 42
	h, head := &j.heap, j.mem.read(object, 2*wordSize)
	if head == nil || head.u64(0)&lockBits == moved {
		return nil
	}
	switch flags := h.flags(j); {
	case flags.compactHeaders:
		return j.typeAt(h.klassBase + head.u64(0)>>compactKlassShift<<h.klassShift)
	case flags.narrowKlasses:
		return j.typeAt(h.klassBase + head.u32(j.oopKlass)<<h.klassShift)
	}
	return j.typeAt(head.u64(j.oopKlass))
}

// fieldAddr returns where an object has a field that a class declares, or 0 if it is of another class.
func (j *jvm) fieldAddr(object uint64, class, name string) uint64 {
	if offset := j.fieldOffset(j.ancestor(j.typeOf(object), class), name); offset != 0 {
		return object + offset
	}
	return 0
}

// field returns the object that a field refers to.
func (j *jvm) field(object uint64, class, name string) uint64 {
	return j.reference(j.fieldAddr(object, class, name))
}

// elements returns where those of an array begin, and how many there are.
func (j *jvm) elements(array uint64, class string) (addr, count uint64) {
	const headerShift, headerMask = 16, 0xff
	t := j.typeOf(array)
	if t == nil || t.name != class {
		return 0, 0
	}
	length := j.oopKlass + wordSize
	if j.heap.compactHeaders {
		length = wordSize
	} else if j.heap.narrowKlasses {
		length = j.oopKlass + 4
	}
	return array + t.layoutHelper>>headerShift&headerMask, j.mem.u32(array + length)
}

// stringAt reads a java.lang.String, or the beginning of a long one.
func (j *jvm) stringAt(object uint64) string {
	const class, longest = "java/lang/String", 4096
	addr, count := j.elements(j.field(object, class, "value"), "[B")
	text, coder := j.mem.read(addr, min(count, longest)), j.mem.read(j.fieldAddr(object, class, "coder"), 1)
	if coder == nil {
		return ""
	}
	var units []uint16
	if latin1 := coder[0] == 0; latin1 {
		for _, b := range text {
			units = append(units, uint16(b))
		}
	} else {
		for at := 0; at+1 < len(text); at += 2 {
			units = append(units, uint16(text.u16(uint64(at))))
		}
	}
	return string(utf16.Decode(units))
}
