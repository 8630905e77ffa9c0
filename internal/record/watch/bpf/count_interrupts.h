// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Counts interrupts. A hard one is counted as it ends, because only by then do some show what they are.
#pragma once
#include "count.h"
#include "looks.h"
#include "task_interrupts.h"

static __always_inline void on_interrupted(struct task_state *state, enum interrupt_kind kind, u32 number)
{
	if (kind == INTERRUPT_SOFTIRQ)
		count(bpf_get_current_task_btf(), state, KIND_SOFTIRQ, number);
}

// Set while ringtoll changes a breakpoint, for which the kernel interrupts the thread's CPU.
u32 poking;

__noinline int count_hard_interrupt(u64 kind, u32 number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	if (!state)
		return 0;
	barrier_var(kind);
	u32 rules = kind < KIND_SYSCALL ? in_scope(task, state, kind_rules[kind]) : 0;
	if (!poking || kind != KIND_CALL_FUNCTION)
		count_here(CROSSING(kind, number), rules, 1, in_call(state));
	return glimpse();
}

static __always_inline void on_resumed(struct task_state *state, enum interrupt_kind kind, u32 number)
{
	// The two enums list interrupts in the same order.
	if (kind != INTERRUPT_SOFTIRQ)
		count_hard_interrupt(KIND_IRQ + (kind - INTERRUPT_IRQ), number);
}
