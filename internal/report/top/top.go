// Package top shows a running session's rates: on a terminal as a screen to explore, and
// elsewhere as one summary an interval.
//
// Everything shown is a function of the latest few windows, each the difference of two snapshots.
package top

import (
	"context"
	"fmt"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/live"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
	"github.com/ringtoll/ringtoll/internal/profile/window"
)

// ShortestInterval keeps snapshots from taking up the collector's time.
const ShortestInterval = 100 * time.Millisecond

// Options adjust either kind of output.
type Options struct {
	Interval time.Duration
	// Rows is how many each list of a summary has at most.
	Rows int
	JSON bool
	// SaveTo is where the screen saves a profile. If empty, it makes a name up.
	SaveTo string
	Colour bool
	// Host says that the session's target is every process.
	Host bool
}

// A sample is a snapshot, and the window that it ends.
type sample struct{ whole, window *profile.Profile }

// watch passes a sample to each, every interval, until ctx ends. It returns the last snapshot.
func watch(ctx context.Context, session live.Session, interval time.Duration, each func(sample) error) (*profile.Profile, error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	last := &profile.Profile{}
	for {
		select {
		case <-ctx.Done():
			return last, nil
		case <-ticker.C:
		}
		whole, err := session.Snapshot()
		if err != nil {
			return last, err
		}
		if err := each(sample{whole, window.Between(last, whole)}); err != nil {
			return last, err
		}
		last = whole
	}
}

// headline says what is observed and what its crossings cost in the window.
func headline(s sample) string {
	w := s.window
	text := w.Target.Name
	if w.Target.PID != 0 {
		text += fmt.Sprintf(" (pid %d)", w.Target.PID)
	}
	text += fmt.Sprintf(" at %s on %s", time.Duration(s.whole.DurationNS).Round(ShortestInterval), w.Backend)
	if !w.Timed() {
		return text + ", which slows it"
	}
	text += ": toll " + about(units.Percent(perSecond(toll.Of(&w.Totals, w.Prices).NS(), w)/1e9)) + " of a CPU"
	if n := stallsIn(w); n > 0 && !w.Target.Host {
		text += ", " + units.Plural(n, "stall")
	}
	return text
}
