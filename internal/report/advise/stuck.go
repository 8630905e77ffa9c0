package advise

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	// minStuckNS is just under the second after which the JVM has a thread look at a monitor again.
	minStuckNS = 0.9e9
	// endSlackNS is how long before the end a wait may seem to stop, as a process is torn down.
	endSlackNS = 0.2e9
)

var stuckTopics = map[string]string{profile.ReasonLock: "stuck/lock", profile.ReasonReply: "stuck/peer", profile.ReasonBuffer: "stuck/peer"}

// stuck finds the threads whose long wait for a lock or a peer never got what it waited for.
func stuck(a *analysis) {
	waitsOf := func(s *profile.Stall) sites {
		return a.open.heldUp(s.Reason).where(func(site *profile.Site) bool { return site.Function == s.Function && site.Line == s.Line })
	}
	for _, stalls := range a.stallsByFunction(func(s *profile.Stall) bool {
		if s.Cause != profile.CauseBlocked || stuckTopics[s.Reason] == "" || s.NS < minStuckNS {
			return false
		}
		waits := waitsOf(s)
		if s.Reason == profile.ReasonLock && !slices.ContainsFunc(waits, namesLock) {
			return false
		}
		if s.WokenBy == nil {
			return s.AtNS+s.NS >= a.DurationNS-endSlackNS
		}
		return s.WokenBy.By == profile.ByTimer && !slices.ContainsFunc(waits, everSatisfied)
	}) {
		worst, threads := stalls[0], stalledThreads(stalls)
		waits := waitsOf(worst)
		waitNS := max(float64(worst.NS), min(waits.heldNS()/float64(threads), float64(a.DurationNS)))
		what := "for a lock that nobody released"
		switch on := after(" on ", objectNamed(a, waits)); worst.Reason {
		case profile.ReasonReply:
			what = "for a reply" + on + " that never came"
		case profile.ReasonBuffer:
			what = "for room to write" + on + " that never came"
		}
		a.report(report{
			topic: stuckTopics[worst.Reason], subject: strconv.Itoa(worst.PID), waitNS: waitNS, blamed: waits, also: a.open.atLinesOf(waits), at: worst.Place,
			summary: fmt.Sprintf("%s waited %s %s", units.Plural(threads, "thread"), units.Duration(waitNS), what),
		})
	}
}

func everSatisfied(s *profile.Site) bool {
	return slices.ContainsFunc(s.WokenBy, func(w profile.Waker) bool { return w.By != profile.ByTimer })
}

func objectNamed(a *analysis, waits sites) string {
	if len(waits.objects()) == 0 {
		return ""
	}
	return a.target(waits)
}

// unanswered says what the target's connections were still owed at the end, or "".
func (a *analysis) unanswered() string {
	if len(a.Unanswered) == 0 {
		return ""
	}
	// What the target is owed explains what it owes.
	row := a.Unanswered[max(0, slices.IndexFunc(a.Unanswered, func(u profile.Unanswered) bool { return !u.Inbound }))]
	format := "What it last sent on %s to %s has gone unanswered for up to %s"
	if row.Inbound {
		format = "It has not answered what came on %s to %s, for up to %s"
	}
	return fmt.Sprintf(format, units.Plural(row.Connections, "connection"), row.Address, units.Duration(row.LongestNS))
}
