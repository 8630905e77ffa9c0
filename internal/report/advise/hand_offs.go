package advise

import (
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	minHandOffs = 8000
	// minHandOffShare of the CPU time leaves out workers whose tasks outweigh their waking.
	minHandOffShare = 0.3
	// maxHandOffsPerReply is what a server with a pool of threads needs.
	maxHandOffsPerReply = 3
)

// handOffs finds threads that wake each other for very little work each time.
func handOffs(a *analysis) {
	futexes := a.open.calls(futexCalls...).foreground()
	waits := futexes.mostly(profile.TraitShortWait).where(func(s *profile.Site) bool {
		return s.Reason != profile.ReasonLock && s.Reason != profile.ReasonGIL || inChannel(s)
	})
	wakes := futexes.mostly(profile.TraitWake)
	n := min(waits.count(), wakes.count())
	if n < minHandOffs || n <= maxHandOffsPerReply*a.replies() {
		return
	}
	// The thread that asks waits for each answer: on a futex of its own or, in an event loop, for an
	// eventfd. One that only feeds idle workers does not.
	calls, lines := slices.Concat(waits, wakes), waits.byLine()
	if events := a.open.calls(slices.Concat(readCalls, writeCalls)...).on(descriptor.Other); events.count() >= manyShare*n {
		calls = slices.Concat(calls, events, a.open.calls(pollCalls...).foreground())
	} else if len(lines) < 2 || lines[1].count() < manyShare*lines[0].count() {
		return
	}
	if a.cost(calls) < minHandOffShare*a.cpuNS {
		return
	}
	saving := a.withColdStarts(a.cost(calls), calls.count())
	if !a.worth(saving) {
		return
	}
	// While one thread wakes the next, neither runs. With many under way, those gaps are filled.
	gapsNS := min(max(a.elapsedNS-a.cpuNS, 0), waits.waitNS()/2)
	a.report(report{
		topic: "hand-offs", savingNS: saving, waitNS: gapsNS, blamed: wakes, also: calls,
		summary: fmt.Sprintf("%s from one thread to another, each for ~%s of work", a.amount(n, "hand-off", calls), units.Duration(max(a.cpuNS-saving, 0)/n)),
	})
}

// inChannel reports whether a site is within a queue between threads, whose lock is part of the hand-off.
func inChannel(s *profile.Site) bool {
	return within(s, "mpmc::", "mpsc::", "crossbeam", "BlockingQueue", "Queue.put", "Queue.get", "Future.result")
}
