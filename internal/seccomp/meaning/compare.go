package meaning

import (
	"slices"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
)

// A Relation says how two filters compare.
type Relation string

// The relations between filters A and B.
const (
	Equivalent Relation = "equivalent"
	// ATighter means that A lets less through than B, or the same but refuses more harshly.
	ATighter Relation = "a-tighter"
	BTighter Relation = "b-tighter"
	// SameCalls means that the two let the same calls through and differ only in how they answer.
	SameCalls Relation = "same-calls"
	// Incomparable means that each lets something through that the other does not.
	Incomparable Relation = "incomparable"
)

// A Difference is a call that two filters answer differently.
type Difference struct {
	Call filter.Call   `json:"call"`
	A    filter.Action `json:"a"`
	B    filter.Action `json:"b"`
	// SomeArguments says, in the list of AllDifferences, that other arguments get the same answer from both.
	SomeArguments bool `json:"some_arguments,omitempty"`
}

// A Comparison holds a relation and the calls that show it: one for each direction that has any,
// and one that has a name if those have none.
type Comparison struct {
	Relation    Relation     `json:"relation"`
	Differences []Difference `json:"differences"`
}

// Looser returns the calls that f lets further than g does. All refusals count alike.
func (s *Space) Looser(f, g Node) Node {
	return s.WhereBoth(f, g, func(a, b filter.Action) bool { return !a.Denies() && a.Leniency() > b.Leniency() })
}

// Compare decides how a and b relate over every call. It prefers examples on the native ABI.
func (s *Space) Compare(a, b Node, native abi.ABI) (Comparison, error) {
	result := Comparison{Equivalent, []Difference{}}
	if a == b {
		return result, s.err
	}
	milder := func(x, y filter.Action) bool { return x.Leniency() > y.Leniency() }
	aLooser, bLooser, neither := s.Looser(a, b), s.Looser(b, a), Incomparable
	if aLooser == None && bLooser == None {
		aLooser, bLooser, neither = s.WhereBoth(a, b, milder), s.WhereBoth(b, a, milder), SameCalls
	}
	switch {
	case (aLooser == None) == (bLooser == None):
		result.Relation = neither
	case aLooser == None:
		result.Relation = ATighter
	default:
		result.Relation = BTighter
	}
	unlike := func(x, y filter.Action) bool { return x != y }
	if aLooser == None && bLooser == None {
		aLooser = s.WhereBoth(a, b, unlike)
	}
	named := func(d Difference) bool { return abi.Exists(d.Call.Name()) }
	example := func(set Node) Difference {
		call := s.FamiliarExample(set, native)
		return Difference{Call: call, A: s.At(a, call), B: s.At(b, call)}
	}
	for _, set := range []Node{aLooser, bLooser} {
		if set != None {
			result.Differences = append(result.Differences, example(set))
		}
	}
	// The relation may rest on a number that no call has, while real calls differ too.
	if s.err == nil && !slices.ContainsFunc(result.Differences, named) {
		if d := example(s.WhereBoth(a, b, unlike)); named(d) {
			result.Differences = append(result.Differences, d)
		}
	}
	return result, s.err
}

// AllDifferences returns an example for each named call that a and b answer differently, those of
// the native ABI first, and then one for all the numbers without a name.
func (s *Space) AllDifferences(a, b Node, native abi.ABI) ([]Difference, error) {
	all, unlike := []Difference{}, s.WhereBoth(a, b, func(x, y filter.Action) bool { return x != y })
	add := func(call filter.Call) {
		all = append(all, Difference{call, s.At(a, call), s.At(b, call), s.For(unlike, call) != All})
	}
	others := slices.DeleteFunc([]abi.ABI{abi.X86_64, abi.I386, abi.X32, abi.ARM64, abi.ARM}, func(a abi.ABI) bool { return a == native })
	unnamed := unlike
	for _, convention := range append([]abi.ABI{native}, others...) {
		numbers := None
		for _, name := range abi.Names(convention) {
			if call, _ := filter.Named(convention, name); s.For(unlike, call) != None {
				add(s.ExampleOf(unlike, call))
				numbers = s.Or(numbers, s.WordIs(filter.WordNr, call.Nr))
			}
		}
		unnamed = s.Without(unnamed, s.And(s.WordIs(filter.WordArch, filter.Arch(convention)), numbers))
	}
	if unnamed != None && s.err == nil {
		add(s.FamiliarExample(unnamed, native))
	}
	return all, s.err
}

// FamiliarExample is Example with a liking for calls that have a name, and for the native ABI.
func (s *Space) FamiliarExample(set Node, native abi.ABI) filter.Call {
	abis := []abi.ABI{native, abi.X86_64, abi.I386, abi.X32, abi.ARM64, abi.ARM}
	for _, a := range abis {
		for _, name := range abi.Names(a) {
			if call, _ := filter.Named(a, name); s.For(set, call) != None {
				return s.ExampleOf(set, call)
			}
		}
	}
	for _, a := range abis {
		if part := s.And(s.WordIs(filter.WordArch, filter.Arch(a)), set); part != None {
			return s.Example(part)
		}
	}
	return s.Example(set)
}

// ExampleOf returns a call with the smallest arguments that put it in a set. There must be some.
func (s *Space) ExampleOf(set Node, call filter.Call) filter.Call {
	example := s.Example(s.For(set, call))
	example.Arch, example.Nr = call.Arch, call.Nr
	return example
}
