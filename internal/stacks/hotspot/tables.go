package hotspot

import "iter"

const tablePrefix = "gHotSpotVM"

// tableVariables are the exported variables that say where the tables are, and how to read a row.
var tableVariables = []string{
	"Structs", "StructEntryArrayStride", "StructEntryTypeNameOffset", "StructEntryFieldNameOffset",
	"StructEntryIsStaticOffset", "StructEntryOffsetOffset", "StructEntryAddressOffset",
	"Types", "TypeEntryArrayStride", "TypeEntryTypeNameOffset", "TypeEntrySizeOffset",
}

// tables are what libjvm says of itself.
type tables struct {
	version uint64
	// values holds the size of each "Type", and the offset of each "Type::field" or, for a static
	// one, its address.
	values map[string]uint64
}

// readTables returns nil if they cannot be read, or the JVM has not filled them in yet.
func readTables(mem *memory, exported map[string]uint64) *tables {
	v := map[string]uint64{}
	for name, addr := range exported {
		v[name] = mem.u64(addr)
	}
	t, names := &tables{values: map[string]uint64{}}, namePool{mem: mem}
	for row := range rows(mem, v["Structs"], v["StructEntryArrayStride"], v["StructEntryTypeNameOffset"]) {
		value := row.u64(v["StructEntryOffsetOffset"])
		if row.u32(v["StructEntryIsStaticOffset"]) != 0 {
			value = row.u64(v["StructEntryAddressOffset"])
		}
		t.values[names.at(row.u64(v["StructEntryTypeNameOffset"]))+"::"+names.at(row.u64(v["StructEntryFieldNameOffset"]))] = value
	}
	for row := range rows(mem, v["Types"], v["TypeEntryArrayStride"], v["TypeEntryTypeNameOffset"]) {
		t.values[names.at(row.u64(v["TypeEntryTypeNameOffset"]))] = row.u64(v["TypeEntrySizeOffset"])
	}
	if t.version = mem.u32(t.values["Abstract_VM_Version::_vm_major_version"]); t.version == 0 {
		return nil
	}
	return t
}

// rows yields those of a table that ends with a row whose name is null.
func rows(mem *memory, addr, stride, nameOffset uint64) iter.Seq[block] {
	const mostRows, widestRow = 8192, 256
	return func(yield func(block) bool) {
		var ahead block
		for i := uint64(0); i < mostRows && 0 < stride && stride <= widestRow; i++ {
			if uint64(len(ahead)) < stride {
				ahead = mem.upTo(addr+i*stride, pageSize)
			}
			if uint64(len(ahead)) < stride || ahead.u64(nameOffset) == 0 || !yield(ahead[:stride]) {
				return
			}
			ahead = ahead[stride:]
		}
	}
}

// A lookup takes values from the tables, and remembers whether any was missing.
type lookup struct {
	*tables
	missing bool
}

// of returns the value of the first name that the tables have. Fields move from class to class.
func (l *lookup) of(names ...string) uint64 {
	for _, name := range names {
		if value, ok := l.values[name]; ok {
			return value
		}
	}
	l.missing = true
	return 0
}
