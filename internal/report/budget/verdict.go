package budget

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
)

// An Outcome is the answer to a limit, a rule or a whole budget.
type Outcome string

// The outcomes.
const (
	Held       Outcome = "held"
	Broke      Outcome = "broke"
	CannotTell Outcome = "cannot_tell"
)

// and combines outcomes. One limit that surely broke decides, whatever is unknown of the others.
func (o Outcome) and(other Outcome) Outcome {
	if o == Broke || other == Held {
		return o
	}
	return other
}

// A Verdict is the judgement of a run.
type Verdict struct {
	Outcome    Outcome `json:"verdict"`
	Backend    string  `json:"backend"`
	DurationNS int64   `json:"duration_ns"`
	ExitStatus *int    `json:"exit_status"`
	// Reasons says why no rule could hold, or with a failed command, be judged at all.
	Reasons  []string      `json:"reasons"`
	Warnings []string      `json:"warnings"`
	Rules    []RuleVerdict `json:"rules"`
}

// A RuleVerdict is the judgement of one rule.
type RuleVerdict struct {
	Name    string   `json:"name"`
	Outcome Outcome  `json:"verdict"`
	Thread  string   `json:"thread,omitempty"`
	In      string   `json:"in,omitempty"`
	AfterNS int64    `json:"after_ns,omitempty"`
	Per     float64  `json:"per,omitempty"`
	Except  []string `json:"except,omitempty"`
	SpanNS  int64    `json:"span_ns"`
	// Function is empty for a rule that names none.
	Function scope.Activity `json:"function,omitempty"`
	Reasons  []string       `json:"reasons"`
	Limits   []LimitVerdict `json:"limits"`

	scope string
}

// A LimitVerdict is the judgement of one limit.
type LimitVerdict struct {
	Key     string  `json:"key"`
	Outcome Outcome `json:"verdict"`
	Limit   string  `json:"limit"`
	// Allowed is the limit as a count for this run. Count is nil where the backend is blind.
	Allowed int64  `json:"allowed"`
	Count   *int64 `json:"count"`
	// Unsure crossings may or may not be in the scope, and are not in Count.
	Unsure int64 `json:"unsure"`
	// Parts splits Count by the crossings' fullest keys, the largest first.
	Parts    []Part       `json:"parts"`
	Reason   string       `json:"reason,omitempty"`
	Sites    []scope.Site `json:"sites"`
	Remedies []string     `json:"remedies"`

	limit Limit
}

// A Part counts the crossings of one name.
type Part struct {
	Key   string `json:"key"`
	Count int64  `json:"count"`

	crossing scope.Key
}

func (r *Rule) parts(key scope.Key, seen *scope.Observation) []Part {
	parts := []Part{}
	for crossing, count := range seen.Counts {
		if r.Counts(key, crossing) {
			parts = append(parts, Part{crossing.String(), count, crossing})
		}
	}
	slices.SortFunc(parts, func(a, b Part) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Key, b.Key)) })
	return parts
}

// Judge holds a run against the rules that it was observed for.
func Judge(rules []Rule, run *scope.Run) *Verdict {
	v := &Verdict{
		Outcome: Held, Backend: run.Backend, DurationNS: int64(run.Duration), ExitStatus: run.ExitStatus,
		Reasons: append([]string{}, run.Losses...), Warnings: append([]string{}, run.Warnings...),
	}
	failed := run.ExitStatus != nil && *run.ExitStatus != 0
	if failed {
		v.Reasons = slices.Insert(v.Reasons, 0, fmt.Sprintf("the command failed with status %d, so this run proves nothing", *run.ExitStatus))
	}
	for i := range rules {
		judged := rules[i].judge(run, &run.Observations[i], len(v.Reasons) > 0)
		v.Rules, v.Outcome = append(v.Rules, judged), v.Outcome.and(judged.Outcome)
	}
	if failed {
		v.Outcome = CannotTell
	}
	v.warnOfSuccessors()
	return v
}

