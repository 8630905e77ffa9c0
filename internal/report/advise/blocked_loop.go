package advise

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	// A turn that computes counts from minComputingNS, if it recurs, and alone from minSoleStallNS.
	// A first request may well take less than that to load its code.
	minComputingNS = 30e6
	minSoleStallNS = 250e6
)

// runsCallbacks matches the functions from which event loops call the user's code.
var runsCallbacks = regexp.MustCompile(`(^|\.)_run_once$|^uv_run$|EventLoop\.run$|^event_base_loop$|^ev_run$|^g_main_context_dispatch|tokio::runtime::scheduler`)

// blockedLoop finds handlers that keep a server's event loop from its other clients, by a call that
// blocks or by computing for long.
func blockedLoop(a *analysis) {
	if !a.serves() {
		return
	}
	stalled := map[string]bool{}
	for i := range a.Stalls {
		if s := &a.Stalls[i]; s.Loop && s.Cause == profile.CauseBlocked {
			stalled[s.Call+lineName(s.Place)] = true
		}
	}
	blocking := a.open.heldUp(profile.ReasonChild, profile.ReasonSleep, profile.ReasonReply, profile.ReasonDisk).own().where(func(s *profile.Site) bool {
		// Starting a child waits until it has been loaded, however the program goes on to wait for its end.
		if within(s, "uv_spawn", "_execute_child") {
			return false
		}
		return inCallback(s) || stalled[s.Name+lineName(s.Place())] && !slices.Contains(pollCalls, s.Name)
	})
	for _, line := range blocking.byLine() {
		heldNS, longest := line.heldNS(), line.longestHeld()
		if !a.worthWaiting(heldNS) && (heldNS < minWaitNS || profile.Value(longest.MaxNS) < minComputingNS) {
			continue
		}
		for _, peer := range a.openPeers {
			if len(a.all.atLinesOf(line).with(peer)) > 0 {
				a.explainPeer(peer)
			}
		}
		a.report(report{
			topic:  "blocked-loop/" + map[string]string{profile.ReasonChild: "child", profile.ReasonSleep: "sleep", profile.ReasonReply: "io", profile.ReasonDisk: "io"}[longest.Reason],
			waitNS: heldNS * a.othersShare(), blamed: line, also: a.open.atLinesOf(line),
			summary: fmt.Sprintf("the event loop was held up by %s for %s, %s of the run, and served nobody meanwhile; the longest wait took %s",
				ReasonName(longest.Reason), units.Duration(heldNS), units.Percent(min(heldNS/float64(max(a.DurationNS, 1)), 1)), units.Duration(profile.Value(longest.MaxNS))),
		})
	}

	computing := a.stallsByFunction(func(s *profile.Stall) bool {
		return s.Loop && s.Cause == profile.CauseCPU && s.Reason == "" && isOwn(s.Stack) && inOneFunction(s) >= minComputingNS
	})
	for _, stalls := range computing {
		if worst := stalls[0]; len(stalls) > 1 || worst.NS >= minSoleStallNS {
			a.report(report{
				topic: "blocked-loop/computing", waitNS: stalledNS(stalls), at: worst.Place,
				summary: fmt.Sprintf("%s of the event loop computed for up to %s in %s, and served nobody meanwhile",
					units.Plural(len(stalls), "turn"), units.Duration(worst.NS), Where(worst.Place)),
			})
		}
	}
}

// inCallback reports whether a site's line was called by an event loop, as all JavaScript is.
func inCallback(s *profile.Site) bool {
	callers := s.Stack[profile.OwnIndex(s.Stack):]
	return s.Language == "javascript" || slices.ContainsFunc(callers, func(f profile.Frame) bool { return runsCallbacks.MatchString(f.Function) })
}

// othersShare is the part of a loop's wait that its other clients could have used.
func (a *analysis) othersShare() float64 {
	if clients := len(a.withClients(a.all.calls(writeCalls...)).objects()); clients > 1 {
		return 1 - 1/float64(clients)
	}
	return 1
}

// inOneFunction is how long a stalled thread ran at the stall's own function. A loop that is merely
// busy with many requests spreads its time.
func inOneFunction(s *profile.Stall) (ns int64) {
	for i := range s.Slices {
		slice := &s.Slices[i]
		if slice.TID == s.TID && slice.State == profile.CauseCPU && slices.ContainsFunc(slice.Stack, func(f profile.Frame) bool { return f.Function == s.Function }) {
			ns += slice.NS
		}
	}
	return ns
}
