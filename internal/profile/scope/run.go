package scope

import (
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// A Run is what a recorder observed for a list of scopes.
type Run struct {
	Backend  string
	Duration time.Duration
	// PID and ExitStatus are a launched command's. ExitStatus is nil unless it has ended.
	PID        int
	ExitStatus *int
	// Losses says how crossings may have gone uncounted, and Warnings what else is amiss.
	Losses, Warnings []string
	// Blind says, for each of the scopes' keys that the backend cannot count, why not.
	Blind map[Key]string
	// Observations has one element for each scope.
	Observations []Observation
}

// An Observation is what happened within one scope.
type Observation struct {
	// Counts are the crossings that are known to be in it, and Unsure those that may be.
	Counts, Unsure map[Key]int64
	// Sites are the stacks of the crossings that the caller wanted explained.
	Sites []Site
	// Span runs from the first to the last moment, after the warm-up, at which a matching thread lived.
	Span time.Duration
	// Matched says that some thread had a matching name, in the warm-up or after it. ThreadNames
	// lists some of the names that the target's threads had.
	Matched     bool
	ThreadNames []string
	// Function is what is known of the scope's function. Hint ends the message about a Missing one.
	Function Activity
	Hint     string
	// HiddenIn names a file of the function's that lacks the debug information to show inlined copies.
	HiddenIn string
}

// Wanted says whether to name the stacks of a crossing in the scope with an index, which takes
// time. It is given the scope's counts.
type Wanted func(index int, crossing Key, seen *Observation) bool

// An Activity says whether a function ran.
type Activity string

// What can be known of a function.
const (
	Missing  Activity = "missing"   // no file of the target has it
	NeverRan Activity = "never_ran" // a breakpoint on it was never hit
	NotSeen  Activity = "not_seen"  // it may have run between the looks that were taken
	Entered  Activity = "entered"   // it ran, but was seen to only outside the scope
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
	// Unsure marks a stack that may or may not be beneath the scope's function.
	Unsure bool `json:"unsure,omitempty"`
	// Background marks the Go runtime's own upkeep.
	Background bool `json:"background,omitempty"`
}
