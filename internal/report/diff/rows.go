package diff

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/ringtoll/ringtoll/internal/profile"
)

func newRow(k key, before, after *Figure) Row {
	row := Row{Kind: k.kind, Name: k.name, Function: k.function, Before: before, After: after}
	if before != nil && after != nil && before.Value > 0 {
		row.Change = new(after.Value/before.Value - 1)
	}
	return row
}

func inOrder(before, after []entry) []Row {
	rows := make([]Row, len(before))
	for i := range rows {
		rows[i] = newRow(before[i].key, before[i].Figure, after[i].Figure)
	}
	return rows
}

// matched pairs up what measure finds on each side.
func matched(a, b *side, measure func(*side) map[key]amount) []Row {
	before, after := measure(a), measure(b)
	lookUp := func(s *side, amounts map[key]amount) func(key) *Figure {
		kinds := map[profile.Kind]bool{}
		for k := range amounts {
			kinds[k.kind] = true
		}
		return func(k key) *Figure {
			if found, ok := amounts[k]; ok || s.sees(k, kinds) {
				return s.figure(k.kind, found)
			}
			return nil
		}
	}
	inBefore, inAfter := lookUp(a, before), lookUp(b, after)
	either := maps.Clone(before)
	maps.Copy(either, after)
	rows := make([]Row, 0, len(either))
	for k := range either {
		rows = append(rows, newRow(k, inBefore(k), inAfter(k)))
	}
	slices.SortFunc(rows, func(x, y Row) int {
		tollX, valueX := x.distance()
		tollY, valueY := y.distance()
		return cmp.Or(cmp.Compare(tollY, tollX), cmp.Compare(valueY, valueX),
			cmp.Compare(x.Function, y.Function), cmp.Compare(x.Name, y.Name), cmp.Compare(x.Kind, y.Kind))
	})
	return rows
}

// distance is how far the toll and the value moved.
func (r *Row) distance() (toll, value float64) {
	if r.Before == nil || r.After == nil {
		return 0, 0
	}
	if r.Before.TollNS != nil && r.After.TollNS != nil {
		toll = math.Abs(*r.After.TollNS - *r.Before.TollNS)
	}
	return toll, math.Abs(r.After.Value - r.Before.Value)
}
