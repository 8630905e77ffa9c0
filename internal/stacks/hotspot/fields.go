package hotspot

// An objectType is the class of some object in the heap.
type objectType struct {
	name             string
	super, mirror    uint64
	layoutHelper     uint64
	pool, fieldTable uint64
	offsets          map[string]uint64 // of the fields that have been asked for
}

// typeAt returns nil if there is no class at the address.
func (j *jvm) typeAt(klass uint64) *objectType {
	const mostTypes = 4096
	h := &j.heap
	if h.types == nil || len(h.types) >= mostTypes || !j.inTerm(&h.typesLease, classTerm) {
		h.types = map[uint64]*objectType{}
		j.renew(&h.typesLease)
	}
	if t := h.types[klass]; t != nil {
		return t
	}
	head := j.mem.upTo(klass, j.klass.size)
	t := &objectType{
		name: j.symbolAt(head.u64(j.klass.name)), super: head.u64(j.klass.super), mirror: head.u64(j.klass.mirror),
		layoutHelper: head.u32(j.klass.layoutHelper), pool: head.u64(j.klass.pool), fieldTable: head.u64(j.klass.fields),
	}
	if t.name == "" {
		return nil
	}
	h.types[klass] = t
	return t
}

// ancestor returns the class of a name among t and its superclasses, or nil.
func (j *jvm) ancestor(t *objectType, name string) *objectType {
	const deepest = 64
	for range deepest {
		if t == nil || t.name == name {
			return t
		}
		t = j.typeAt(t.super)
	}
	return nil
}

// fieldOffset returns 0 if t is nil or has no such field. A static one is in the class's mirror.
func (j *jvm) fieldOffset(t *objectType, name string) uint64 {
	if t == nil {
		return 0
	}
	if t.offsets == nil {
		offsets, poolLength := map[string]uint64{}, j.mem.u32(t.pool+j.pool.length)
		for _, f := range j.readFields(t.fieldTable) {
			if f.injected {
				offsets[j.symbolAt(j.mem.u64(j.static.vmSymbols+wordSize*f.name))] = f.offset
			} else {
				offsets[j.poolSymbol(t.pool, poolLength, f.name)] = f.offset
			}
		}
		t.offsets = offsets
	}
	return t.offsets[name]
}

// A fieldInfo names its field by an index in the constant pool. The JVM adds some fields of its
// own, whose names are among its symbols.
type fieldInfo struct {
	name, offset uint64
	injected     bool
}

// mostFields is more than any class has whose fields are read.
const mostFields = 256

func (j *jvm) readFields(table uint64) []fieldInfo {
	const data, longest = 4, 16 << 10
	length := min(j.mem.u32(table), longest)
	if j.version == java17 {
		return fieldsOfArray(j.mem.read(table+data, 2*length))
	}
	return fieldsOfStream(j.stream(j.mem.read(table+data, length)))
}

// fieldsOfArray reads Java 17's rows of six shorts. One more short follows them for each generic field.
func fieldsOfArray(table block) (fields []fieldInfo) {
	const rowSize, nameAt, offsetAt, tagBits = 12, 2, 8, 2
	const accessInjected, accessGeneric = 0x400, 0x800
	for len(table) >= rowSize && len(fields) < mostFields {
		access := table.u16(0)
		fields = append(fields, fieldInfo{table.u16(nameAt), table.u32(offsetAt) >> tagBits, access&accessInjected != 0})
		if table = table[rowSize:]; access&accessGeneric != 0 {
			table = table[:max(len(table)-2, 0)]
		}
	}
	return fields
}

func fieldsOfStream(s stream) (fields []fieldInfo) {
	// All but injected add a number to the row.
	const initialized, injected, generic, contended = 1 << 0, 1 << 1, 1 << 2, 1 << 4
	for range min(s.unsigned()+s.unsigned(), mostFields) { // the class's own, and the JVM's
		name := s.unsigned()
		s.unsigned() // the signature
		offset := s.unsigned()
		s.unsigned() // the access
		flags := s.unsigned()
		for _, optional := range []uint32{initialized, generic, contended} {
			if flags&optional != 0 {
				s.unsigned()
			}
		}
		if s.broken {
			return nil
		}
		fields = append(fields, fieldInfo{uint64(name), uint64(offset), flags&injected != 0})
	}
	return fields
}