func (r *Rule) judge(run *scope.Run, seen *scope.Observation, doubted bool) RuleVerdict {
	v := RuleVerdict{
		Name: r.Name, Outcome: Held, Thread: r.Thread, In: r.In, AfterNS: int64(r.After), Per: r.Per, Except: r.Except,
		SpanNS: int64(seen.Span), Function: seen.Function, Reasons: r.doubts(run, seen), Limits: []LimitVerdict{}, scope: r.Describe(),
	}
	if doubted = doubted || len(v.Reasons) > 0; doubted {
		v.Outcome = CannotTell
	}
	for _, limit := range r.Limits {
		judged := r.judgeLimit(limit, run, seen)
		if doubted {
			judged.Outcome = judged.Outcome.and(CannotTell)
		}
		v.Limits, v.Outcome = append(v.Limits, judged), v.Outcome.and(judged.Outcome)
	}
	return v
}

// doubts says why the scope may not have been what the user meant.
func (r *Rule) doubts(run *scope.Run, seen *scope.Observation) []string {
	doubts := []string{}
	doubt := func(format string, args ...any) { doubts = append(doubts, fmt.Sprintf(format, args...)) }
	switch {
	case r.After >= run.Duration:
		doubt("the warm-up of %s outlasted the run, which took %s", r.After, units.Duration(run.Duration))
	case len(seen.ThreadNames) == 0:
		doubt("the target had no threads")
	case !seen.Matched:
		doubt("no thread was named %q; the target's were %s", r.Thread, strings.Join(seen.ThreadNames, ", "))
	case seen.Span <= 0:
		doubt("every matching thread had ended or changed its name by the end of the warm-up")
	}
	switch seen.Function {
	case scope.Missing:
		doubt("the target has no function %q%s", r.In, seen.Hint)
	case scope.NeverRan:
		doubt("%s never ran, unless it was inlined in code that was built without -g", r.In)
	case scope.Entered:
		doubt("%s ran, but was not seen to on a thread named %q", r.In, r.Thread)
	case scope.NotSeen:
		doubt("%s was not seen to run%s; check that the run reaches it, build with -g, or let it run longer", r.In, r.narrowing())
	}
	return doubts
}

func (r *Rule) narrowing() (words string) {
	if r.Thread != "" {
		words += fmt.Sprintf(" on a thread named %q", r.Thread)
	}
	if r.After > 0 {
		words += " after the warm-up"
	}
	return words
}

func (r *Rule) unsure(n int64, seen *scope.Observation) string {
	if seen.HiddenIn != "" {
		return fmt.Sprintf("%s may have been beneath an inlined copy of %s: build %s with -g, or give --debug-dir", units.Plural(n, "crossing"), r.In, seen.HiddenIn)
	}
	return fmt.Sprintf("%s may have been beneath %s: a stack was lost or cut short, or a tail call hid it", units.Plural(n, "crossing"), r.In)
}

func (r *Rule) judgeLimit(l Limit, run *scope.Run, seen *scope.Observation) LimitVerdict {
	v := LimitVerdict{
		Key: l.Key.String(), Outcome: Held, Limit: l.Text(), Allowed: r.Allowed(l, seen.Span),
		Parts: r.parts(l.Key, seen), Sites: []scope.Site{}, Remedies: []string{}, limit: l,
	}
	if v.Reason = run.Blind[l.Key]; v.Reason != "" {
		v.Outcome = CannotTell
		return v
	}
	count := r.Sum(l.Key, seen.Counts)
	v.Count, v.Unsure = &count, r.Sum(l.Key, seen.Unsure)
	switch {
	case count > v.Allowed:
		v.Outcome = Broke
	case count+v.Unsure > v.Allowed:
		v.Outcome, v.Reason = CannotTell, r.unsure(v.Unsure, seen)
		if l.Key.Kind == scope.Faults && run.Backend == profile.BackendPtrace {
			v.Reason += ". Narrow the rule with --thread or --after, or run as root: eBPF gets the whole stack of every fault"
		}
	default:
		return v
	}
	for _, site := range seen.Sites {
		if r.Counts(l.Key, site.Crossing) && site.Unsure == (v.Outcome == CannotTell) {
			v.Sites = append(v.Sites, site)
		}
	}
	if v.Outcome == Broke {
		v.Remedies = remedies(v.Parts, v.Sites)
	} else if seen.HiddenIn == "" && slices.ContainsFunc(v.Sites, func(s scope.Site) bool { return !s.Truncated }) {
		v.Reason += ". Building with -fno-optimize-sibling-calls rules tail calls out"
	}
	return v
}
