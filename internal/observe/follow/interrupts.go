package follow

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// In the order of their numbers, spelled as in /proc/softirqs.
var softIRQs = []string{"HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU"}

// On arm64 the timer and the IPIs are IRQs like any other.
var wellKnownIRQs = map[string]string{
	"arch_timer":               profile.InterruptTimer,
	"Rescheduling interrupts":  profile.InterruptReschedule,
	"Function call interrupts": profile.InterruptCallFunction,
}

// SoftIRQName names a softirq as a profile does.
func SoftIRQName(number uint32) string {
	if int(number) < len(softIRQs) {
		return profile.SoftIRQPrefix + softIRQs[number]
	}
	return fmt.Sprint(profile.SoftIRQPrefix, number)
}

// IRQName names an IRQ as a profile does, from its handler's name, which may be empty.
func IRQName(number uint32, handler string) string {
	if known, ok := wellKnownIRQs[handler]; ok {
		return known
	} else if handler == "" {
		handler = fmt.Sprint(number)
	}
	return profile.IRQPrefix + handler
}
