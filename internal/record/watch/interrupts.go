package watch

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/suggest"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
)

// blindTo says why a key cannot be counted on this machine, or returns "".
func (s *ebpfSession) blindTo(key scope.Key) string {
	if y := s.ledger.wires.yields; key.Kind == scope.Switches && (y.missed || len(y.covered) == 0) &&
		rulesThat(s.ledger.rules, func(r *scope.Scope) bool { return limitsGoSwitches(r) && s.ledger.function(r.In).IsGo() }) != 0 {
		return "a goroutine's switches need two hardware breakpoints from the start, which could not be laid; " +
			"launch the Go program itself, on a machine that has them"
	}
	if key.Kind != scope.Interrupts {
		return ""
	}
	if strings.Contains(key.Name, ":") {
		return s.unknownSource(key)
	}
	if key.Name == profile.InterruptTLBShootdown && runtime.GOARCH == "arm64" {
		return "arm64 flushes other CPUs' TLBs without an interrupt"
	}
	hooks := follow.InterruptTracepoints[key.Name]
	if key.Name == "" { // the total does not need the hooks that only tell interrupts apart
		hooks = slices.DeleteFunc(follow.OptionalTracepoints(), func(hook string) bool { return hook == "tlb_flush" || hook == "ipi_entry" })
	}
	if at := slices.IndexFunc(hooks, s.Programs.Lacks); at >= 0 {
		return "this kernel lacks the tracepoint " + hooks[at]
	}
	return ""
}

// unknownSource keeps a misspelt device or softirq from passing with a count of 0.
func (s *ebpfSession) unknownSource(key scope.Key) string {
	var known []string
	for e := range s.ledger.counts {
		known = append(known, e.crossing.Name)
	}
	const softIRQs, longestName = 10, 31
	for number := range uint32(softIRQs) {
		known = append(known, follow.SoftIRQName(number))
	}
	irqs, _ := os.ReadDir("/sys/kernel/irq") // without it, only those that were seen are known
	for _, irq := range irqs {
		actions, _ := os.ReadFile("/sys/kernel/irq/" + irq.Name() + "/actions")
		for name := range strings.SplitSeq(strings.TrimSpace(string(actions)), ",") {
			if name != "" {
				known = append(known, follow.IRQName(0, name[:min(len(name), longestName)]))
			}
		}
	}
	if slices.ContainsFunc(known, func(name string) bool { return key.Covers(scope.Key{Kind: key.Kind, Name: name}, nil) }) {
		return ""
	}
	slices.Sort(known)
	return fmt.Sprintf("this machine has no interrupt %q%s", key.Name, suggest.Hint(key.Name, slices.Compact(known)))
}
