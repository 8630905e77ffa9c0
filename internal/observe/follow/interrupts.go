package follow

import (
	"fmt"

	"github.com/cilium/ebpf"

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

// An InterruptKind is an enum interrupt_kind of bpf/interrupts.h.
type InterruptKind uint32

// The kinds of interrupt.
const (
	InterruptIRQ InterruptKind = iota + 1
	InterruptSoftIRQ
	InterruptTimer
	InterruptReschedule
	InterruptCallFunction
	InterruptTLBShootdown
	InterruptIRQWork
	InterruptPlatform
)

var vectorNames = map[InterruptKind]string{
	InterruptTimer:        profile.InterruptTimer,
	InterruptReschedule:   profile.InterruptReschedule,
	InterruptCallFunction: profile.InterruptCallFunction,
	InterruptTLBShootdown: profile.InterruptTLBShootdown,
	InterruptIRQWork:      "irq-work",
	InterruptPlatform:     "platform",
}

// IRQNames holds the names of the IRQs' handlers, by number.
type IRQNames map[uint32]string

// ReadIRQNames reads the table irq_names of bpf/task_interrupts.h.
func ReadIRQNames(table *ebpf.Map) IRQNames {
	names := IRQNames{}
	var irq uint32
	var name [32]byte
	for rows := table.Iterate(); rows.Next(&irq, &name); {
		names[irq] = string(CString(name[:]))
	}
	return names
}

// Name names an interrupt as a profile does.
func (names IRQNames) Name(kind InterruptKind, number uint32) string {
	switch kind {
	case InterruptIRQ:
		return IRQName(number, names[number])
	case InterruptSoftIRQ:
		return SoftIRQName(number)
	}
	return vectorNames[kind]
}

// InterruptTracepoints are those of bpf/interrupts.h that a kernel may lack, by the interrupt that
// each is needed to count.
var InterruptTracepoints = map[string][]string{
	profile.InterruptTimer:        {"local_timer_entry", "local_timer_exit"},
	profile.InterruptReschedule:   {"reschedule_entry", "reschedule_exit", "ipi_entry"},
	profile.InterruptCallFunction: callFunctionTracepoints,
	profile.InterruptTLBShootdown: append([]string{"tlb_flush"}, callFunctionTracepoints...),
}

var callFunctionTracepoints = []string{
	"call_function_entry", "call_function_exit", "call_function_single_entry", "call_function_single_exit", "ipi_entry",
}

// OptionalTracepoints lists all of InterruptTracepoints.
func OptionalTracepoints() (all []string) {
	for _, tracepoints := range InterruptTracepoints {
		all = append(all, tracepoints...)
	}
	return all
}
