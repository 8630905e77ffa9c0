package compile

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

const (
	// maxEffort is about a third of a second of arranging. Rules past it are tested one after another.
	maxEffort = 40_000_000
	// keptEffort is the extra effort for a rule that survives a step, and is copied.
	keptEffort = 16
	// The weights of a range of an argument that no recording showed, and the price of an instruction.
	guessedWeight = 0.01
	argumentPrice = 0.02
)

// arguments returns the code that applies one call's rules. Searching each word once is mostly
// both shorter and faster than trying the rules in turn, but it can grow exponentially.
func (c *compiler) arguments(rules []policy.Rule, samples []Sample) *node {
	clauses := make([]clause, len(rules))
	for i, rule := range rules {
		clauses[i] = clauseOf(rule)
	}
	byDefault := c.ret(c.policy.Default)
	inTurn := byDefault
	for i := range slices.Backward(clauses) {
		a := arranger{graph: c.graph, otherwise: inTurn, done: map[string]*node{}, budget: math.MaxInt, effort: new(int)}
		inTurn = a.decide(clauses[i:i+1], samples)
	}
	longest := inTurn.size()
	a := arranger{graph: c.graph, otherwise: byDefault, done: map[string]*node{}, budget: 4 * min(longest, filter.MaxInstructions), effort: &c.effort}
	if searched := a.decide(clauses, samples); !a.exhausted() && searched.size() <= longest {
		return searched
	}
	return inTurn
}

// An arranger builds a decision graph for a list of clauses, of which the first that holds wins.
type arranger struct {
	graph
	otherwise *node
	done      map[string]*node
	budget    int // the most entries that done may get
	effort    *int
}

// exhausted reports whether a has given up, and so returns wrong code.
func (a *arranger) exhausted() bool { return len(a.done) > a.budget || *a.effort > maxEffort }

func (a *arranger) decide(clauses []clause, samples []Sample) *node {
	if len(clauses) == 0 || a.exhausted() {
		return a.otherwise
	}
	if len(clauses[0].checks) == 0 {
		return a.ret(clauses[0].action)
	}
	*a.effort += keptEffort * len(clauses)
	key := keyOf(clauses)
	if a.done[key] == nil {
		if next := clauses[0].checks[0]; next.op == policy.MaskedEqual {
			a.done[key] = a.testMask(next, clauses, samples)
		} else {
			a.done[key] = a.searchWord(next.word, clauses, samples)
		}
	}
	return a.done[key]
}

func keyOf(clauses []clause) string {
	var key []byte
	for _, cl := range clauses {
		key = binary.LittleEndian.AppendUint32(append(key, byte(len(cl.checks))), uint32(cl.action))
		for _, c := range cl.checks {
			key = append(key, byte(c.word), byte(c.op))
			for _, field := range [...]uint32{c.mask, c.value, c.low} {
				key = binary.LittleEndian.AppendUint32(key, field)
			}
		}
	}
	return string(key)
}

func (a *arranger) testMask(c check, clauses []clause, samples []Sample) *node {
	branch := func(holds bool) *node {
		left := remaining(clauses, func(other check) verdict { return other.after(c, holds) })
		return a.decide(left, among(samples, c.word, func(v uint32) bool { return (v&c.mask == c.value) == holds }))
	}
	yes, no := branch(true), branch(false)
	switch {
	case yes == no:
		return yes
	case c.value == 0:
		return a.load(c.word, a.jump(filter.JumpAnyBit, c.mask, no.holding(c.word), yes.holding(c.word), false))
	case bits.OnesCount32(c.mask) == 1:
		return a.load(c.word, a.jump(filter.JumpAnyBit, c.mask, yes.holding(c.word), no.holding(c.word), true))
	}
	return a.load(c.word, a.and(c.mask, a.jump(filter.JumpEqual, c.value, yes, no, true)))
}

func (a *arranger) searchWord(word filter.Word, clauses []clause, samples []Sample) *node {
	starts := []uint32{0}
	for _, cl := range clauses {
		for _, c := range cl.checks {
			if c.word == word && c.op != policy.MaskedEqual {
				starts = append(starts, c.value, c.value+1)
			}
		}
	}
	slices.Sort(starts)
	starts = slices.Compact(starts)
	if *a.effort += len(starts) * len(clauses); a.exhausted() {
		return a.otherwise
	}
	spans := make([]span, len(starts))
	for i, first := range starts {
		s := span{first: first, last: math.MaxUint32, weight: guessedWeight}
		if i+1 < len(starts) {
			s.last = starts[i+1] - 1
		}
		inside := among(samples, word, func(v uint32) bool { return s.first <= v && v <= s.last })
		s.target = a.decide(remaining(clauses, func(c check) verdict { return c.within(word, s) }), inside)
		switch {
		case word.IsHigh() && first == 0: // most arguments are small
			s.weight = 1
		case s.target.op == filter.Return && filter.Action(s.target.k).Denies():
			s.weight /= 8
		}
		s.weight += total(inside) / max(total(samples), 1)
		if spans[i] = s; a.exhausted() {
			return a.otherwise
		}
	}
	if spans = closed(spans); len(spans) == 1 {
		return spans[0].target
	}
	return a.load(word, a.realize(search(spans, argumentPrice), word))
}

// among returns the samples in which a word passes a test.
func among(samples []Sample, word filter.Word, test func(uint32) bool) []Sample {
	return slices.DeleteFunc(slices.Clone(samples), func(s Sample) bool { return !test(s.Call.Word(word)) })
}

func total(samples []Sample) (count float64) {
	for _, sample := range samples {
		count += sample.Count
	}
	return count
}
