// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Counts each crossing exactly once: under its stack's fingerprint, in a record of its own when
// that table is full, or as untraced.
#pragma once
#include "state.h"
#include "follow.h"
#include "fingerprint.h"

enum { PF_IO_WORKER = 0x10 };

// Where no rule needs them for its verdict, stacks only explain, and end after this many.
#define EXPLAINED 100000

const volatile u32 kind_rules[KIND_SYSCALL]; // the rules that count each kind
const volatile u32 call_rules[CALL_SLOTS];
const volatile u32 function_rules; // those that name a function
const volatile u32 warming_rules;  // those that have a warm-up
u64 lost_crossings;
// The rules whose function has hit a breakpoint: at all, and on a thread within their scope.
u32 entered, entered_in_scope;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1 << 17);
	__type(key, u64);
	__type(value, u64);
} repeats SEC(".maps");

struct tally_key {
	u64 crossing;
	u32 rules;
	u32 stackless; // the thread had no user stack, so it was beneath no function
};

struct tally {
	u64 traced, untraced;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1 << 14);
	__type(key, struct tally_key);
	__type(value, struct tally);
} tallies SEC(".maps");

static __always_inline struct tally *tally_of(u64 crossing, u32 rules, bool stackless)
{
	struct tally_key key = {crossing, rules, stackless};
	struct tally *tally = bpf_map_lookup_elem(&tallies, &key), zero = {};
	if (!tally) {
		bpf_map_update_elem(&tallies, &key, &zero, BPF_NOEXIST);
		if (!(tally = bpf_map_lookup_elem(&tallies, &key)))
			__sync_fetch_and_add(&lost_crossings, 1);
	}
	return tally;
}

__noinline int count_untraced(u64 crossing, u32 rules, u64 count, u32 stackless)
{
	struct tally *tally = rules && count ? tally_of(crossing, rules, stackless) : NULL;
	if (tally)
		__sync_fetch_and_add(&tally->untraced, count);
	return 0;
}

// in_scope returns those of the rules whose scope the task is in, as far as its name and the time go.
static __always_inline u32 in_scope(struct task_struct *task, struct task_state *state, u32 rules)
{
	if (!rules || frozen)
		return 0;
	struct name name;
	__builtin_memcpy(&name, task->comm, sizeof name);
	if (name.words[0] != state->name.words[0] || name.words[1] != state->name.words[1]) {
		state->named = rules_for_name(&name);
		state->name = name;
	}
	rules &= state->named;
	return rules & warming_rules ? rules & warm_rules() : rules;
}

static __always_inline bool in_call(struct task_state *state)
{
	return state->followed.call_state == CALL_ENTERED || state->followed.call_state == CALL_INHERITED;
}

// Halfway through exec, the registers belong to one image and the memory to another.
static __always_inline bool lacks_stack(struct task_struct *task, struct task_state *state, u64 crossing)
{
	return !task->mm || task->flags & (PF_EXITING | PF_IO_WORKER) || state->followed.before_exec ||
	       (crossing >> 32 < KIND_SYSCALL && in_call(state) && state->followed.role == ROLE_EXEC);
}

// A stack may take several records, such as Python's frames and then its bytes. An interrupt's
// stack that comes between them uses the first ones up, so then it is sent again.
static __always_inline bool send_unbroken_stack(struct task_state *state, u32 in_syscall)
{
	const int attempts = 4;
	volatile u32 *stacks_begun = &state->stacks_begun;
#pragma clang loop unroll(disable)
	for (int i = 0; i < attempts; i++) {
		u32 begun = ++*stacks_begun;
		if (!send_stack(&state->followed, in_syscall, true))
			return false;
		if (*stacks_begun == begun)
			break;
	}
	return true;
}

// send_crossing reports whether there was room for the stack and its record.
__noinline int send_crossing(u64 crossing, u32 rules, u64 hash, u64 count, u32 in_syscall)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	struct crossing_record *record;
	if (!state)
		return false;
	// An interrupt's stack can come between the two, but it is this same one.
	if (!send_unbroken_stack(state, in_syscall) || !(record = bpf_ringbuf_reserve(&records, sizeof *record, 0)))
		return false;
	fill_head(&record->head, RECORD_CROSSING, task, &state->followed);
	record->crossing = crossing;
	record->fingerprint = hash;
	record->rules = rules;
	record->count = count;
	record->entered = entered;
	record->tabled = hash && !bpf_map_update_elem(&repeats, &hash, &count, BPF_NOEXIST);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

// count_here counts crossings of the current thread, for rules that in_scope returned.
__noinline int count_here(u64 crossing, u32 rules, u64 count, u32 in_syscall)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	if (!state || !rules)
		return 0;
	if (lacks_stack(task, state, crossing))
		return count_untraced(crossing, rules, count, true);
	if (!(rules & function_rules)) {
		struct tally *tally = tally_of(crossing, rules, false);
		if (!tally || tally->traced++ >= EXPLAINED)
			return tally ? count_untraced(crossing, rules, count, false) : 0;
	}
	u64 hash = mix(mix(mix(mix(mix(crossing, (u64)entered << 32 | rules), state->followed.serial), state->execs), state->name.words[0]), state->name.words[1]);
	fingerprint(&hash);
	struct process_facts *facts = facts_of(task);
	if (facts && facts->python.minor) {
		hash = mix(hash, hash_python_frames(&state->followed));
	} else if (facts && facts->managed) {
		// An interpreter's frames differ in their data alone, so each such stack is sent.
		if (!send_crossing(crossing, rules, 0, count, in_syscall))
			count_untraced(crossing, rules, count, false);
		return 0;
	}
	if (crossing >> 32 == KIND_MIGRATION)
		state->parked_fingerprint = hash;
	u64 *repeated = bpf_map_lookup_elem(&repeats, &hash);
	if (repeated)
		__sync_fetch_and_add(repeated, count);
	else if (!send_crossing(crossing, rules, hash, count, in_syscall))
		count_untraced(crossing, rules, count, false);
	return 0;
}

static __always_inline void count(struct task_struct *task, struct task_state *state, enum crossing_kind kind, u32 number)
{
	u32 rules = kind < KIND_SYSCALL ? in_scope(task, state, kind_rules[kind]) : 0;
	if (rules)
		count_here(CROSSING(kind, number), rules, 1, in_call(state));
}

EXPORT_TYPE(struct, tally_key);
EXPORT_TYPE(struct, tally);
