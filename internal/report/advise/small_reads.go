package advise

import (
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// minReadsPerWrite is how many full, small reads for each write show that a stream's messages are
// taken in pieces, even if other calls come between the reads.
const minReadsPerWrite = 8

// smallReads finds reads that asked for a few bytes when more were there. A read that got fewer
// than it asked for took all there was, and no buffer would help it.
func smallReads(a *analysis) {
	socketWrites := a.all.calls(writeCalls...).on(descriptor.TCP, descriptor.Unix)
	joinable := func(s *profile.Site) int64 {
		switch kind := kindOf(s); {
		case kind == descriptor.File:
			return a.onBusyFiles(s)
		case kind == descriptor.UDP, kind == descriptor.Socket, kind == descriptor.Other, a.keepsBounds(s):
			return 0 // Datagrams and events come one to a read.
		case kind == descriptor.TCP && float64(s.Count) >= minReadsPerWrite*max(socketWrites.onThreadsOf(sites{s}), a.blocksAt(s)):
			return s.Traits[profile.TraitSmall]
		}
		return min(s.Traits[profile.TraitSmall], s.Traits[profile.TraitRepeated])
	}
	candidates := a.open.calls(readCalls...).foreground().where(func(s *profile.Site) bool { return manyOf(s, joinable(s)) })
	for _, reads := range candidates.byObject() {
		n := reads.sum(joinable)
		// A read with a timeout polls first, and one at an offset may seek.
		companions := a.open.calls(slices.Concat(pollCalls, []string{"lseek"})...).atLinesOf(reads)
		saving := a.savedByBuffer(reads, n) + a.costOfSome(companions, n)
		if n < minEvents || !a.worth(saving) {
			continue
		}
		topic := "small-reads"
		if reads[0].Name == "pread64" {
			topic = "small-reads/offsets"
		}
		a.report(report{
			topic: topic, savingNS: a.withLayers(saving, reads), blamed: reads, also: companions,
			summary: fmt.Sprintf("%s of %s on average from %s", a.amount(reads.count(), "read", reads), reads.meanSize(), a.target(reads)),
		})
	}
}

// blocksAt counts the times that a site's threads slept.
func (a *analysis) blocksAt(s *profile.Site) float64 {
	return a.all.of(profile.KindSwitch).foreground().onThreadsOf(sites{s})
}
