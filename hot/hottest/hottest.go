// Package hottest fails a test when a function enters the kernel.
package hottest

import (
	"testing"

	"github.com/ringtoll/ringtoll/hot"
)

// NoCrossings calls f once through [hot.Count], and marks the test as failed if f
// makes a syscall or takes a page fault, naming the syscalls. Warm f up first if
// its first run may. Under the race detector, which takes faults of its own, only
// syscalls are judged. If they cannot be counted, the test fails and stops.
func NoCrossings(t testing.TB, f func()) {
	t.Helper()
	c, err := hot.Count(f)
	switch {
	case err != nil:
		t.Fatalf("%v", err)
	case c.Syscalls > 0 || c.Faults > 0 && !raceEnabled:
		t.Errorf("want no crossings into the kernel, got %v", c)
	}
}
