// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Splits each thread's time into running, runnable and blocked.
#pragma once
#include "sampler.h"
#include "scheduler.h"

// The run queue's lock orders the hooks below, whichever CPU they run on.
static __always_inline void change_activity(struct task_state *state, enum activity next, u64 now)
{
	s64 spent = now - state->activity_since;
	if (spent > 0 && state->activity == RUNNABLE) {
		state->runnable_ns += spent;
	} else if (spent > 0 && state->activity == BLOCKED) {
		state->blocked_ns += spent;
		if (state->followed.call_state == CALL_NONE && !state->is_stopped)
			state->fault_wait_ns += spent;
	}
	state->activity = next;
	state->activity_since = now;
}

static __always_inline void on_leave_cpu(struct task_struct *task, struct task_state *state, bool voluntary, u64 *now)
{
	*now = bpf_ktime_get_ns();
	state->blocks += voluntary;
	state->is_stopped = !(task->__state & TASK_SLEEPING);
	change_activity(state, voluntary ? BLOCKED : RUNNABLE, *now);
	add_to_timeline(CROSSING_SWITCH);
}

static __always_inline void on_take_cpu(struct task_struct *task, struct task_state *state, u64 *now)
{
	change_activity(state, RUNNING, *now ?: bpf_ktime_get_ns());
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(u64 *ctx)
{
	struct task_state *state = state_of((void *)ctx[0]);
	if (state && state->activity == BLOCKED)
		change_activity(state, RUNNABLE, bpf_ktime_get_ns());
	return 0;
}
