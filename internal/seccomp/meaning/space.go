// Package meaning reasons about what a filter answers for every possible call.
//
// A filter is a function from the 512 bits of seccomp_data to an action. A Space holds such
// functions as reduced, ordered decision diagrams, which are canonical: two filters act alike
// exactly when they become the same Node. Some functions, such as a product of two arguments,
// have no small diagram. A Space then stops at a limit and says so, and never guesses.
package meaning

import (
	"errors"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
)

// ErrUndecided means that a Space reached its limit.
var ErrUndecided = errors.New("cannot tell: the filter combines its arguments in too many ways to reason about")

// The limits of a Space: about 100 MB and a second or two.
const (
	maxNodes = 1 << 21
	maxSteps = 1 << 24
	// memoSize is small enough to stay in the CPU's cache. A forgotten result is worked out again.
	memoSize = 1 << 16
)

// A Node is a function of a call. Its values are actions, or for a set of calls None and All.
type Node int32

// The empty and the full set.
const (
	None Node = 0
	All  Node = 1
)

// A level is the place of one bit in the order of a diagram: arch, nr, the arguments, then the
// instruction pointer, each from its highest bit down.
type level int32

const leafLevel level = 32 * filter.Words

var wordOrder = [filter.Words]filter.Word{filter.WordArch, filter.WordNr, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14, 3, 2}

var topLevels = func() (levels [filter.Words]level) {
	for i, word := range wordOrder {
		levels[word] = level(32 * i)
	}
	return levels
}()

func levelOf(word filter.Word, bit int) level { return topLevels[word] + level(31-bit) }

func (l level) position() (word filter.Word, bit int) { return wordOrder[l/32], int(31 - l%32) }

// A branch goes to clear or set by the bit at its level. At leafLevel, set holds an action.
type branch struct {
	level      level
	clear, set Node
}

// A Space owns nodes. It is not safe for concurrent use. Once Err is set, no result means anything.
type Space struct {
	nodes []branch
	index []Node // an open-addressed table over nodes, in which None marks a free slot
	memo  []struct{ test, yes, no, result Node }
	steps int
	err   error
}

// NewSpace returns an empty Space.
func NewSpace() *Space {
	return &Space{
		nodes: []branch{None: {level: leafLevel, clear: -1}, All: {level: leafLevel, clear: -2}},
		index: make([]Node, 1<<12),
		memo:  make([]struct{ test, yes, no, result Node }, memoSize),
	}
}

// Err returns ErrUndecided if s has reached its limit.
func (s *Space) Err() error { return s.err }

// spend counts work, and reports whether it may go on.
func (s *Space) spend(steps int) bool {
	if s.steps += steps; s.steps > maxSteps || len(s.nodes) > maxNodes {
		s.err = ErrUndecided
	}
	return s.err == nil
}

func hash(a, b, c Node) int {
	return int((uint64(uint32(a))*0x9e3779b97f4a7c15 + uint64(uint32(b))*0xc2b2ae3d27d4eb4f + uint64(uint32(c))*0x165667b19e3779f9) >> 33)
}

func (s *Space) slot(b branch) *Node {
	for i := hash(Node(b.level), b.clear, b.set); ; i++ {
		if slot := &s.index[i&(len(s.index)-1)]; *slot == None || s.nodes[*slot] == b {
			return slot
		}
	}
}

func (s *Space) intern(b branch) Node {
	if 2*len(s.nodes) > len(s.index) {
		s.index = make([]Node, 2*len(s.index))
		for n := All + 1; int(n) < len(s.nodes); n++ {
			*s.slot(s.nodes[n]) = n
		}
	}
	slot := s.slot(b)
	if *slot == None {
		*slot = Node(len(s.nodes))
		s.nodes = append(s.nodes, b)
	}
	return *slot
}

func (s *Space) fork(l level, clear, set Node) Node {
	if clear == set {
		return clear
	}
	return s.intern(branch{l, clear, set})
}

// Always returns the function that gives one action to every call.
func (s *Space) Always(action filter.Action) Node {
	return s.intern(branch{level: leafLevel, set: Node(action.Effect())})
}

// Constant returns the action of a function that has only one.
func (s *Space) Constant(f Node) (filter.Action, bool) {
	b := s.nodes[f]
	return filter.Action(b.set), b.level == leafLevel && s.err == nil
}

