package advise

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	// minForwardedBytes is the mean size below which splicing costs more than the copies that it saves.
	minForwardedBytes = 2048
	// minForwardedShare of a line's writes leaves out a program that frames the data, as tar does.
	minForwardedShare = 0.9
	// minDiskShare is the waiting, as a share of their CPU time, from which reads went to a disk.
	minDiskShare = 0.1
)

// copyThroughUser finds data that is read only to be written again.
func copyThroughUser(a *analysis) {
	reads := a.all.calls(readCalls...)
	candidates := a.open.calls(writeCalls...).where(func(s *profile.Site) bool {
		return float64(s.Traits[profile.TraitForwarded]) >= minForwardedShare*float64(s.Count) &&
			s.Bytes >= minForwardedBytes*s.Count && kindOf(s) != descriptor.UDP
	})
	for _, writes := range candidates.byLine() {
		n := writes.showing(profile.TraitForwarded)
		bytes := writes.bytes() * n / writes.count()
		sources := reads.where(func(s *profile.Site) bool { return s.Function == writes[0].Function && s.Bytes > 0 })
		if sources.bytes() < bytes/2 {
			sources = reads
		}
		// The read goes away, and the write's way in and out. A read that goes to the disk does more
		// than copy, and that remains: then the write is the better measure of a copy.
		copyNS := a.cost(sources) * min(bytes/max(sources.bytes(), 1), 1)
		if sources.on(descriptor.File).waitNS() > minDiskShare*copyNS {
			copyNS = min(copyNS, a.costOfSome(writes, n))
		}
		saving := copyNS + n*a.Prices.SyscallNS
		if n < minPerObject || !a.worth(saving) {
			continue
		}
		a.report(report{
			topic: "copy-through-user", savingNS: saving, blamed: writes, also: sources,
			summary: fmt.Sprintf("%s passed on the very buffer that had just been read: %s%s to %s",
				a.amount(n, "write", writes), writes.tilde(), units.Bytes(bytes), a.target(writes)),
		})
	}
}
