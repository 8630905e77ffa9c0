// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Counts and times the interrupts that land on the target's threads.
#pragma once
#include "follow.h"
#include "sampler.h"

struct irq_name {
	u8 text[32];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, u32);
	__type(value, struct irq_name);
} irq_names SEC(".maps");

static __always_inline struct task_state *interrupted(void) { return state_of(bpf_get_current_task_btf()); }

// Hard interrupts do not nest, so one record of the one under way is enough.
static __always_inline int begin_interrupt(struct task_state *state, u32 event)
{
	if (state) {
		state->interrupt = event;
		state->interrupt_since = bpf_ktime_get_ns();
	}
	return 0;
}

static __always_inline void count_interrupt(struct task_state *state, u32 event, u64 ns)
{
	state->interrupt_ns += ns;
	count_event(state, event, 0, ns);
	add_to_timeline(CROSSING_INTERRUPT);
}

static __always_inline int end_interrupt(void)
{
	struct task_state *state = interrupted();
	if (state && state->interrupt) {
		count_interrupt(state, state->interrupt, bpf_ktime_get_ns() - state->interrupt_since);
		state->interrupt = 0;
	}
	return 0;
}

static __always_inline void name_irq(u32 irq, const char *text, u64 flags)
{
	struct irq_name name = {};
	bpf_probe_read_kernel_str(name.text, sizeof name.text, text);
	bpf_map_update_elem(&irq_names, &irq, &name, flags);
}

SEC("tp_btf/irq_handler_entry")
int on_irq_entry(u64 *ctx)
{
	struct task_state *state = interrupted();
	u32 irq = ctx[0];
	if (state && !bpf_map_lookup_elem(&irq_names, &irq))
		name_irq(irq, ((struct irqaction *)ctx[1])->name, BPF_NOEXIST);
	return begin_interrupt(state, EVENT(EVENT_IRQ, irq));
}

SEC("tp_btf/irq_handler_exit")
int on_irq_exit(u64 *ctx) { return end_interrupt(); }

SEC("tp_btf/softirq_entry")
int on_softirq_entry(u64 *ctx)
{
	struct task_state *state = interrupted();
	if (state) {
		state->interrupt_before_softirq = state->interrupt_ns;
		state->softirq_since = bpf_ktime_get_ns();
	}
	return 0;
}

SEC("tp_btf/softirq_exit")
int on_softirq_exit(u64 *ctx)
{
	struct task_state *state = interrupted();
	if (!state || !state->softirq_since)
		return 0;
	// Hard interrupts that came meanwhile have counted their own time.
	s64 ns = bpf_ktime_get_ns() - state->softirq_since - (state->interrupt_ns - state->interrupt_before_softirq);
	count_interrupt(state, EVENT(EVENT_SOFTIRQ, ctx[0]), ns > 0 ? ns : 0);
	state->softirq_since = 0;
	return 0;
}

#ifdef __TARGET_ARCH_x86

#define VECTOR(name, kind)                                                                         \
	SEC("tp_btf/" #name "_entry")                                                              \
	int on_##name##_entry(u64 *ctx) { return begin_interrupt(interrupted(), EVENT(kind, 0)); } \
	SEC("tp_btf/" #name "_exit")                                                               \
	int on_##name##_exit(u64 *ctx) { return end_interrupt(); }

VECTOR(local_timer, EVENT_TIMER)
VECTOR(reschedule, EVENT_RESCHEDULE)
VECTOR(call_function, EVENT_CALL_FUNCTION)
VECTOR(call_function_single, EVENT_CALL_FUNCTION)

enum { TLB_REMOTE_SHOOTDOWN = 1 };

// A shootdown arrives as a call-function IPI, and shows what it is only by flushing.
SEC("tp_btf/tlb_flush")
int on_tlb_flush(u64 *ctx)
{
	struct task_state *state = (u32)ctx[0] == TLB_REMOTE_SHOOTDOWN ? interrupted() : NULL;
	if (state && state->interrupt == EVENT(EVENT_CALL_FUNCTION, 0))
		state->interrupt = EVENT(EVENT_TLB_SHOOTDOWN, 0);
	return 0;
}

#else

// Here IPIs are ordinary IRQs, all named "IPI". Their own tracepoint says which each is.
SEC("tp_btf/ipi_entry")
int on_ipi_entry(u64 *ctx)
{
	struct task_state *state = interrupted();
	if (!state || state->interrupt >> 24 != EVENT_IRQ)
		return 0;
	u32 irq = state->interrupt & 0xffffff;
	struct irq_name *name = bpf_map_lookup_elem(&irq_names, &irq);
	if (name && name->text[1] == 'P' && !name->text[3])
		name_irq(irq, (void *)ctx[0], BPF_ANY);
	return 0;
}

#endif
