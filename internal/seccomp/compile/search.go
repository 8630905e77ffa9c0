package compile

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
)

// Bounds that keep the search for a tree quick.
const (
	maxListSpans  = 65  // the most spans that one list of equality tests covers
	maxExactSpans = 32  // up to here every split is tried
	maxTableSpans = 384 // above this, spans are halved by weight
	maxHoisted    = 6   // the most values that are tested ahead of the tree
	// minHoistedShare of the weight makes a value worth trying there.
	minHoistedShare = 0.02
)

// A span is a range of a word's values that all go to the same code.
type span struct {
	first, last uint32
	target      *node
	weight      float64
}

func (s span) single() bool { return s.first == s.last }

// closed gives ordered spans their last values, and joins neighbours with the same target.
func closed(spans []span) []span {
	var joined []span
	for _, s := range spans {
		s.last = math.MaxUint32
		if len(joined) > 0 {
			previous := &joined[len(joined)-1]
			if previous.target == s.target {
				previous.weight += s.weight
				continue
			}
			previous.last = s.first - 1
		}
		joined = append(joined, s)
	}
	return joined
}

func spanOf(spans []span, value uint32) int {
	return sort.Search(len(spans), func(i int) bool { return spans[i].last >= value })
}

// A tree is a plan for a search: a comparison, or at a leaf a target.
type tree struct {
	op      uint16
	k       uint32
	yes, no *tree
	target  *node
	weight  float64
}

func leaf(s span) *tree { return &tree{target: s.target, weight: s.weight} }

func test(op uint16, k uint32, yes, no *tree) *tree {
	return &tree{op: op, k: k, yes: yes, no: no, weight: yes.weight + no.weight}
}

func (t *tree) size() int {
	if t.target != nil {
		return 0
	}
	return 1 + t.yes.size() + t.no.size()
}

// cost returns the weighted comparisons that t runs, plus a price for each that it holds.
func (t *tree) cost(price float64) float64 {
	if t.target != nil {
		return 0
	}
	return t.weight + price + t.yes.cost(price) + t.no.cost(price)
}

// realize turns a plan into code that expects word in the accumulator.
func (g graph) realize(t *tree, word filter.Word) *node {
	if t.target != nil {
		return t.target.holding(word)
	}
	return g.jump(t.op, t.k, g.realize(t.yes, word), g.realize(t.no, word), t.yes.weight > t.no.weight)
}

// search returns a cheap tree over spans. It tries testing the heaviest single values first, which
// no tree of ranges can do, and keeps that for as long as it pays.
func search(spans []span, price float64) *tree {
	best := ranges(spans, price)
	floor := minHoistedShare * best.weight
	var hoisted []span
	for len(hoisted) < maxHoisted && len(spans) > 2 {
		heaviest := -1
		for i, s := range spans {
			if s.single() && s.weight >= floor && (heaviest < 0 || s.weight > spans[heaviest].weight) {
				heaviest = i
			}
		}
		if heaviest < 0 {
			break
		}
		hoisted = append(hoisted, spans[heaviest])
		spans = closed(slices.Delete(slices.Clone(spans), heaviest, heaviest+1))
		if candidate := list(hoisted, ranges(spans, price)); candidate.cost(price) < best.cost(price) {
			best = candidate
		}
	}
	return best
}

// list tests for single values in order, and then goes on to rest.
func list(singles []span, rest *tree) *tree {
	for _, s := range slices.Backward(singles) {
		rest = test(filter.JumpEqual, s.first, leaf(s), rest)
	}
	return rest
}

// asList divides spans into single values, heaviest first, and the one target of all the others.
// It fails when wide spans have different targets.
func asList(spans []span) (singles []span, rest span, ok bool) {
	for _, s := range spans {
		if !s.single() {
			if rest.target != nil && rest.target != s.target {
				return nil, rest, false
			}
			rest.target = s.target
		}
	}
	rest.target = cmp.Or(rest.target, spans[0].target)
	for _, s := range spans {
		if s.target == rest.target {
			rest.weight += s.weight
		} else {
			singles = append(singles, s)
		}
	}
	slices.SortStableFunc(singles, func(a, b span) int { return cmp.Compare(b.weight, a.weight) })
	return singles, rest, true
}

func listCost(spans []span, price float64) float64 {
	singles, rest, ok := asList(spans)
	if !ok {
		return math.Inf(1)
	}
	cost := float64(len(singles)) * (rest.weight + price)
	for i, s := range singles {
		cost += float64(i+1) * s.weight
	}
	return cost
}

// A choice is the best way found to search one run of spans.
type choice struct {
	cost   float64
	split  int // the first span of the upper part, in the best split
	listed bool
}

// ranges returns the cheapest tree of range tests with lists at its leaves, by dynamic programming.
func ranges(spans []span, price float64) *tree {
	n := len(spans)
	before := make([]float64, n+1)
	for i, s := range spans {
		before[i+1] = before[i] + s.weight
	}
	if n > maxTableSpans {
		middle := min(max(sort.SearchFloat64s(before, before[n]/2), n/4), n-n/4)
		return test(filter.JumpAtLeast, spans[middle].first, ranges(spans[middle:], price), ranges(spans[:middle], price))
	}

	table := make([]choice, n*n)
	best := func(from, to int) *choice { return &table[from*n+to-1] } // for spans[from:to]
	for length := 2; length <= n; length++ {
		for from, to := 0, length; to <= n; from, to = from+1, to+1 {
			low, high := from+1, to-1
			if length > maxExactSpans { // Knuth: the best split lies between those of the two shorter runs
				a, b := best(from, to-1).split, best(from+1, to).split
				low, high = max(low, min(a, b)-1), min(high, max(a, b)+1)
			}
			found := choice{cost: math.Inf(1)}
			for split := low; split <= high; split++ {
				if cost := best(from, split).cost + best(split, to).cost; cost < found.cost {
					found = choice{cost: cost, split: split}
				}
			}
			found.cost += before[to] - before[from] + price
			// A list that has lost to a split only loses by more as it grows.
			if length <= 5 || length <= maxListSpans && (best(from, to-1).listed || best(from, to-2).listed) {
				if cost := listCost(spans[from:to], price); cost <= found.cost {
					found.cost, found.listed = cost, true
				}
			}
			*best(from, to) = found
		}
	}

	var build func(from, to int) *tree
	build = func(from, to int) *tree {
		if to-from == 1 || best(from, to).listed {
			singles, rest, _ := asList(spans[from:to])
			return list(singles, leaf(rest))
		}
		split := best(from, to).split
		return test(filter.JumpAtLeast, spans[split].first, build(split, to), build(from, split))
	}
	return build(0, n)
}
