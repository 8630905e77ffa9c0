package policy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
)

// An Op compares an argument, unsigned, with a constant.
type Op uint8

// The operators.
const (
	Equal Op = iota
	NotEqual
	Less
	AtMost
	Greater
	AtLeast
	MaskedEqual
)

// A Condition tests one argument. MaskedEqual takes Value as the mask and ValueTwo as the datum.
type Condition struct {
	Index           int
	Op              Op
	Value, ValueTwo uint64
	// Narrow is true on a 32-bit ABI, where libseccomp compares the low halves alone.
	Narrow bool
}

// Holds reports whether an argument meets c.
func (c Condition) Holds(arg uint64) bool {
	if c.Narrow {
		arg &= math.MaxUint32
	}
	switch c.Op {
	case Equal:
		return arg == c.Value
	case NotEqual:
		return arg != c.Value
	case Less:
		return arg < c.Value
	case AtMost:
		return arg <= c.Value
	case Greater:
		return arg > c.Value
	case AtLeast:
		return arg >= c.Value
	}
	return arg&c.Value == c.ValueTwo&c.Value
}

func (c Condition) String() string {
	if c.Op == MaskedEqual {
		return fmt.Sprintf("a%d & %#x == %s", c.Index, c.Value, filter.Number(c.ValueTwo&c.Value))
	}
	return fmt.Sprintf("a%d %s %s", c.Index, [...]string{"==", "!=", "<", "<=", ">", ">="}[c.Op], filter.Number(c.Value))
}

// A Rule gives an action to the calls that meet all its conditions, which are in the order of their arguments.
type Rule struct {
	Conditions []Condition
	Action     filter.Action
	Entry      *Entry
}

// Matches reports whether a call meets every condition of r.
func (r Rule) Matches(c filter.Call) bool {
	return !slices.ContainsFunc(r.Conditions, func(cond Condition) bool { return !cond.Holds(c.Args[cond.Index]) })
}

// Describe joins conditions with a word such as "and".
func Describe(conditions []Condition, joiner string) string {
	const most = 6
	var texts []string
	for _, c := range conditions[:min(len(conditions), most)] {
		texts = append(texts, c.String())
	}
	if len(conditions) > most {
		texts = append(texts, "more")
	}
	return strings.Join(texts, " "+joiner+" ")
}

// RepeatsArgument reports whether e tests one argument twice. The runtimes then make a rule of
// every condition, so that one is enough.
func (e *Entry) RepeatsArgument() bool {
	var seen [filter.Arguments]bool
	for _, c := range e.Conditions {
		if seen[c.Index] {
			return true
		}
		seen[c.Index] = true
	}
	return false
}

// Rules returns what the runtimes make of e for each of its names.
func (e *Entry) Rules() []Rule {
	groups := [][]Condition{slices.Clone(e.Conditions)}
	if e.RepeatsArgument() {
		groups = slices.Collect(slices.Chunk(groups[0], 1))
	}
	rules := make([]Rule, len(groups))
	for i, group := range groups {
		// libseccomp drops a test under an empty mask, which can leave the rule unconditional.
		group = slices.DeleteFunc(group, func(c Condition) bool { return c.Op == MaskedEqual && c.Value == 0 })
		slices.SortFunc(group, func(a, b Condition) int { return a.Index - b.Index })
		rules[i] = Rule{group, e.Action, e}
	}
	return rules
}

// narrowed returns r for a 32-bit ABI.
func (r Rule) narrowed() Rule {
	var conditions []Condition
	for _, c := range r.Conditions {
		c.Value, c.ValueTwo, c.Narrow = c.Value&math.MaxUint32, c.ValueTwo&math.MaxUint32, true
		if c.Op != MaskedEqual || c.Value != 0 {
			conditions = append(conditions, c)
		}
	}
	r.Conditions = conditions
	return r
}

// Order sorts a call's rules as libseccomp tries them, which is not the order of the file: an
// unconditional rule, then higher arguments, equalities before ranges, and narrower ranges first.
func Order(rules []Rule) { slices.SortStableFunc(rules, compareRules) }

func compareRules(a, b Rule) int {
	rank := [...]int{Less: 1, AtMost: 1, Greater: 2, AtLeast: 2, MaskedEqual: 0}
	return slices.CompareFunc(a.Conditions, b.Conditions, func(x, y Condition) int {
		order := cmp.Or(y.Index-x.Index, rank[x.Op]-rank[y.Op])
		switch {
		case order != 0:
			return order
		case x.Op == MaskedEqual || y.Op == MaskedEqual:
			return cmp.Compare(y.ValueTwo, x.ValueTwo)
		case x.Op == Less || x.Op == AtMost:
			return cmp.Compare(x.Value, y.Value)
		}
		return cmp.Compare(y.Value, x.Value)
	})
}
