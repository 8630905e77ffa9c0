// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Counts and times the interrupts that land on the target's threads.
#pragma once

#include "sampler.h"
#include "task_interrupts.h"

static __always_inline void on_interrupted(struct task_state *state, enum interrupt_kind kind, u32 number)
{
	if (kind != INTERRUPT_SOFTIRQ) {
		state->interrupt_since = bpf_ktime_get_ns();
		state->in_own_interrupt = false;
		return;
	}
	// Each write to a loopback socket raises one, which is not worth timing when the write is not.
	state->softirq_is_timed = !state->untimed || !state->softirq_ns[number % SOFTIRQS];
	if (state->softirq_is_timed) {
		state->interrupt_before_softirq = state->interrupt_ns + state->sampling_ns;
		state->softirq_since = bpf_ktime_get_ns();
	}
}

static __always_inline void count_softirq(struct task_state *state, u64 vector)
{
	if (state->softirq_is_timed) {
		// Hard interrupts and samples that came within it have counted their own time.
		s64 ns = bpf_ktime_get_ns() - state->softirq_since - (state->interrupt_ns + state->sampling_ns - state->interrupt_before_softirq);
		state->softirq_ns[vector] = ns > 0 ? ns : 0;
	}
	state->interrupt_ns += state->softirq_ns[vector];
	state->interrupts.soft[vector].count++;
	state->interrupts.soft[vector].ns += state->softirq_ns[vector];
}

static __always_inline void on_resumed(struct task_state *state, enum interrupt_kind kind, u32 number)
{
	if (kind == INTERRUPT_SOFTIRQ) {
		count_softirq(state, number % SOFTIRQS);
		add_to_timeline(CROSSING_INTERRUPT);
		return;
	}
	u64 ns = bpf_ktime_get_ns() - state->interrupt_since;
	if (state->in_own_interrupt) {
		state->sampling_ns += ns;
		return;
	}
	state->interrupt_ns += ns;
	if (kind == INTERRUPT_IRQ) {
		count_event(state, EVENT(EVENT_IRQ, number), 0, ns);
	} else {
		state->interrupts.hard[kind % HARD_INTERRUPT_KINDS].count++;
		state->interrupts.hard[kind % HARD_INTERRUPT_KINDS].ns += ns;
	}
	add_to_timeline(CROSSING_INTERRUPT);
}
