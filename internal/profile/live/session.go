// Package live is a recording in progress, as the reports see it: a source of profiles.
package live

import "github.com/ringtoll/ringtoll/internal/profile"

// MaxWatched is how many processes of a host can have stacks at once.
const MaxWatched = 8

// A Session is a recording in progress. Its methods may be called from any goroutine.
//
// Its profiles lack Host and Prices, which are measured before a backend starts.
type Session interface {
	// Snapshot returns everything recorded so far, in memory that the caller owns.
	// No total is lower than in an earlier snapshot.
	Snapshot() (*profile.Profile, error)
	// Watch chooses, on a whole host, the processes that get stacks and peers from now on. It keeps
	// the first MaxWatched. For any other target it does nothing.
	Watch(pids ...int)
	// Done is closed once the target has ended: a launched command when its first process has,
	// an attached one when all of its tasks have. A cgroup never ends.
	Done() <-chan struct{}
	// Stop lets go of the target, which runs on unharmed, and returns the final profile.
	Stop() (*profile.Profile, error)
}
