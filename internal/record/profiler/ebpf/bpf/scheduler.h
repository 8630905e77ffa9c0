// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Splits each thread's time into running, runnable and blocked.
#pragma once
#include "follow.h"
#include "sampler.h"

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

SEC("tp_btf/sched_switch")
int on_switch(u64 *ctx)
{
	struct task_struct *previous = (void *)ctx[1], *next = (void *)ctx[2];
	u64 now = 0;
	// Each state is used right after its own test: Linux 6.12's verifier loses track of one that waits.
	struct task_state *leaving = state_of(previous);
	if (leaving) {
		now = bpf_ktime_get_ns();
		// The kernel has just counted this switch as one kind or the other.
		bool voluntary = previous->nvcsw != leaving->voluntary_seen;
		leaving->voluntary_seen = previous->nvcsw;
		leaving->blocks += voluntary;
		leaving->is_stopped = !(previous->__state & TASK_SLEEPING);
		change_activity(leaving, voluntary ? BLOCKED : RUNNABLE, now);
		add_to_timeline(CROSSING_SWITCH);
	}
	struct task_state *arriving = state_of(next);
	if (arriving)
		change_activity(arriving, RUNNING, now ? now : bpf_ktime_get_ns());
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(u64 *ctx)
{
	struct task_state *state = state_of((void *)ctx[0]);
	if (state && state->activity == BLOCKED)
		change_activity(state, RUNNABLE, bpf_ktime_get_ns());
	return 0;
}
