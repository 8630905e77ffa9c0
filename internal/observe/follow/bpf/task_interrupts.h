// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Keeps track of the interrupts that land on followed tasks, and of the names of IRQs. A program
// that includes this defines the two functions declared below.
#pragma once
#include "follow.h"
#include "interrupts.h"

// At its beginning an interrupt may not yet show what it is, so the kind at its end can differ.
static __always_inline void on_interrupted(struct task_state *state, enum interrupt_kind kind, u32 number);
static __always_inline void on_resumed(struct task_state *state, enum interrupt_kind kind, u32 number);

struct irq_name {
	u8 text[32];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, u32);
	__type(value, struct irq_name);
} irq_names SEC(".maps");

static __always_inline void name_irq(u32 irq, const char *text, u64 flags)
{
	struct irq_name name = {};
	bpf_probe_read_kernel_str(name.text, sizeof name.text, text);
	bpf_map_update_elem(&irq_names, &irq, &name, flags);
}

#ifdef NOTES_CONTEXTS
// What each CPU is doing apart from its task, whoever's that is. Each has a cache line of its own.
#define MAX_CPUS 1024
struct {
	u8 interrupt, in_softirq, padding[62];
} cpu_contexts[MAX_CPUS];

#define THIS_CONTEXT (&cpu_contexts[bpf_get_smp_processor_id() % MAX_CPUS])
#endif

static __always_inline void note_context(enum interrupt_kind kind, bool begins)
{
#ifdef NOTES_CONTEXTS
	if (kind == INTERRUPT_SOFTIRQ)
		THIS_CONTEXT->in_softirq = begins;
	else
		THIS_CONTEXT->interrupt = begins ? kind : INTERRUPT_NONE;
#endif
}

static __always_inline int on_interrupt_begin(enum interrupt_kind kind, u32 number, const char *name)
{
	note_context(kind, true);
	struct task_state *state = state_of(bpf_get_current_task_btf());
	if (!state)
		return 0;
	if (kind == INTERRUPT_IRQ && !bpf_map_lookup_elem(&irq_names, &number))
		name_irq(number, name, BPF_NOEXIST);
	if (kind == INTERRUPT_SOFTIRQ) {
		state->followed.in_softirq = true;
	} else {
		state->followed.interrupt_kind = kind;
		state->followed.interrupt_number = number;
	}
	on_interrupted(state, kind, number);
	return 0;
}

static __always_inline int on_interrupt_end(enum interrupt_kind kind, u32 number)
{
	note_context(kind, false);
	struct task_state *state = state_of(bpf_get_current_task_btf());
	if (!state)
		return 0;
	struct followed *followed = &state->followed;
	if (kind == INTERRUPT_SOFTIRQ) {
		if (followed->in_softirq)
			on_resumed(state, kind, number);
		followed->in_softirq = false;
	} else if (followed->interrupt_kind) {
		on_resumed(state, followed->interrupt_kind, followed->interrupt_number);
		followed->interrupt_kind = INTERRUPT_NONE;
	}
	return 0;
}

static __always_inline int on_interrupt_known(enum interrupt_kind kind, const char *name)
{
	struct task_state *state = state_of(bpf_get_current_task_btf());
	if (!state)
		return 0;
	struct followed *followed = &state->followed;
	if (kind == INTERRUPT_TLB_SHOOTDOWN && followed->interrupt_kind == INTERRUPT_CALL_FUNCTION)
		followed->interrupt_kind = kind;
	if (kind == INTERRUPT_IRQ && followed->interrupt_kind == INTERRUPT_IRQ) {
		u32 irq = followed->interrupt_number;
		struct irq_name *known = bpf_map_lookup_elem(&irq_names, &irq);
		bool named_ipi = known && known->text[1] == 'P' && !known->text[3];
		if (named_ipi)
			name_irq(irq, name, BPF_ANY);
	}
	return 0;
}
