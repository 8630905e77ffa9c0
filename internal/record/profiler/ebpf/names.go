package ebpf

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cilium/ebpf/btf"
)

// ringTracepoints are one under two names.
var ringTracepoints = []string{"io_uring_submit_req", "io_uring_submit_sqe"}

func (s *session) countsRingOperations() bool {
	return !s.follower.Programs.Lacks(ringTracepoints[0]) || !s.follower.Programs.Lacks(ringTracepoints[1])
}

// optionalHooks are the tracepoints that a kernel may lack, with the figure that each costs.
var optionalHooks = []struct {
	tracepoints []string
	loss        string
}{
	{[]string{"local_timer_entry", "local_timer_exit"}, "timer interrupts are not counted"},
	{[]string{"reschedule_entry", "reschedule_exit"}, "reschedule IPIs are not counted"},
	{[]string{"call_function_entry", "call_function_exit", "call_function_single_entry", "call_function_single_exit"},
		"call-function IPIs are not counted"},
	{[]string{"tlb_flush"}, "TLB shootdowns count as call-function IPIs"},
	{[]string{"ipi_entry"}, "the kinds of IPI are not told apart"},
}

func optionalTracepoints() (all []string) {
	for _, hook := range optionalHooks {
		all = append(all, hook.tracepoints...)
	}
	return append(all, ringTracepoints...)
}

func (s *session) lackingNotes() (notes []string) {
	f := s.follower
	if !s.countsRingOperations() {
		notes = append(notes, "io_uring's operations are not counted: this kernel lacks the tracepoint "+ringTracepoints[0])
	}
	for _, hook := range optionalHooks {
		if at := slices.IndexFunc(hook.tracepoints, f.Programs.Lacks); at >= 0 {
			notes = append(notes, fmt.Sprintf("%s: this kernel lacks the tracepoint %s", hook.loss, hook.tracepoints[at]))
		}
	}
	return notes
}

// ringOps asks the kernel for its own names, as each release adds operations.
var ringOps = sync.OnceValue(func() map[uint64]string {
	names := map[uint64]string{}
	var ops *btf.Enum
	if kernel, err := btf.LoadKernelSpec(); err == nil && kernel.TypeByName("io_uring_op", &ops) == nil {
		for _, op := range ops.Values {
			names[op.Value] = strings.ToLower(strings.TrimPrefix(op.Name, "IORING_OP_"))
		}
	}
	return names
})

func ringOpName(opcode uint32) string {
	if name, ok := ringOps()[uint64(opcode)]; ok {
		return name
	}
	return fmt.Sprint("op_", opcode)
}
