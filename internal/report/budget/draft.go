package budget

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
)

// A call gets a limit of its own in a new budget when it is this common. Rarer ones come and go
// between runs, and the total covers them.
const (
	ownLimitShare = 0.1
	ownLimitCount = 20
)

// Draft writes the budget that a run keeps with headroom to spare, where 0.2 is a fifth.
func Draft(w io.Writer, rules []Rule, run *scope.Run, headroom float64) error {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for i := range rules {
		list.Content = append(list.Content, rules[i].draft(&run.Observations[i], headroom))
	}
	root := mapping{}
	root.add("version", plainValue(strconv.Itoa(version)))
	root.add("rules", list)
	root[0].HeadComment = fmt.Sprintf("Each limit is what one run showed, plus %s headroom. A count of 0 stays 0.", units.Percent(headroom))
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return cmp.Or(encoder.Encode(root.node()), encoder.Close())
}

type mapping []*yaml.Node

func (m *mapping) add(key string, value *yaml.Node) { *m = append(*m, textValue(key), value) }
func (m mapping) node() *yaml.Node                  { return &yaml.Node{Kind: yaml.MappingNode, Content: m} }

func plainValue(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: s} }
func textValue(s string) *yaml.Node  { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s} }

func (r *Rule) draft(seen *scope.Observation, headroom float64) *yaml.Node {
	var rule, limits mapping
	for _, field := range [][2]string{{"name", r.Name}, {"thread", r.Thread}, {"in", r.In}} {
		if field[1] != "" {
			rule.add(field[0], textValue(field[1]))
		}
	}
	if r.After > 0 {
		rule.add("after", plainValue(r.After.String()))
	}
	if r.Per > 0 {
		rule.add("per", plainValue(formatNumber(r.Per)))
	}
	if len(r.Except) > 0 {
		calls := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for _, name := range r.Except {
			calls.Content = append(calls.Content, textValue(name))
		}
		rule.add("except", calls)
	}
	for _, limit := range r.Limits {
		count := r.Sum(limit.Key, seen.Counts)
		limit = r.fitted(limit, seen, headroom)
		value := plainValue(limit.Text())
		value.LineComment = "saw " + units.Count(count)
		limits.add(limit.Key.String(), value)
	}
	rule.add("max", limits.node())
	return rule.node()
}

// fitted returns the limit that a scope keeps with headroom to spare.
func (r *Rule) fitted(limit Limit, seen *scope.Observation, headroom float64) Limit {
	amount := float64(r.Sum(limit.Key, seen.Counts)) * (1 + headroom)
	switch {
	case limit.Every > 0:
		limit.Amount = roundUp(amount * float64(limit.Every) / float64(max(seen.Span, 1)))
	case r.Per > 0:
		limit.Amount = roundUp(amount / r.Per)
	default:
		limit.Amount = max(math.Ceil(amount-1e-6), 0)
	}
	return limit
}

// CompleteSurveys gives each rule that is a Survey the limits that the run kept: on syscalls, its
// commonest calls and faults.
func CompleteSurveys(rules []Rule, run *scope.Run, headroom float64) {
	for i := range rules {
		if r, seen := &rules[i], &run.Observations[i]; r.Survey {
			for _, limit := range r.surveyed(run, seen) {
				r.Limits = append(r.Limits, r.fitted(limit, seen, headroom))
			}
		}
	}
}

func (r *Rule) surveyed(run *scope.Run, seen *scope.Observation) []Limit {
	// A run that was cut off has counts that depend on when.
	var every time.Duration
	if run.ExitStatus == nil && r.Per == 0 {
		every = time.Second
	}
	all := scope.Key{Kind: scope.Syscalls}
	limits, total := []Limit{{Key: all, Every: every}}, r.Sum(all, seen.Counts)
	for _, key := range slices.SortedFunc(maps.Keys(seen.Counts), func(a, b scope.Key) int { return cmp.Compare(a.Name, b.Name) }) {
		if n := seen.Counts[key]; r.Counts(all, key) && n >= ownLimitCount && float64(n) >= ownLimitShare*float64(total) {
			limits = append(limits, Limit{Key: key, Every: every})
		}
	}
	if faults := (scope.Key{Kind: scope.Faults}); run.Blind[faults] == "" && r.Sum(faults, seen.Unsure) == 0 {
		limits = append(limits, Limit{Key: faults, Every: every})
	}
	return limits
}

// roundUp keeps three significant digits.
func roundUp(n float64) float64 {
	if n == 0 {
		return 0
	}
	step := math.Pow(10, math.Floor(math.Log10(n))-2)
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", math.Ceil(n/step-1e-12)*step), 64) // it was just printed
	return rounded
}
