package advise

import (
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	// batchSize is how many operations one call is assumed to carry after the fix.
	batchSize = 32
	// bypassRate is the calls a second from which leaving the kernel's path altogether can pay.
	bypassRate = 500_000
	// maxSegmentBytes is the largest datagram that fits an Ethernet frame, as a segment must.
	maxSegmentBytes = 1472
	// segmentedShare is what remains of a datagram's cost when a batch crosses the stack as one.
	segmentedShare = 0.25
)

// batchableIO finds runs of calls that do not depend on each other: datagrams, and file I/O that
// names its own offsets.
func batchableIO(a *analysis) {
	blocks := a.all.of(profile.KindSwitch).foreground()
	// A thread that waits between its calls has one operation at a time, and nothing to batch.
	inRuns := func(s *profile.Site) bool {
		return s.Count >= minPerObject && (mostly(s, profile.TraitRepeated) || a.Totals.Switches != nil) &&
			!manyOf(s, int64(blocks.onThreadsOf(sites{s}))) && 2*failures(s) < s.Count
	}
	for _, calls := range a.open.calls(slices.Concat(readCalls, writeCalls)...).on(descriptor.UDP).where(inRuns).byLine() {
		if calls.meanBytes() <= maxSegmentBytes || slices.Contains(readCalls, calls[0].Name) {
			reportBatchable(a, calls, "datagram")
		}
	}
	// A server reads each block for another client, and has to send it before the next.
	positioned := a.open.calls("pread64", "pwrite64", "preadv", "pwritev", "preadv2", "pwritev2").where(func(s *profile.Site) bool {
		return inRuns(s) && (mostly(s, profile.TraitRepeated) || a.all.calls(writeCalls...).on(descriptor.TCP, descriptor.Unix).onThreadsOf(sites{s}) == 0)
	})
	for _, calls := range positioned.byLine() {
		reportBatchable(a, calls, "block")
	}
}

func reportBatchable(a *analysis, calls sites, unit string) {
	n := calls.count()
	// A batch saves only the way in and out: each operation's work remains.
	r := report{
		topic: "batchable-io/" + unit, savingNS: n * a.Prices.SyscallNS * (1 - 1.0/batchSize), blamed: calls,
		summary: fmt.Sprintf("%s on %s, each for one %s of %s", a.amount(n, calls[0].Name+" call", calls), a.target(calls), unit, calls.meanSize()),
	}
	if unit == "datagram" && slices.Contains(writeCalls, calls[0].Name) && mostly(calls[0], profile.TraitRepeated) && soleObject(calls[0]) != "" {
		costNS := a.cost(calls) + a.networkSoftIRQs()
		r.subject = units.Duration(a.Prices.SyscallNS)
		r.summary += fmt.Sprintf(", at ~%s each", units.Duration(costNS/n))
		r.topic, r.savingNS = "batchable-io/segments", costNS*(1-segmentedShare)
	}
	if a.perSecond(n) >= bypassRate {
		r.summary += "; at this rate, " + map[string]string{"datagram": "AF_XDP (package xdp) or DPDK", "block": "SPDK"}[unit] + " can pay on a real device"
	}
	if n >= minEvents && a.worth(r.savingNS) {
		a.report(r)
	}
}
