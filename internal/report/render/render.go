// Package render shows a profile as text, JSON, HTML, pprof or folded stacks.
//
// Every output is a pure function of the profile. Figures that the backend could not see are
// left out or named as unseen, never shown as 0, and estimates carry a "~".
package render

import "cmp"

// Options choose how much of a profile is shown. The zero value gives one screen.
type Options struct {
	// Top is how many rows each list has at most.
	Top int
	// All shows every section of the text report, and not only those that hold much of the time.
	All bool
	// Stacks shows the commonest stack beneath each line.
	Stacks bool
	// Per is the number of requests that the run served; figures are then given for one.
	Per    int64
	Colour bool
}

// How many rows each list has with All.
const (
	usualCalls    = 5
	usualNotes    = 2
	usualLines    = 5
	usualThreads  = 3
	usualFindings = 5
	usualWaits    = 5
	usualStalls   = 5
	usualGroups   = 5
	usualOthers   = 1
)

// first returns the rows to show, and how many are left out.
func first[T any](rows []T, top, usual int) (shown []T, more int) {
	n := min(len(rows), cmp.Or(top, usual))
	return rows[:n], len(rows) - n
}
