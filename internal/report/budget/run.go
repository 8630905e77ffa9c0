package budget

import (
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// A Run is what a collector observed for a list of rules.
type Run struct {
	Backend  string
	Duration time.Duration
	// PID and ExitStatus are a launched command's. ExitStatus is nil unless it has ended.
	PID        int
	ExitStatus *int
	// Losses says how crossings may have gone uncounted, and Warnings what else is amiss.
	Losses, Warnings []string
	// Blind says, for each of the rules' keys that the backend cannot count, why not.
	Blind map[Key]string
	// Scopes has one element for each rule.
	Scopes []Scope
}

// A Scope is what happened within one rule's scope.
type Scope struct {
	// Counts are the crossings that are known to be in it, and Unsure those that may be.
	Counts, Unsure map[Key]int64
	// Sites explain the crossings of the limits that they exceed or may exceed.
	Sites []Site
	// Span runs from the first to the last moment, after the warm-up, at which a matching thread lived.
	Span time.Duration
	// Matched says that some thread had a matching name, in the warm-up or after it. ThreadNames
	// lists some of the names that the target's threads had.
	Matched     bool
	ThreadNames []string
	// Function is what is known of the rule's function. Hint ends the message about a Missing one.
	Function Activity
	Hint     string
}

// An Activity says whether a function ran.
type Activity string

// What can be known of a function.
const (
	Missing  Activity = "missing"   // no file of the target has it
	NeverRan Activity = "never_ran" // a breakpoint on it was never hit
	NotSeen  Activity = "not_seen"  // it may have run between the looks that were taken
	Entered  Activity = "entered"   // it ran, though perhaps on another thread or in the warm-up
	Seen     Activity = "seen"      // it ran within the scope
)

// A Site is one stack from which crossings of one name were made.
type Site struct {
	Crossing Key    `json:"-"`
	Key      string `json:"key"`
	Count    int64  `json:"count"`
	// Function, File and Line are those of the first frame that is the user's own.
	Function  string          `json:"function"`
	File      string          `json:"file"`
	Line      int             `json:"line"`
	Threads   []string        `json:"threads"`
	Stack     []profile.Frame `json:"stack"`
	Truncated bool            `json:"truncated,omitempty"`
	// Unsure marks a stack that may or may not be beneath the rule's function.
	Unsure bool `json:"unsure,omitempty"`
	// Background marks the Go runtime's own upkeep.
	Background bool `json:"background,omitempty"`
}

// Sum adds up the crossings that count toward a key.
func (r *Rule) Sum(key Key, counts map[Key]int64) (sum int64) {
	for crossing, n := range counts {
		if r.Counts(key, crossing) {
			sum += n
		}
	}
	return sum
}

// Explains reports whether a crossing counts toward a limit that did not surely hold.
func (r *Rule) Explains(crossing Key, scope *Scope) bool {
	for _, l := range r.Limits {
		if r.Counts(l.Key, crossing) && r.Sum(l.Key, scope.Counts)+r.Sum(l.Key, scope.Unsure) > r.Allowed(l, scope.Span) {
			return true
		}
	}
	return false
}
