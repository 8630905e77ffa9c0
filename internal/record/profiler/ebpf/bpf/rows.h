// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Counts a timed call in its row, and decides how many quick ones may follow it untimed.
#pragma once

#include "sampler.h"
#include "shapes.h"

#define LOG2_BITS 10
const volatile u8 log2_of[1 << LOG2_BITS];

static __always_inline u64 latency_bucket(u64 ns)
{
	u64 bucket = 0;
#pragma clang loop unroll(full)
	for (u64 shift = 2 * LOG2_BITS; shift >= LOG2_BITS; shift /= 2) {
		// Without branches: their many paths would slow the verifier, and predict badly.
		s64 above = -(ns >> shift);
		barrier_var(above);
		u64 step = shift & above >> 63;
		bucket += step;
		ns >>= step;
	}
	bucket += ns < sizeof log2_of ? log2_of[ns] : LATENCY_BUCKETS;
	barrier_var(bucket);
	return bucket < LATENCY_BUCKETS ? bucket : LATENCY_BUCKETS - 1;
}

const struct call_row empty_row = {};

static __always_inline struct call_row *row_of(struct task_state *state)
{
	struct followed *followed = &state->followed;
	struct call_key key = {followed->serial, followed->nr, followed->abi};
	struct call_row *row = bpf_map_lookup_elem(&calls, &key);
	if (row || bpf_map_update_elem(&calls, &key, &empty_row, BPF_NOEXIST) || !(row = bpf_map_lookup_elem(&calls, &key)))
		return row;
	row->earlier = state->last_call_row;
	state->last_call_row = key;
	return row;
}

// Set while the CPU sampler runs, which is what notices an untimed call that takes long.
u32 may_skip_timing;

// A thread skips the timing of a name once it has made so many, if they usually take less than that.
#define QUICK_AFTER 256
#define QUICK_NS 20000
// It times one in every so long at least, and on average one in half of so many.
#define TIMED_EVERY_NS 1000000
#define LONGEST_GAP 128

// draw_gap returns how many untimed calls the ordinary one that has just ended will stand for. The
// choice rests on earlier calls alone, so that their times are estimated without bias.
static __always_inline u32 draw_gap(struct task_state *state, struct call_row *row, struct call_facts *facts, u64 now)
{
	struct followed *followed = &state->followed;
	struct quick_calls *quick = quick_of(state);
	const volatile struct shape *shape = shape_of(state);
	u64 usual_ns = row->usual_cpu_ns;
	row->usual_cpu_ns = usual_ns - usual_ns / 16 + facts->cpu_ns / 16;
	if (row->count < QUICK_AFTER || usual_ns > QUICK_NS || !may_skip_timing || is_new_name(state) || followed->role ||
	    followed->abi != ABI_NATIVE || followed->slot == CALL_SLOTS - 1 || shape->wait == WAIT_LOOP || shape->wait == WAIT_POLL)
		return 0;
	if (!quick->slot) {
		quick->slot = followed->slot + 1;
		quick->nr = followed->nr;
		quick->flags = shape->flags;
	}
	if (quick->slot != followed->slot + 1 || quick->left)
		return 0;
	if (is_error(facts->result) && !quick->errno)
		quick->errno = -facts->result;
	if (is_error(facts->result) && quick->errno != -facts->result)
		return 0;
	u64 apart_ns = (now - quick->timed_at) / (quick->gap + 1) ?: 1;
	u32 longest = smaller(TIMED_EVERY_NS / apart_ns, LONGEST_GAP);
	quick->timed_at = now;
	quick->cpu_ns = facts->cpu_ns;
	return quick->left = quick->gap = longest > 1 ? bpf_get_prandom_u32() % longest : 0;
}

// count_call adds a call to its row, and returns how many it stands for. An ordinary call is one
// that could have gone untimed.
__noinline int count_call(struct call_facts *facts, u64 duration, u64 now, u32 ordinary)
{
	struct task_state *state = any_state(bpf_get_current_task_btf());
	if (!facts || !state)
		return 1;
	struct followed *followed = &state->followed;
	bool failed = is_error(facts->result) && !is_restart(facts->result);
	struct call_row *row = row_of(state);
	if (!row) {
		state->other_calls++;
		state->other_errors += failed;
		return 1;
	}
	u64 gap = ordinary ? draw_gap(state, row, facts, now) : 0;
	barrier_var(gap);
	u64 timed = facts->timed + gap;
	row->count++;
	row->timed += timed;
	row->stood_for += gap;
	row->unfinished += facts->unfinished;
	row->cpu_ns += facts->cpu_ns * timed;
	row->wait_ns += facts->wait_ns;
	row->latency[latency_bucket(duration)] += timed;
	if (duration > row->max_ns)
		row->max_ns = duration;
	if (failed) {
		row->errors++;
		count_event(state, EVENT(EVENT_ERRNO, followed->abi << 12 | -facts->result), followed->nr, 0);
	} else if (is_error(facts->result)) {
		row->restarts++;
	} else if (shape_of(state)->flags & (SHAPE_READS | SHAPE_WRITES)) {
		row->bytes += facts->result;
	}
	return 1 + gap;
}
