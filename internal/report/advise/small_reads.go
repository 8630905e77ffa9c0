package advise

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// smallReads finds reads that asked for a few bytes when more were there. A read that got fewer
// than it asked for took all there was, and no buffer would help it.
func smallReads(a *analysis) {
	joinable := func(s *profile.Site) int64 {
		switch kindOf(s) {
		case descriptor.File:
			return a.onBusyFiles(s)
		case descriptor.UDP, descriptor.Socket, descriptor.Other:
			return 0 // Datagrams and events come one to a read.
		}
		return min(s.Traits[profile.TraitSmall], s.Traits[profile.TraitRepeated])
	}
	candidates := a.open.calls(readCalls...).foreground().where(func(s *profile.Site) bool { return 4*joinable(s) >= s.Count })
	for _, reads := range candidates.byObject() {
		n := reads.sum(joinable)
		saving := a.savedByBuffer(reads, n)
		if n < minEvents || !a.worth(saving) {
			continue
		}
		r := report{
			rule: "small-reads", savingNS: saving, blamed: reads,
			summary: fmt.Sprintf("%s of %s on average from %s", a.amount(reads.count(), "read", reads), reads.meanSize(), reads.target()),
			fix: fix{
				general: "Read 64 KiB at a time into a buffer, and take the pieces from there.",
				golang:  "Read through a bufio.Reader or a bufio.Scanner.",
				c:       "Read 64 KiB at a time into a buffer, or use fread or getline, and take the pieces from there.",
				rust:    "Wrap the reader in std::io::BufReader.",
			},
			catch: "A buffer reads ahead, so whatever else uses the descriptor, such as a child process, misses those bytes.",
		}
		if reads[0].Name == "pread64" {
			r.fix = fix{
				general: "Read whole blocks and keep them, or map the file.",
				golang:  "Read whole blocks and keep them, or map the file with mapped.Open (github.com/ringtoll/ringtoll/mapped).",
			}
			r.catch = "A kept block misses later writes, and a plain mapping raises SIGBUS when the file shrinks."
		}
		a.report(r)
	}
}
