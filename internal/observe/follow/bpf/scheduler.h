// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The hook on the scheduler's switches. A program that includes this defines the two functions
// declared below. Both run in the task that is leaving, under the run queue's lock.
#pragma once
#include "follow.h"

// Both get the same *now, which is 0 until one of them has had to read the clock.
static __always_inline void on_leave_cpu(struct task_struct *task, struct task_state *state, bool voluntary, u64 *now);
static __always_inline void on_take_cpu(struct task_struct *task, struct task_state *state, u64 *now);

SEC("tp_btf/sched_switch")
int on_switch(u64 *ctx)
{
	struct task_struct *previous = (void *)ctx[1], *next = (void *)ctx[2];
	u64 now = 0;
	// Each state is used right after its own test: Linux 6.12's verifier loses track of one that waits.
	struct task_state *leaving = state_of(previous);
	if (leaving) {
		// The kernel has just counted this switch as one kind or the other.
		bool voluntary = previous->nvcsw != leaving->followed.voluntary_switches;
		leaving->followed.voluntary_switches = previous->nvcsw;
		on_leave_cpu(previous, leaving, voluntary, &now);
	}
	struct task_state *arriving = state_of(next);
	if (arriving)
		on_take_cpu(next, arriving, &now);
	return 0;
}
