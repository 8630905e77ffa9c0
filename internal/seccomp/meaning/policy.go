package meaning

import (
	"math"
	"slices"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

// OfPolicy returns the function that p describes. It shares no code with the compiler, so that
// comparing the two proves something.
func (s *Space) OfPolicy(p *policy.Policy) Node {
	f := s.Always(policy.Unlisted)
	for _, arch := range p.Arches() {
		byNumber := s.unmatched(p, arch)
		for _, nr := range p.Numbers(arch) {
			byNumber = s.If(s.WordIs(filter.WordNr, nr), s.OfRules(p.Rules[arch][nr], p.Default), byNumber)
		}
		f = s.If(s.WordIs(filter.WordArch, arch), byNumber, f)
	}
	return f
}

func (s *Space) unmatched(p *policy.Policy, arch uint32) Node {
	above := func(nr uint32) Node { return s.compare(filter.WordNr, nr, None, None, All) }
	listed := func(a abi.ABI) Node {
		if slices.Contains(p.ABIs, a) {
			return s.Always(p.Default)
		}
		return s.Always(policy.Unlisted)
	}
	capped := func(a abi.ABI, f Node) Node {
		if highest, ok := p.Highest[a]; ok {
			return s.If(above(highest), s.Always(filter.ENOSYS), f)
		}
		return f
	}
	a, _ := filter.Call{Arch: arch}.ABI()
	if a != abi.X86_64 {
		return capped(a, listed(a))
	}
	f := s.If(above(abi.X32Bit-1), listed(abi.X32), listed(abi.X86_64))
	f = s.If(s.WordIs(filter.WordNr, math.MaxUint32), s.Always(p.Default), f)
	return s.If(s.masked(filter.WordNr, abi.X32Bit, abi.X32Bit, All), capped(abi.X32, f), capped(abi.X86_64, f))
}

// OfRules returns the function of the arguments that a call's rules describe.
func (s *Space) OfRules(rules []policy.Rule, otherwise filter.Action) Node {
	f := s.Always(otherwise)
	for _, rule := range slices.Backward(rules) {
		f = s.If(s.Meeting(rule.Conditions), s.Always(rule.Action), f)
	}
	return f
}

// Meeting returns the calls that meet all the conditions.
func (s *Space) Meeting(conditions []policy.Condition) Node {
	set := All
	for _, c := range slices.Backward(conditions) {
		set = s.And(s.condition(c), set)
	}
	return set
}

// outcomes says whether an operator holds for an argument below, at and above its value.
var outcomes = map[policy.Op][3]Node{
	policy.Equal: {None, All, None}, policy.NotEqual: {All, None, All},
	policy.Less: {All, None, None}, policy.AtMost: {All, All, None},
	policy.Greater: {None, None, All}, policy.AtLeast: {None, All, All},
}

func (s *Space) condition(c policy.Condition) Node {
	low, high := filter.Low(c.Index), filter.High(c.Index)
	if c.Op == policy.MaskedEqual {
		set := s.masked(low, uint32(c.Value), uint32(c.ValueTwo), All)
		return s.masked(high, uint32(c.Value>>32), uint32(c.ValueTwo>>32), set)
	}
	outcome := outcomes[c.Op]
	set := s.compare(low, uint32(c.Value), outcome[0], outcome[1], outcome[2])
	if c.Narrow {
		return set
	}
	return s.compare(high, uint32(c.Value>>32), outcome[0], set, outcome[2])
}

// WordIs returns the calls in which a word has a value.
func (s *Space) WordIs(word filter.Word, value uint32) Node {
	return s.compare(word, value, None, All, None)
}

// compare chooses by how a word compares with a value. The choices may test only later words.
func (s *Space) compare(word filter.Word, value uint32, below, equal, above Node) Node {
	f := equal
	for bit := range 32 {
		if value>>bit&1 == 0 {
			f = s.fork(levelOf(word, bit), f, above)
		} else {
			f = s.fork(levelOf(word, bit), below, f)
		}
	}
	return f
}

// masked returns those calls of a set in which a word equals a value under a mask. The set may
// test only later words.
func (s *Space) masked(word filter.Word, mask, value uint32, set Node) Node {
	for bit := range 32 {
		switch {
		case mask>>bit&1 == 0:
		case value>>bit&1 == 0:
			set = s.fork(levelOf(word, bit), set, None)
		default:
			set = s.fork(levelOf(word, bit), None, set)
		}
	}
	return set
}
