// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Finds the row, and the bucket within it, that a call is counted in.
#pragma once
#include "state.h"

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

static __always_inline u16 *hot_index(struct task_state *state)
{
	return &state->hot_rows[state->followed.slot % HOT_ROWS_PER_TASK];
}

// make_hot gives the current task's call a hot row, if there is one left.
__noinline int make_hot(struct call_key *key, u16 *index)
{
	if (!key || !index || last_hot_row >= HOT_ROWS)
		return 0;
	u32 given = __sync_fetch_and_add(&last_hot_row, 1) + 1;
	struct hot_row *hot = bpf_map_lookup_elem(&hot_rows, &given);
	if (hot) {
		hot->key = *key;
		*index = given;
	}
	return 0;
}

const struct call_row empty_row = {};

static __always_inline struct call_row *row_of(struct task_state *state)
{
	struct followed *followed = &state->followed;
	u32 index = *hot_index(state);
	struct hot_row *hot = bpf_map_lookup_elem(&hot_rows, &index);
	if (index && hot && hot->key.nr == followed->nr && hot->key.abi == followed->abi)
		return &hot->row;

	struct call_key key = {followed->serial, followed->nr, followed->abi};
	struct call_row *row = bpf_map_lookup_elem(&calls, &key);
	if (!row) {
		bpf_map_update_elem(&calls, &key, &empty_row, BPF_NOEXIST);
		return bpf_map_lookup_elem(&calls, &key);
	}
	if (!index && row->count == HOT_AFTER)
		make_hot(&key, hot_index(state));
	return row;
}
