package stacks

import (
	"iter"

	"github.com/tidwall/btree"
)

// A region is a stretch of code. It never changes, so forks can share it.
type region struct {
	start, end, offset, inode uint64
	image                     *image // nil for generated code
}

// regions is a set of them that do not overlap. A JIT can make tens of thousands.
type regions struct {
	byStart *btree.Map[uint64, *region]
	// recent spares most frames the search.
	recent [2]*region
}

func newRegions() regions { return regions{byStart: new(btree.Map[uint64, *region])} }

// clone takes constant time.
func (rs *regions) clone() regions { return regions{byStart: rs.byStart.Copy()} }

func (rs *regions) all() iter.Seq[*region] {
	return func(yield func(*region) bool) {
		rs.byStart.Scan(func(_ uint64, reg *region) bool { return yield(reg) })
	}
}

// lastFrom returns the last region that starts at addr or before it.
func (rs *regions) lastFrom(addr uint64) (last *region) {
	rs.byStart.Descend(addr, func(_ uint64, reg *region) bool {
		last = reg
		return false
	})
	return last
}

func (rs *regions) find(addr uint64) *region {
	for _, reg := range rs.recent {
		if reg != nil && addr-reg.start < reg.end-reg.start {
			return reg
		}
	}
	reg := rs.lastFrom(addr)
	if reg == nil || addr >= reg.end {
		return nil
	}
	rs.recent = [2]*region{reg, rs.recent[0]}
	return reg
}

// insert cuts away whatever the new region overlaps.
func (rs *regions) insert(added region) {
	rs.recent = [2]*region{}
	for old := rs.lastFrom(added.end - 1); old != nil && old.end > added.start; old = rs.lastFrom(added.end - 1) {
		rs.byStart.Delete(old.start)
		if before := *old; old.start < added.start {
			before.end = added.start
			rs.byStart.Set(before.start, &before)
		}
		if after := *old; old.end > added.end {
			after.start, after.offset = added.end, old.offset+added.end-old.start
			rs.byStart.Set(after.start, &after)
		}
	}
	rs.byStart.Set(added.start, &added)
}
