// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Tells a wait for new work from one for something that the thread is owed, and reports the long
// turns of work between two of the first kind. User space can tell more, by a wait's stack.
#pragma once

#include "exchanges.h"

const volatile u64 stall_ns;

struct turn_record {
	struct record_head head; // its detail says that an event loop's wait has ended the turn
	u64 began, ended, blocked_ns, runnable_ns;
};

enum { FUTEX_OPERATION = 0x7f, FUTEX_LOCK_PI = 6, FUTEX_LOCK_PI2 = 13, LOCKED_WITH_WAITERS = 2 };
enum { FEW_DESCRIPTORS = 3, FEW_REPLIES = 2 };

static __always_inline bool waits_for_lock(const u64 args[6])
{
	u64 operation = args[1] & FUTEX_OPERATION;
	return operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2 || (!operation && (u32)args[2] == LOCKED_WITH_WAITERS);
}

// is_held judges the wait that the current call is in, or has been in.
static __always_inline bool is_held(struct task_state *state, const u64 args[6], bool owed)
{
	switch (shape_of(state)->wait) {
	case WAIT_LOOP:
		return owed;
	case WAIT_POLL:
		return owed || (state->has_spawned && args[1] <= FEW_DESCRIPTORS);
	case WAIT_SLEEP:
		return state->serving;
	case WAIT_FUTEX:
		return state->serving || waits_for_lock(args);
	case WAIT_READ:
		return owed || state->slept_deeply || state->has_spawned;
	}
	return true;
}

// reads_on reports whether the current call reads the socket of the last request, or polls it after a read.
static __always_inline bool reads_on(struct task_state *state, const u64 args[6])
{
	u8 kind = shape_of(state)->wait;
	if (kind == WAIT_POLL)
		return args[1] == 1 && state->previous_call >> 16 == state->asked_fd;
	return kind == WAIT_READ && args[0] == state->asked_fd;
}

// A thread's sum leaves out its waits for children, or every shell would lead a host's ranking.
static __always_inline bool counts_as_held(struct task_state *state, struct call_facts *facts)
{
	return facts->held && !(shape_of(state)->flags & SHAPE_REAPS);
}

// end_turn runs as an idle wait returns.
__noinline int end_turn(u64 now, u32 is_loop)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = any_state(task);
	if (!state)
		return 0;
	// A thread that answered many without having to wait has been busy, not stalled.
	bool stalled = state->turn_began && state->entered_at - state->turn_began >= stall_ns &&
		       (is_loop || state->replies - state->turn_replies_before <= FEW_REPLIES);
	struct turn_record *record = stalled && !state->calibrating && is_watched(&state->followed) ? bpf_ringbuf_reserve(&records, sizeof *record, 0) : NULL;
	if (record) {
		fill_head(&record->head, RECORD_TURN, task, &state->followed);
		record->head.detail = is_loop;
		record->began = state->turn_began;
		record->ended = state->entered_at;
		record->blocked_ns = state->blocked_before - state->turn_blocked_before;
		record->runnable_ns = state->runnable_before - state->turn_runnable_before;
		bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	}
	// The new work has been there since the thread was woken.
	state->turn_began = now - (state->runnable_ns - state->runnable_before);
	state->turn_blocked_before = state->blocked_ns;
	state->turn_runnable_before = state->runnable_before;
	state->turn_replies_before = state->replies;
	state->serving = state->has_spawned = false;
	return 0;
}

// judge_wait runs as a timed call returns.
static __always_inline void judge_wait(struct task_state *state, struct call_facts *facts, const u64 args[6], u64 now)
{
	u8 kind = shape_of(state)->wait;
	bool polls = kind == WAIT_LOOP || kind == WAIT_POLL;
	if (!facts->blocks && !polls)
		return;
	facts->owed = is_owed(state, reads_on(state, args));
	facts->held = is_held(state, args, facts->owed);
	facts->slept_deeply = state->slept_deeply;
	state->held_ns += counts_as_held(state, facts) ? facts->wait_ns : 0;
	// An event loop that is owed a reply is ready for other work all the same.
	bool is_loop = kind == WAIT_LOOP || (kind == WAIT_POLL && args[1] > FEW_DESCRIPTORS);
	if (is_loop || !facts->held)
		end_turn(now, is_loop);
}

EXPORT_TYPE(struct, turn_record);
