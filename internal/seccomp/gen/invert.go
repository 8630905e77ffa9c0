package gen

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

// maxPieces bounds the rules that one call's exceptions may turn into.
const maxPieces = 256

var errTooManyPieces = fmt.Errorf("listing what they allow takes more than %d rules; simplify them", maxPieces)

// values is the set of an argument's values from low to high that equal datum under mask.
type values struct{ low, high, mask, datum uint64 }

var anyValue = values{high: math.MaxUint64}

// A box is the calls with each argument in a set.
type box [filter.Arguments]values

// invert rewrites rules with exceptions, such as "all but these values", as rules that do not
// overlap and that name everything which is not denied. A profile cannot say "otherwise" for one call.
func invert(rules []policy.Rule, otherwise filter.Action) (inverted []policy.Rule, err error) {
	left := []box{{anyValue, anyValue, anyValue, anyValue, anyValue, anyValue}}
	for _, rule := range append(slices.Clone(rules), policy.Rule{Action: otherwise}) {
		meeting := left
		left = nil
		for _, c := range rule.Conditions {
			yes, no := sides(c)
			left, meeting = append(left, within(meeting, c.Index, no)...), within(meeting, c.Index, yes)
		}
		if len(left)+len(meeting) > maxPieces {
			return nil, errTooManyPieces
		}
		for _, b := range meeting {
			if !rule.Action.Denies() {
				inverted = append(inverted, b.rules(rule.Action)...)
			}
		}
		if len(inverted) > maxPieces {
			return nil, errTooManyPieces
		}
	}
	return inverted, nil
}

// sides returns disjoint sets of the values that meet c, and of those that do not.
func sides(c policy.Condition) (yes, no []values) {
	if c.Op == policy.MaskedEqual {
		for rest := c.Value; rest != 0; rest &= rest - 1 {
			bit := rest & -rest
			mask := c.Value&^rest | bit // the lower bits agree, and this one differs
			no = append(no, values{0, math.MaxUint64, mask, (c.ValueTwo ^ bit) & mask})
		}
		return []values{{0, math.MaxUint64, c.Value, c.ValueTwo}}, no
	}
	parts := []values{{low: c.Value, high: c.Value}}
	if c.Value > 0 {
		parts = slices.Insert(parts, 0, values{high: c.Value - 1})
	}
	if c.Value < math.MaxUint64 {
		parts = append(parts, values{low: c.Value + 1, high: math.MaxUint64})
	}
	c.Narrow = false
	for _, part := range parts {
		side := &no
		if c.Holds(part.low) {
			side = &yes
		}
		if n := len(*side); n > 0 && (*side)[n-1].high+1 == part.low {
			(*side)[n-1].high = part.high
		} else {
			*side = append(*side, part)
		}
	}
	return yes, no
}

// within returns the parts of boxes in which one argument lies in one of some sets.
func within(boxes []box, arg int, sets []values) (parts []box) {
	for _, b := range boxes {
		have := b[arg]
		for _, set := range sets {
			b[arg] = values{max(have.low, set.low), min(have.high, set.high), have.mask | set.mask, have.datum | set.datum}
			if b[arg].low <= b[arg].high && (have.datum^set.datum)&have.mask&set.mask == 0 && len(parts) <= maxPieces {
				parts = append(parts, b)
			}
		}
	}
	return parts
}

// rules spells b with one condition an argument, since a second would turn AND into OR.
func (b box) rules(action filter.Action) []policy.Rule {
	rules := []policy.Rule{{Action: action}}
	for arg, set := range b {
		if set == anyValue {
			continue
		}
		var longer []policy.Rule
		for _, rule := range rules[:min(len(rules), maxPieces+1)] {
			for _, c := range set.conditions() {
				c.Index = arg
				longer = append(longer, policy.Rule{Conditions: append(slices.Clone(rule.Conditions), c), Action: action})
			}
		}
		rules = longer
	}
	return rules
}

// conditions returns conditions of which each value in v meets exactly one.
func (v values) conditions() (conditions []policy.Condition) {
	switch {
	case v.low == 0 && v.high == math.MaxUint64:
		return []policy.Condition{{Op: policy.MaskedEqual, Value: v.mask, ValueTwo: v.datum}}
	case v.mask == 0 && v.low == 0:
		return []policy.Condition{{Op: policy.AtMost, Value: v.high}}
	case v.mask == 0 && v.high == math.MaxUint64:
		return []policy.Condition{{Op: policy.Greater, Value: v.low - 1}}
	}
	// Cut the range into aligned blocks, each of which is a prefix under a mask.
	for low := v.low; ; {
		free := uint64(1)<<min(bits.TrailingZeros64(low), bits.Len64(v.high-low+1)-1) - 1
		if (low^v.datum)&v.mask&^free == 0 {
			conditions = append(conditions, policy.Condition{Op: policy.MaskedEqual, Value: ^free | v.mask, ValueTwo: low | v.datum})
		}
		if low+free == v.high {
			return conditions
		}
		low += free + 1
	}
}
