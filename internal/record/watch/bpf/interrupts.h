// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Counts interrupts. Each is counted as it ends, because only by then do some show what they are.
#pragma once
#include "count.h"
#include "looks.h"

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

static __always_inline int begin_interrupt(struct task_state *state, enum crossing_kind kind, u32 number)
{
	if (state)
		state->interrupt_kind = kind, state->interrupt_number = number;
	return 0;
}

__noinline int end_interrupt(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	if (!state)
		return 0;
	u64 kind = state->interrupt_kind;
	barrier_var(kind);
	u32 rules = kind < KIND_SYSCALL ? in_scope(task, state, kind_rules[kind]) : 0;
	count_here(CROSSING(kind, state->interrupt_number), rules, 1, in_call(state));
	state->interrupt_kind = KIND_NONE;
	return glimpse();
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
	return begin_interrupt(state, KIND_IRQ, irq);
}

SEC("tp_btf/irq_handler_exit")
int on_irq_exit(u64 *ctx) { return end_interrupt(); }

SEC("tp_btf/softirq_entry")
int on_softirq(u64 *ctx)
{
	struct task_state *state = interrupted();
	if (state)
		count(bpf_get_current_task_btf(), state, KIND_SOFTIRQ, ctx[0]);
	return 0;
}

#ifdef __TARGET_ARCH_x86

#define VECTOR(name, kind)                                                                  \
	SEC("tp_btf/" #name "_entry")                                                       \
	int on_##name##_entry(u64 *ctx) { return begin_interrupt(interrupted(), kind, 0); } \
	SEC("tp_btf/" #name "_exit")                                                        \
	int on_##name##_exit(u64 *ctx) { return end_interrupt(); }

VECTOR(local_timer, KIND_TIMER)
VECTOR(reschedule, KIND_RESCHEDULE)
VECTOR(call_function, KIND_CALL_FUNCTION)
VECTOR(call_function_single, KIND_CALL_FUNCTION)

enum { TLB_REMOTE_SHOOTDOWN = 1 };

SEC("tp_btf/tlb_flush")
int on_tlb_flush(u64 *ctx)
{
	struct task_state *state = (u32)ctx[0] == TLB_REMOTE_SHOOTDOWN ? interrupted() : NULL;
	if (state && state->interrupt_kind == KIND_CALL_FUNCTION)
		state->interrupt_kind = KIND_TLB_SHOOTDOWN;
	return 0;
}

#else

// Here IPIs are IRQs that are all named "IPI". Their own tracepoint says which each is.
SEC("tp_btf/ipi_entry")
int on_ipi_entry(u64 *ctx)
{
	struct task_state *state = interrupted();
	u32 irq = state && state->interrupt_kind == KIND_IRQ ? state->interrupt_number : -1;
	struct irq_name *name = bpf_map_lookup_elem(&irq_names, &irq);
	if (name && name->text[1] == 'P' && !name->text[3])
		name_irq(irq, (void *)ctx[0], BPF_ANY);
	return 0;
}

#endif

EXPORT_TYPE(struct, irq_name);
