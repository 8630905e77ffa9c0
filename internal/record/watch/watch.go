// Package watch observes a target within some scopes. Unlike a profile it never samples:
// every crossing that a rule limits is counted, and where the rule names a function, placed
// beneath it or not by its stack. What cannot be placed is reported as unsure.
package watch

import (
	"github.com/ringtoll/ringtoll/internal/profile/scope"
)

//go:generate sh ../../observe/follow/bpf2go.sh -no-global-types -type crossing_kind -type own_record -type named_record -type crossing_record -type pattern -type tally_key -type tally -type breakpoint watcher bpf/watcher.c

// A Session is a watch in progress.
type Session interface {
	// Done is closed once the target has ended, as live.Session describes.
	Done() <-chan struct{}
	// Outlived reports, after Done, whether processes that a launched command started are still running.
	Outlived() bool
	// Stop lets go of the target, which runs on unharmed, and returns what was observed.
	Stop(wanted scope.Wanted) (*scope.Run, error)
}

// A ruleSet has one bit for each rule, by its index.
type ruleSet uint32

func (s ruleSet) has(rule int) bool { return s&(1<<rule) != 0 }

func rulesThat(rules []scope.Scope, test func(*scope.Scope) bool) (set ruleSet) {
	for i := range rules {
		if test(&rules[i]) {
			set |= 1 << i
		}
	}
	return set
}

func watching(rules []scope.Scope, crossing scope.Key) ruleSet {
	return rulesThat(rules, func(r *scope.Scope) bool { return r.Watches(crossing) })
}

func namesFunction(r *scope.Scope) bool { return r.In != "" }

// blindSpots asks why about each of the rules' keys, and keeps the answers that are not empty.
func blindSpots(rules []scope.Scope, why func(scope.Key) string) map[scope.Key]string {
	blind := map[scope.Key]string{}
	for i := range rules {
		for _, key := range rules[i].Keys {
			if reason := why(key); reason != "" {
				blind[key] = reason
			}
		}
	}
	return blind
}
