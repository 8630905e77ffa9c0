// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What is learned by looking at a thread whenever it is in the kernel anyway.
#pragma once
#include "count.h"

// A thread's first glimpses come close together, so that a short run has some.
#define EARLY_GLIMPSES 200
#define EARLY_GAP_NS 500000
#define LATE_GAP_NS 50000000

// glimpse takes a stack now and then, to see whether the rules' functions run at all.
__noinline int glimpse(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = function_rules ? state_of(task) : NULL;
	u32 rules = state ? in_scope(task, state, function_rules) : 0;
	u64 now = rules ? bpf_ktime_get_ns() : 0;
	if (!state || !rules || now < state->next_glimpse || ring_eighths_used())
		return 0;
	state->next_glimpse = now + (state->glimpses++ < EARLY_GLIMPSES ? EARLY_GAP_NS : LATE_GAP_NS);
	return count_here(CROSSING(KIND_GLIMPSE, 0), rules, 1, in_call(state));
}

// Where the faults that the kernel has accounted since the last look were taken.
enum taken { TAKEN_HERE, TAKEN_IN_THIS_CALL, TAKEN_ELSEWHERE, TAKEN_WITHOUT_STACK };

static __always_inline void settle(struct task_struct *task, struct task_state *state, enum crossing_kind kind, u64 *seen,
				   u64 accounted, u32 taken)
{
	u64 news = accounted - *seen;
	*seen = accounted;
	u32 rules = news ? in_scope(task, state, kind_rules[kind]) : 0;
	if (!rules)
		return;
	if (taken >= TAKEN_ELSEWHERE)
		count_untraced(CROSSING(kind, 0), rules, news, taken == TAKEN_WITHOUT_STACK);
	else
		count_here(CROSSING(kind, 0), rules, news, taken == TAKEN_IN_THIS_CALL);
}

// settle_faults counts by the kernel's own accounting. That also has the faults which raise no
// event, such as those of mlock, and any whose event the kernel skipped.
__noinline int settle_faults(u32 taken)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = any_state(task);
	if (state) {
		settle(task, state, KIND_MINOR_FAULT, &state->minor_faults, task->min_flt, taken);
		settle(task, state, KIND_MAJOR_FAULT, &state->major_faults, task->maj_flt, taken);
	}
	return 0;
}
