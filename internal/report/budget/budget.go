// Package budget holds limits on crossings, and judges a run by them.
//
// It is a pure function of what a collector observed. Its one principle is that a limit holds
// only when nothing that went unseen could have broken it: every doubt leads to CannotTell.
package budget

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile/scope"
)

// A Rule limits the crossings within one scope.
type Rule struct {
	Name string
	// Thread is a glob for thread names, In names a function, and After is a warm-up. Each narrows
	// the scope unless it is zero.
	Thread, In string
	After      time.Duration
	// Per, unless it is 0, is the units of work in the run. Limits that are not rates apply to each.
	Per float64
	// Except lists the calls that the key "syscalls" leaves out.
	Except []string
	Limits []Limit
	// Survey marks a rule that has no limits until CompleteSurveys takes them from the run.
	Survey bool
}

// Counts reports whether a crossing counts toward a key.
func (r *Rule) Counts(key, crossing scope.Key) bool { return key.Covers(crossing, r.Except) }

// Scopes returns what a recorder has to watch for each of the rules.
func Scopes(rules []Rule) []scope.Scope {
	scopes := make([]scope.Scope, len(rules))
	for i := range rules {
		r := &rules[i]
		s := scope.Scope{Thread: r.Thread, In: r.In, After: r.After, Except: r.Except}
		if r.Survey {
			s.Keys = []scope.Key{{Kind: scope.Syscalls}, {Kind: scope.Faults}}
		}
		for _, limit := range r.Limits {
			s.Keys = append(s.Keys, limit.Key)
		}
		scopes[i] = s
	}
	return scopes
}

// Describe puts the scope in words.
func (r *Rule) Describe() string {
	var parts []string
	if r.Thread != "" {
		parts = append(parts, "thread "+r.Thread)
	}
	if r.In != "" {
		parts = append(parts, "in "+r.In)
	}
	if r.After > 0 {
		parts = append(parts, "after "+r.After.String())
	}
	if parts == nil {
		parts = []string{"whole target"}
	}
	if len(r.Except) > 0 {
		parts = append(parts, "except "+strings.Join(r.Except, " "))
	}
	return strings.Join(parts, ", ")
}

// SetPer changes the units of work of the rules that have any. It leaves the others alone, whose
// limits were written for a whole run.
func SetPer(rules []Rule, per float64) error {
	err := errors.New("--per changes nothing: no rule of the budget has per")
	for i := range rules {
		if rules[i].Per > 0 {
			rules[i].Per, err = per, nil
		}
	}
	return err
}

// AddLimits parses KEY=N, or several of those with commas between. Set Per first.
func (r *Rule) AddLimits(text string) error {
	var list []string
	for part := range strings.SplitSeq(text, ",") {
		if len(list) > 0 && !strings.Contains(part, "=") {
			list[len(list)-1] += "," + part // the comma is within a number
		} else {
			list = append(list, part)
		}
	}
	for _, limit := range list {
		key, value, found := strings.Cut(limit, "=")
		if !found {
			return fmt.Errorf("%q is not KEY=N, such as syscalls=0", limit)
		}
		if err := r.addLimit(key, value); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rule) addLimit(key, value string) error {
	parsed, err := parseKey(key)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(r.Limits, func(l Limit) bool { return l.Key == parsed }) {
		return fmt.Errorf("%s is limited twice; keep one", parsed)
	}
	limit, err := parseLimit(parsed, value)
	if err != nil {
		return fmt.Errorf("%s: %w", parsed, err)
	}
	if limit.Every == 0 && r.Per == 0 && limit.Amount != float64(int64(limit.Amount)) {
		return fmt.Errorf("%s: %q is not a whole count; a fraction needs a rate, such as 0.5/s, or units of work (per)", parsed, value)
	}
	r.Limits = append(r.Limits, limit)
	return nil
}

// AddExceptions exempts the calls in a list that commas or spaces divide.
func (r *Rule) AddExceptions(list string) error {
	names := strings.FieldsFunc(strings.ToLower(list), func(c rune) bool { return c == ',' || c == ' ' })
	if len(names) == 0 {
		return errors.New("name the calls to exempt, such as write")
	}
	for _, name := range names {
		name = strings.TrimPrefix(name, string(scope.Syscalls)+".")
		if err := checkSyscall(name); err != nil {
			return err
		}
		if !slices.Contains(r.Except, name) {
			r.Except = append(r.Except, name)
		}
	}
	return nil
}
