package lint

import (
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/suggest"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

const (
	ruleUnknownName = "unknown-name"
	ruleMisleading  = "misleading"
	ruleOr          = "or-conditions"
	ruleShadowed    = "shadowed"
	ruleConflict    = "conflict"
	ruleOverlap     = "overlap"
)

// spelling finds names that no architecture has.
func (l *linter) spelling() {
	known := abi.Names(l.Host.Native)
	for _, entry := range l.Policy.Entries {
		for _, name := range entry.Names {
			if name.Text != "" && !abi.Exists(name.Text) && !l.full(Warning, ruleUnknownName) {
				l.add(Warning, ruleUnknownName, name.Place, "unknown syscall %.40q, which the runtimes skip%s",
					name.Text, suggest.Hint(name.Text, known))
			}
		}
	}
}

// entries finds what is wrong within one entry.
func (l *linter) entries() {
	for _, remark := range l.Policy.Remarks {
		l.add(Warning, ruleMisleading, remark.Place, "%s", remark.Text)
	}
	for _, entry := range l.Policy.Kept {
		if !entry.RepeatsArgument() || len(entry.Names) == 0 {
			continue
		}
		either := meaning.None
		for _, rule := range entry.Rules() {
			either = l.space.Or(either, l.space.Meeting(rule.Conditions))
		}
		example := ""
		if extra := l.space.Without(either, l.space.Meeting(entry.Conditions)); extra != meaning.None {
			if call, ok := filter.Named(l.Host.Native, entry.Names[0].Text); ok {
				example = fmt.Sprintf(", so it also matches %s", l.space.ExampleOf(extra, call).Signature())
			}
		}
		l.add(Warning, ruleOr, entry.Place, "the entry for %.40s tests one argument twice, which turns AND into OR: %s%s",
			entry.Names[0].Text, policy.Describe(entry.Conditions, "OR"), example)
	}
}

// rules finds, for each name, the rules that others hide or contradict. Unless all is set, it
// passes over the names whose rules share one action.
func (l *linter) rules(all bool) {
	var names []string
	byName := map[string][]policy.Rule{}
	for _, entry := range l.Policy.Kept {
		rules := entry.Rules()
		for _, name := range entry.Names {
			if byName[name.Text] == nil {
				names = append(names, name.Text)
			}
			byName[name.Text] = append(byName[name.Text], rules...)
		}
	}
	for _, name := range names {
		differs := func(rule policy.Rule) bool { return rule.Action != byName[name][0].Action }
		if !all && !slices.ContainsFunc(byName[name], differs) {
			continue
		}
		for _, a := range l.Policy.ABIs {
			if call, ok := filter.Named(a, name); ok {
				l.rulesOf(call, byName[name])
				break
			}
		}
	}
}

func (l *linter) rulesOf(call filter.Call, rules []policy.Rule) {
	policy.Order(rules)
	earlier := meaning.None
	taken := map[filter.Action]meaning.Node{}
	var live []policy.Rule
	// clash returns a call in a set, and the first live rule that it meets.
	clash := func(set meaning.Node) (filter.Call, policy.Rule) {
		example := l.space.ExampleOf(set, call)
		return example, live[max(0, slices.IndexFunc(live, func(r policy.Rule) bool { return r.Matches(example) }))]
	}
	name := call.Name()
	for _, rule := range rules {
		if rule.Action == l.Policy.Default {
			continue
		}
		set, place := l.space.Meeting(rule.Conditions), placeOfName(rule.Entry, name)
		contested := l.space.Without(l.space.And(set, earlier), taken[rule.Action])
		switch {
		case l.space.Err() != nil:
			return
		case set == meaning.None:
			l.add(Warning, ruleShadowed, place, "%s never applies: no call meets the test", describe(name, rule))
		case contested != meaning.None:
			example, winner := clash(contested)
			l.conflict(place, example, rule, winner)
		case l.space.Without(set, earlier) == meaning.None:
			severity := Note
			_, winner := clash(set)
			if len(winner.Conditions) == 0 && len(rule.Conditions) > 0 {
				severity = Warning // the test looks like a restriction, and is none
			}
			l.add(severity, ruleShadowed, place, "%s is shadowed: line %d already gives %s",
				describe(name, rule), placeOfName(winner.Entry, name).Line, describe(name, winner))
		}
		taken[rule.Action] = l.space.Or(taken[rule.Action], l.space.Without(set, earlier))
		earlier, live = l.space.Or(earlier, set), append(live, rule)
	}
	for _, rule := range rules {
		if rule.Action != l.Policy.Default {
			continue
		}
		if lost := l.space.And(l.space.Meeting(rule.Conditions), earlier); lost != meaning.None {
			example, winner := clash(lost)
			l.add(Warning, ruleConflict, placeOfName(rule.Entry, name),
				"%s is dropped because it equals the default action, so %s gets %v from the conflicting rule on line %d",
				describe(name, rule), example.Signature(), winner.Action, placeOfName(winner.Entry, name).Line)
		}
	}
}

func (l *linter) conflict(place policy.Place, example filter.Call, rule, winner policy.Rule) {
	name := example.Name()
	line := placeOfName(winner.Entry, name).Line
	switch {
	case len(winner.Conditions) == 0:
		l.add(Warning, ruleConflict, place, "%s is shadowed by the conflicting rule on line %d: the first without conditions wins, and gives %v",
			describe(name, rule), line, winner.Action)
	case slices.Equal(rule.Conditions, winner.Conditions):
		l.add(Error, ruleOverlap, place, "%s cannot start a container: %s conflicts with line %d, which gives %v for the same test",
			l.Host.Runtime, describe(name, rule), line, winner.Action)
	default:
		l.add(Warning, ruleOverlap, place, "%s conflicts with line %d on %s; libseccomp's order decides, not the file's, and ringtoll expects %v",
			describe(name, rule), line, example.Signature(), winner.Action)
	}
}

func describe(name string, rule policy.Rule) string {
	text := fmt.Sprintf("%v for %s", rule.Action, name)
	if len(rule.Conditions) > 0 {
		text += " with " + policy.Describe(rule.Conditions, "and")
	}
	return text
}
