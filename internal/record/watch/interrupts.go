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

// interruptHooks are the tracepoints, which a kernel may lack, that each interrupt is seen by.
var interruptHooks = map[string][]string{
	profile.InterruptTimer:        {"local_timer_entry", "local_timer_exit"},
	profile.InterruptReschedule:   {"reschedule_entry", "reschedule_exit", "ipi_entry"},
	profile.InterruptCallFunction: callFunctionHooks,
	profile.InterruptTLBShootdown: append([]string{"tlb_flush"}, callFunctionHooks...),
}

var callFunctionHooks = []string{"call_function_entry", "call_function_exit", "call_function_single_entry", "call_function_single_exit", "ipi_entry"}

func optionalTracepoints() (all []string) {
	for _, hooks := range interruptHooks {
		all = append(all, hooks...)
	}
	return all
}

// blindTo says why a key cannot be counted on this machine, or returns "".
func (s *ebpfSession) blindTo(key scope.Key) string {
	if key.Kind != scope.Interrupts {
		return ""
	}
	if strings.Contains(key.Name, ":") {
		return s.unknownSource(key)
	}
	if key.Name == profile.InterruptTLBShootdown && runtime.GOARCH == "arm64" {
		return "arm64 flushes other CPUs' TLBs without an interrupt"
	}
	hooks := interruptHooks[key.Name]
	if key.Name == "" { // the total does not need the hooks that only tell interrupts apart
		hooks = slices.DeleteFunc(optionalTracepoints(), func(hook string) bool { return hook == "tlb_flush" || hook == "ipi_entry" })
	}
	if at := slices.IndexFunc(hooks, s.Lacks); at >= 0 {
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
