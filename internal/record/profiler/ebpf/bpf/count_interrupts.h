// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Counts and times the interrupts that land on the target's threads.
#pragma once
#include "sampler.h"
#include "task_interrupts.h"

static __always_inline void on_interrupted(struct task_state *state, enum interrupt_kind kind, u32 number)
{
	u64 now = bpf_ktime_get_ns();
	if (kind == INTERRUPT_SOFTIRQ) {
		state->interrupt_before_softirq = state->interrupt_ns;
		state->softirq_since = now;
	} else {
		state->interrupt_since = now;
	}
}

static __always_inline void on_resumed(struct task_state *state, enum interrupt_kind kind, u32 number)
{
	s64 ns = bpf_ktime_get_ns();
	// Hard interrupts that came within a softirq have counted their own time.
	if (kind == INTERRUPT_SOFTIRQ)
		ns -= state->softirq_since + (state->interrupt_ns - state->interrupt_before_softirq);
	else
		ns -= state->interrupt_since;
	if (ns < 0)
		ns = 0;
	state->interrupt_ns += ns;
	count_event(state, EVENT(EVENT_INTERRUPT + kind, number), 0, ns);
	add_to_timeline(CROSSING_INTERRUPT);
}
