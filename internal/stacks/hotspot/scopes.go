package hotspot

import (
	"slices"
	"sort"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// A place is a bytecode in a method.
type place struct {
	method uint64
	bci    int
}

// A description ties an address in a compiled method to its innermost scope. A method has one for
// each call and safepoint, in order, between two that have no scope.
type description struct{ pc, scope uint64 }

func (j *jvm) description(b *blob, index int) description {
	if index < 0 {
		return description{}
	}
	row := b.descriptions.from(uint64(index) * j.pcDesc.size)
	return description{b.code + row.i32(j.pcDesc.pc), row.u32(j.pcDesc.scope)}
}

// firstDescription returns the index of the first at pc or later.
func (j *jvm) firstDescription(b *blob, pc uint64) int {
	count := uint64(len(b.descriptions)) / max(j.pcDesc.size, 1)
	return sort.Search(int(count), func(i int) bool { return j.description(b, i).pc >= pc })
}

func (j *jvm) scopeAt(b *blob, pc uint64) (scope uint64, ok bool) {
	d := j.description(b, j.firstDescription(b, pc))
	return d.scope, d.pc == pc && d.scope != 0
}

// readScopes returns a scope and those that it is inlined into, innermost first, or nil.
func (j *jvm) readScopes(b *blob, scope uint64) (places []place) {
	const deepest, fields = 256, 3
	for scope != 0 {
		s := j.stream(j.mem.upTo(b.scopes+scope, fields*longestNumber))
		caller, index, bci := uint64(s.unsigned()), uint64(s.unsigned()), int(s.unsigned())-1
		// A caller is always written before its callees.
		if s.broken || index == 0 || caller >= scope || len(places) == deepest {
			return nil
		}
		places, scope = append(places, place{j.mem.u64(b.metadata + wordSize*(index-1)), bci}), caller
	}
	return places
}

// placesBetween returns what is known of an instruction that has no description of its own.
//
// Other tools take the next description, which may be that of another inlined method. This keeps
// only what the descriptions on both sides agree on, and gives a hint if that leaves out a method
// that is not the JDK's.
func (j *jvm) placesBetween(b *blob, pc uint64, exact bool) (places []place, hint string) {
	if !exact {
		pc--
	}
	index := j.firstDescription(b, pc+1)
	before, after := j.description(b, index-1), j.description(b, index)
	if after.scope != 0 && j.heap.flags(j).describesAll {
		return j.readScopes(b, after.scope), ""
	}
	// The poll of a loop describes the whole loop, if nothing else in it lies between.
	for _, d := range []description{before, after} {
		if exact && d.scope != 0 && isPoll(j.mem.upTo(d.pc, longestInstruction)) && (d.pc == pc || j.sameLoop(b, pc, d.pc)) {
			return j.readScopes(b, d.scope), ""
		}
	}
	one, other := j.readScopes(b, before.scope), j.readScopes(b, after.scope)
	if places = j.commonPlaces(one, other); len(places) == 0 {
		places = []place{{b.identity.method, noBytecode}}
	}
	for _, side := range [][]place{one, other} {
		for _, left := range side[:max(len(side)-len(places), 0)] {
			if m := j.methodAt(left.method); m == nil || m.class.origin != profile.OriginRuntime {
				hint = hintInlined
			}
		}
	}
	return places, hint
}

func (j *jvm) sameLoop(b *blob, pc, poll uint64) bool {
	const longestLoop = 1024
	from := max(pc, poll)
	head, ok := loopHead(j.mem.upTo(from, min(longestLoop, b.end-from)), from, min(pc, poll))
	return ok && head >= b.code && from-head < longestLoop
}

// commonPlaces returns the outer places that two lists share. The innermost may share only its
// line, or only its method.
func (j *jvm) commonPlaces(one, other []place) (common []place) {
	for i, k := len(one)-1, len(other)-1; i >= 0 && k >= 0 && one[i].method == other[k].method; i, k = i-1, k-1 {
		p := one[i]
		if m := j.methodAt(p.method); m == nil || j.lineOf(m, p.bci) != j.lineOf(m, other[k].bci) {
			p.bci = noBytecode
		}
		if common = append(common, p); one[i].bci != other[k].bci {
			break
		}
	}
	slices.Reverse(common)
	return common
}
