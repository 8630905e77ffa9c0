// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Splits each thread's time into running, runnable and blocked, and notes what wakes it.
#pragma once

#include "scheduler.h"
#include "task_interrupts.h"
#include "turns.h"

// The run queue's lock orders the hooks that call this, whichever CPU they run on.
static __always_inline void change_activity(struct task_state *state, enum activity next, u64 now)
{
	s64 spent = now - state->activity_since;
	if (spent > 0 && state->activity == RUNNABLE) {
		state->runnable_ns += spent;
	} else if (spent > 0 && state->activity == BLOCKED) {
		state->blocked_ns += spent;
		if (state->followed.call_state == CALL_NONE && !state->is_stopped) {
			state->fault_wait_ns += spent;
			state->held_ns += spent;
		}
	}
	state->activity = next;
	state->activity_since = now;
}

static __always_inline void on_leave_cpu(struct task_struct *task, struct task_state *state, bool voluntary, u64 *now)
{
	*now = bpf_ktime_get_ns();
	begin_late(state, *now);
	state->blocks += voluntary;
	state->is_stopped = !(task->__state & TASK_SLEEPING);
	state->slept_deeply |= voluntary && task->__state & TASK_UNINTERRUPTIBLE;
	change_activity(state, voluntary ? BLOCKED : RUNNABLE, *now);
	add_to_timeline(CROSSING_SWITCH);
}

// A thread that was adopted just as it left its CPU passes for running until it shows otherwise.
static __always_inline void correct_adoption(struct task_state *state)
{
	if (state->activity == RUNNING)
		state->activity = BLOCKED;
}

static __always_inline void on_take_cpu(struct task_struct *task, struct task_state *state, u64 *now)
{
	correct_adoption(state);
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

// send_waker sends the current thread's stack, for the next call of the thread with a serial.
__noinline int send_waker(u32 woken)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	if (!state || !has_user_stack(task, state) || !is_watched(&state->followed))
		return false;
	u64 began = bpf_ktime_get_ns();
	struct record_head *record = send_own_stack(state, in_call(state)) ? bpf_ringbuf_reserve(&records, sizeof *record, 0) : NULL;
	if (!record)
		return false;
	fill_head(record, RECORD_WAKE, task, &state->followed);
	record->detail = woken;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	state->sampling_ns += bpf_ktime_get_ns() - began;
	return true;
}

// Unlike sched_wakeup, this runs in the waker.
SEC("tp_btf/sched_waking")
int on_waking(u64 *ctx)
{
	struct task_struct *woken = (void *)ctx[0], *waker = bpf_get_current_task_btf();
	struct task_state *state = state_of(woken);
	if (!state)
		return 0;
	u8 interrupt = THIS_CONTEXT->interrupt;
	state->wake.has_stack = false;
	if (interrupt || THIS_CONTEXT->in_softirq || !waker->pid) {
		state->wake.by = interrupt == INTERRUPT_TIMER ? WAKER_TIMER : WAKER_INTERRUPT;
		return 0;
	}
	state->wake.by = WAKER_THREAD;
	__builtin_memcpy(state->wake.name, waker->comm, sizeof state->wake.name);
	if (!waker->bpf_storage || state->activity != BLOCKED || !in_call(state) || shape_of(state)->wait == WAIT_LOOP || !is_watched(&state->followed))
		return 0;
	// The waker's stack is gone by the time that the call returns, so its sample is drawn now.
	u64 now = bpf_ktime_get_ns();
	if (!state->has_drawn) {
		state->drawn_weight = draw_weight(CROSSING_SYSCALL, mix(place_signature(user_regs(woken)), state->followed.nr), 1, now);
		state->has_drawn = true;
	}
	if (state->drawn_weight || now - state->entered_at >= SLOW_NS || is_new_name(state))
		state->wake.has_stack = send_waker(state->followed.serial);
	return 0;
}
