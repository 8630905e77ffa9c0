// Package advise says what to change in a program, as a pure function of its profile.
//
// Each rule has a file. Rules run in a fixed order, and one that reports takes the sites that it
// explains, so that one cause gives one finding, under the rule nearest to it. A rule says what is
// wrong and what that costs; the table in remedies.go says what to do about it.
package advise

import (
	"cmp"
	"slices"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// A Finding is one thing worth changing. Its texts quote paths and symbols, which are untrusted.
type Finding struct {
	Rule string `json:"rule"`
	// Summary is the evidence, in numbers.
	Summary string `json:"summary"`
	// Fix is the change, in the target's language, and Catch what it can cost or break.
	Fix   string `json:"fix"`
	Catch string `json:"catch"`
	// SavingNS is the CPU time that the fix is estimated to save over the whole recording.
	// It is 0 for a rule that gives no figure.
	SavingNS int64 `json:"saving_ns"`
	// WaitNS is the waiting that the fix is estimated to remove. Waits that overlap count once.
	WaitNS int64 `json:"wait_ns"`
	// Function, File and Line are empty when no line is to blame.
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	// Through names the library that the line called, if the crossing was made in one.
	Through string `json:"through,omitempty"`
}

// rules has the causes before their symptoms: a new process opens files and faults, a new
// connection makes calls that find nothing, and tiny calls could also be batched or spliced.
var rules = []func(*analysis){
	stuck, slowSync, dearFork, blockedLoop, spawnStorm, thunderingHerd, connectionChurn, nagle, slowPeer, roundTrips,
	gil, lockContention, mapChurn, pageFaults, randomPerID, statPerEntry,
	reopen, smallWrites, smallReads, copyThroughUser, batchableIO, slowCall,
	handOffs, widePoll, timerWakeups, busyPoll, failingCalls, clockSyscall,
	interruptedCalls, signalStorm, seccompCost, cpuStarved, interrupted,
}

// minShareOfFirst is the gain, as a share of the first finding's, below which another only distracts.
const minShareOfFirst = 0.1

// Findings returns what is worth changing, ranked by the time that the user gets back. Those
// without a figure come last. The list is never nil.
func Findings(p *profile.Profile) []Finding {
	a := newAnalysis(p)
	for _, rule := range rules {
		rule(a)
	}
	slices.SortStableFunc(a.findings, func(x, y Finding) int { return cmp.Compare(y.gainNS(), x.gainNS()) })
	if len(a.findings) == 0 {
		return a.findings
	}
	least := minShareOfFirst * a.findings[0].gainNS()
	return slices.DeleteFunc(a.findings, func(f Finding) bool { return f.gainNS() > 0 && f.gainNS() < least })
}

func (f *Finding) gainNS() float64 { return float64(f.SavingNS) + float64(f.WaitNS) }
