package compile

import (
	"math"
	"slices"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

// A check is a condition on one word. A check on a high word that finds it equal to value leaves
// the answer to the low word, compared with low.
type check struct {
	word        filter.Word
	op          policy.Op
	mask, value uint32
	low         uint32
}

// A clause is what is left of a rule on some path through the filter.
type clause struct {
	checks []check
	action filter.Action
}

func clauseOf(rule policy.Rule) clause {
	var checks []check
	for _, c := range rule.Conditions {
		low, high := filter.Low(c.Index), filter.High(c.Index)
		switch {
		case c.Op == policy.MaskedEqual:
			checks = appendMasked(checks, high, uint32(c.Value>>32), uint32(c.ValueTwo>>32))
			checks = appendMasked(checks, low, uint32(c.Value), uint32(c.ValueTwo))
		case c.Narrow:
			checks = append(checks, check{word: low, op: c.Op, value: uint32(c.Value)})
		case c.Op == policy.Equal:
			checks = append(checks, check{word: high, value: uint32(c.Value >> 32)}, check{word: low, value: uint32(c.Value)})
		default:
			checks = append(checks, check{word: high, op: c.Op, value: uint32(c.Value >> 32), low: uint32(c.Value)})
		}
	}
	return clause{checks, rule.Action}
}

func appendMasked(checks []check, word filter.Word, mask, value uint32) []check {
	switch mask {
	case 0:
		return checks
	case math.MaxUint32:
		return append(checks, check{word: word, op: policy.Equal, value: value})
	}
	return append(checks, check{word: word, op: policy.MaskedEqual, mask: mask, value: value & mask})
}

// A verdict is what some knowledge of the call makes of a check.
type verdict uint8

const (
	open verdict = iota
	met
	failed
	upToLowWord
)

func verdictOf(holds bool) verdict {
	if holds {
		return met
	}
	return failed
}

// within judges c for a word that lies in a span. The span must not straddle c's value.
func (c check) within(word filter.Word, s span) verdict {
	switch {
	case c.word != word, c.op == policy.MaskedEqual && !s.single():
		return open
	case c.op == policy.MaskedEqual:
		return verdictOf(s.first&c.mask == c.value)
	case c.word.IsHigh() && c.op != policy.Equal && s.first == c.value:
		return upToLowWord
	}
	return verdictOf(policy.Condition{Op: c.op, Value: uint64(c.value)}.Holds(uint64(s.first)))
}

// after judges c once another check, under a mask, is known to hold or not.
func (c check) after(known check, holds bool) verdict {
	if c.word != known.word || c.op != policy.MaskedEqual {
		return open
	}
	agree := (c.value^known.value)&c.mask&known.mask == 0
	switch {
	case holds && !agree, !holds && agree && known.mask&^c.mask == 0:
		return failed
	case holds && c.mask&^known.mask == 0:
		return met
	}
	return open
}

// remaining returns the clauses that can still apply, without the checks that are settled.
func remaining(clauses []clause, judge func(check) verdict) []clause {
	var left []clause
	for _, cl := range clauses {
		if slices.ContainsFunc(cl.checks, func(c check) bool { return judge(c) == failed }) {
			continue
		}
		var checks []check
		for _, c := range cl.checks {
			switch judge(c) {
			case open:
				checks = append(checks, c)
			case upToLowWord:
				checks = append(checks, check{word: c.word - 1, op: c.op, value: c.low})
			}
		}
		if left = append(left, clause{checks, cl.action}); len(checks) == 0 {
			break
		}
	}
	return left
}
