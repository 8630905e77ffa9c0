package advise

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	minInterruptions     = 50
	minInterruptionRate  = 10   // a second
	minInterruptionShare = 0.01 // of the line's calls
)

// awaitSignals are the calls that a signal is meant to end.
var awaitSignals = map[string]bool{"pause": true, "rt_sigsuspend": true, "sigsuspend": true, "rt_sigreturn": true, "sigreturn": true}

// interruptedCalls finds lines whose calls are cut short by signals again and again.
func interruptedCalls(a *analysis) {
	// Polls and sleeps fail whatever the handler's flags are.
	cut := func(s *profile.Site) int64 {
		if slices.Contains(pollCalls, s.Name) || strings.HasSuffix(s.Name, "nanosleep") {
			return s.Errnos["EINTR"] + s.Traits[profile.TraitRestarted]
		}
		return s.Errnos["EINTR"] + s.Traits[profile.TraitNotResumed]
	}
	candidates := a.open.calls().foreground().where(func(s *profile.Site) bool { return cut(s) > 0 && !awaitSignals[s.Name] })
	for _, calls := range candidates.byLine() {
		n := calls.sum(cut)
		if n < minInterruptions || a.perSecond(n) < minInterruptionRate || n < minInterruptionShare*calls.count() {
			continue
		}
		// A parent that waits for its children wants SIGCHLD to wake it, and SIGURG is Go's preemption.
		signal := signalBehind(a, calls)
		if signal == "SIGCHLD" && !mostlyReads(calls) || signal == "SIGURG" && calls[0].Language == "go" {
			continue
		}
		r := report{
			topic: "interrupted-calls", blamed: calls,
			summary: fmt.Sprintf("%s, %s of those made here, were cut short by %s and failed with EINTR",
				a.amount(n, calls[0].Name+" call", calls), units.Percent(n/calls.count()), signal),
		}
		if signals := a.open.of(profile.KindSignal, signal); signals.count() <= 2*n {
			r.also = signals
		}
		a.report(r)
	}
}

func mostlyReads(calls sites) bool { return 2*calls.calls(readCalls...).count() >= calls.count() }

// signalBehind names the signal that cut most of the calls short, or else the commonest of all.
func signalBehind(a *analysis, calls sites) string {
	counts := map[string]int64{}
	for _, s := range calls {
		for trait, n := range s.Traits {
			if signal, ok := strings.CutPrefix(string(trait), string(profile.TraitInterruptedBy)); ok {
				counts[signal] += n
			}
		}
	}
	if len(counts) == 0 {
		for _, row := range a.Totals.Signals {
			counts[row.Name] = row.Count
		}
	}
	if signal, n := commonest(counts); n > 0 {
		return signal
	}
	return "a signal"
}
