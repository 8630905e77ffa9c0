package advise

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// smallWrites finds tiny writes that a buffer could join.
func smallWrites(a *analysis) {
	syncs, synced := a.all.calls(syncCalls...), map[string]int64{}
	for _, o := range syncs.objects() {
		synced[o.Name] = o.Count
	}
	reads := a.all.calls(readCalls...)
	pipeReads, socketReads := reads.on(descriptor.Pipe), reads.on(descriptor.TCP, descriptor.Unix)
	joinable := func(s *profile.Site) int64 {
		// A write that answers a request, or wakes a reader, cannot wait for the next one.
		var answered sites
		switch kindOf(s) {
		case descriptor.File:
			// With many files, which of them are synced is not known.
			if file := soleObject(s); 4*synced[file] >= s.Count || file == "" && 4*syncs.count() >= float64(s.Count) {
				return 0
			}
			return a.onBusyFiles(s)
		case descriptor.Pipe:
			answered = pipeReads
		case descriptor.TCP, descriptor.Unix:
			answered = socketReads
		case descriptor.UDP, descriptor.Socket, descriptor.Other:
			return 0 // Datagrams and events keep their bounds.
		}
		if s.Count >= minPerObject && soleObject(s) != "" && 4*answered.onThreadsOf(sites{s}) < float64(s.Count) {
			return s.Traits[profile.TraitSmall]
		}
		return min(s.Traits[profile.TraitSmall], s.Traits[profile.TraitRepeated])
	}

	candidates := a.open.calls(writeCalls...).foreground().where(func(s *profile.Site) bool { return 4*joinable(s) >= s.Count })
	for _, writes := range candidates.byObject() {
		n := writes.sum(joinable)
		saving := a.savedByBuffer(writes, n)
		if n < minEvents || !a.worth(saving) {
			continue
		}
		catch := "A crash loses what is still buffered, and a reader sees it later: flush before you exit or wait for a reply."
		if kindOf(writes[0]) == descriptor.Unix {
			catch += " If the socket carries datagrams, joining them changes the messages: use sendmmsg instead."
		}
		a.report(report{
			rule: "small-writes", savingNS: saving, blamed: writes,
			summary: fmt.Sprintf("%s of %s on average to %s", a.amount(writes.count(), "write", writes), writes.meanSize(), writes.target()),
			fix: fix{
				general: "Collect the pieces in a buffer, or hand them to one writev. If this is a log, raise its level.",
				golang: "Write through a bufio.Writer, or through batch.NewWriter (github.com/ringtoll/ringtoll/batch) " +
					"when goroutines share it. If this is a log, raise its level.",
				c: "Collect the pieces in a buffer (fwrite after setvbuf, with no fflush or std::endl for each), or hand up to " +
					"1,024 to one writev. If this is a log, raise its level.",
				rust: "Wrap the writer in std::io::BufWriter, or use write_vectored. If this is a log, raise its level.",
			},
			catch: catch,
		})
	}
}
