package advise

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// randomPerID finds lines that ask the kernel for a few random bytes at a time. It comes before the
// rules whose advice, to read once and keep the result, would make every id the same.
func randomPerID(a *analysis) {
	isRandom := func(s *profile.Site) bool {
		name := soleObject(s)
		return name == "/dev/urandom" || name == "/dev/random" || strings.HasSuffix(name, "/sys/kernel/random/uuid")
	}
	onFiles := a.open.calls().where(isRandom)
	draws := slices.Concat(a.open.calls("getrandom").mostly(profile.TraitSmall), onFiles.calls(openCalls...))
	if len(onFiles.calls(openCalls...).where(func(s *profile.Site) bool { return s.Count >= minPerObject })) == 0 {
		draws = append(draws, onFiles.calls(readCalls...).mostly(profile.TraitSmall)...)
	}
	for _, line := range draws.foreground().byLine() {
		n, calls, source := line.count(), line, "getrandom"
		if line[0].Name != source {
			calls, source = onFiles, a.target(line)
		}
		if saving := a.cost(calls); n >= minEvents && a.worth(saving) {
			a.report(report{
				topic: "random-per-id", savingNS: saving, blamed: line, also: calls,
				summary: fmt.Sprintf("%s of a few random bytes from %s", a.amount(n, "draw", line), source),
			})
		}
	}
}