// split returns f with the bit at l clear and set. No level of f may lie above l.
func (s *Space) split(f Node, l level) (clear, set Node) {
	if b := s.nodes[f]; b.level == l {
		return b.clear, b.set
	}
	return f, f
}

// If returns the function that is yes on a set of calls and no on the rest.
func (s *Space) If(test, yes, no Node) Node {
	switch {
	case test == All || yes == no:
		return yes
	case test == None:
		return no
	case yes == All && no == None:
		return test
	}
	memo := &s.memo[hash(test, yes, no)%memoSize]
	if memo.test == test && memo.yes == yes && memo.no == no {
		return memo.result
	}
	if !s.spend(1) {
		return no
	}
	top := min(s.nodes[test].level, s.nodes[yes].level, s.nodes[no].level)
	test0, test1 := s.split(test, top)
	yes0, yes1 := s.split(yes, top)
	no0, no1 := s.split(no, top)
	result := s.fork(top, s.If(test0, yes0, no0), s.If(test1, yes1, no1))
	memo.test, memo.yes, memo.no, memo.result = test, yes, no, result
	return result
}

// And returns the calls in both sets.
func (s *Space) And(a, b Node) Node { return s.If(a, b, None) }

// Or returns the calls in either set.
func (s *Space) Or(a, b Node) Node { return s.If(a, All, b) }

// Without returns the calls in a that are not in b.
func (s *Space) Without(a, b Node) Node { return s.If(b, None, a) }

// Where returns the calls whose action under f passes a test.
func (s *Space) Where(f Node, test func(filter.Action) bool) Node {
	return s.WhereBoth(f, f, func(a, _ filter.Action) bool { return test(a) })
}

// WhereBoth returns the calls whose actions under f and g pass a test.
func (s *Space) WhereBoth(f, g Node, test func(a, b filter.Action) bool) Node {
	done := map[[2]Node]Node{}
	var walk func(f, g Node) Node
	walk = func(f, g Node) Node {
		top := min(s.nodes[f].level, s.nodes[g].level)
		if top == leafLevel {
			if test(filter.Action(s.nodes[f].set), filter.Action(s.nodes[g].set)) {
				return All
			}
			return None
		}
		result, ok := done[[2]Node{f, g}]
		if !ok && s.spend(4) {
			f0, f1 := s.split(f, top)
			g0, g1 := s.split(g, top)
			result = s.fork(top, walk(f0, g0), walk(f1, g1))
			done[[2]Node{f, g}] = result
		}
		return result
	}
	return walk(f, g)
}

// For returns f for the architecture and number of one call: a function of the arguments alone.
func (s *Space) For(f Node, c filter.Call) Node { return s.follow(f, c, topLevels[filter.High(0)]) }

// At returns the action of f for one call.
func (s *Space) At(f Node, c filter.Call) filter.Action {
	return filter.Action(s.nodes[s.follow(f, c, leafLevel)].set)
}

func (s *Space) follow(f Node, c filter.Call, until level) Node {
	for b := s.nodes[f]; b.level < until; b = s.nodes[f] {
		word, bit := b.level.position()
		if f = b.clear; c.Word(word)>>bit&1 != 0 {
			f = b.set
		}
	}
	return f
}

// Zeroed returns f as it is when one word is zero, whatever that word holds.
func (s *Space) Zeroed(f Node, word filter.Word) Node {
	done := map[Node]Node{}
	var walk func(f Node) Node
	walk = func(f Node) Node {
		b := s.nodes[f]
		switch {
		case b.level > levelOf(word, 0):
			return f
		case b.level >= topLevels[word]:
			return walk(b.clear)
		}
		if _, ok := done[f]; !ok {
			done[f] = s.fork(b.level, walk(b.clear), walk(b.set))
		}
		return done[f]
	}
	return walk(f)
}

// Example returns the smallest call in a set that is not empty.
func (s *Space) Example(set Node) filter.Call {
	var words [filter.Words]uint32
	for b := s.nodes[set]; b.level < leafLevel; b = s.nodes[set] {
		if set = b.clear; set == None {
			word, bit := b.level.position()
			words[word] |= 1 << bit
			set = b.set
		}
	}
	return filter.FromWords(words)
}
