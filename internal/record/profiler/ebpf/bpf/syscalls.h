// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Counts and times every syscall, and samples some.
#pragma once
#include "follow.h"
#include "rows.h"
#include "sampler.h"
#include "signals.h"

enum shape_flag { SHAPE_READS = 1, SHAPE_WRITES = 2, SHAPE_OVERWRITES_POINTED = 4 };

// The arguments that hold a descriptor, a path and a small structure, counted from 1.
struct shape {
	u8 fd, path, pointed, flags;
};
const volatile struct shape shapes[CALL_SLOTS];

// A call that takes this long is always sampled: such calls are few, and hold most of the time.
#define SLOW_CALL_NS 1000000
// Looking at the stack costs more than all the rest, so it ends once a thread has made this many
// calls of one name. From then on a new caller is found by its pc and sp, or by sampling.
#define CALLS_WATCHED_FOR_CALLERS (1 << 20)
#define ARGUMENT_PATH_BYTES 256

enum { EINTR = 4 };

// What is known of a call beside its arguments.
struct call_facts {
	s64 result;
	u64 cpu_ns, wait_ns, blocks;
	u32 weight;
	u8 timed, unfinished, forwarded, repeated;
};

struct call_record {
	struct record_head head;
	struct call_facts facts;
	u64 time, args[6];
	u64 signals; // those that may have cut the call short
	s32 nr;
	u8 abi, has_stack, has_descriptor, filtered;
	u8 pointed[POINTED_BYTES];
	s64 path_size; // negative if it could not be read
	u8 path[ARGUMENT_PATH_BYTES];
};

static __always_inline const volatile struct shape *shape_of(struct task_state *state)
{
	return &shapes[slot_of(&state->followed)];
}

static __always_inline u64 argument(const u64 args[6], u64 position)
{
	u64 index = position - 1;
	barrier_var(index);
	return index < 6 ? args[index] : 0;
}

static __always_inline bool ran_seccomp_filter(struct task_struct *task, struct followed *followed)
{
	if (!bpf_core_field_exists(task->seccomp.filter))
		return false;
	struct seccomp_filter *filter = BPF_CORE_READ(task, seccomp.filter);
	u64 cached = 0, nr = (u32)followed->nr;
	if (filter && bpf_core_field_exists(filter->cache.allow_native) && followed->abi == ABI_NATIVE &&
	    nr / 8 < bpf_core_field_size(filter->cache.allow_native))
		bpf_probe_read_kernel(&cached, sizeof cached,
				      (void *)filter + bpf_core_field_offset(struct seccomp_filter, cache.allow_native) + nr / 64 * 8);
	return filter && !(cached >> nr % 64 & 1);
}

__noinline int send_call(struct call_facts *facts)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	if (!facts || !state)
		return 0;
	struct followed *followed = &state->followed;
	const volatile struct shape *shape = shape_of(state);
	u8 role = followed->role;
	bool new_image = role == ROLE_EXEC && !facts->result;

	// These go first, so that user space has them when it reads the call.
	u64 *args = state->args;
	if (role != ROLE_EXEC)
		call_args(user_regs(task), followed->abi, args);
	bool has_stack = role == ROLE_EXEC ? state->exec_has_stack : send_stack(followed, true, false);
	bool has_descriptor = shape->fd && !new_image && send_descriptor(followed, argument(args, shape->fd));

	struct call_record *record;
	if (!ring_has_room() || !(record = bpf_ringbuf_reserve(&records, sizeof *record, 0))) {
		__sync_fetch_and_add(&lost_samples, 1);
		return 0;
	}
	fill_head(&record->head, RECORD_CALL, task, followed);
	record->facts = *facts;
	record->time = state->entered_at;
	__builtin_memcpy(record->args, args, sizeof record->args);
	record->signals = deliverable_signals(task);
	record->nr = followed->nr;
	record->abi = followed->abi;
	record->has_stack = has_stack;
	record->has_descriptor = has_descriptor;
	record->filtered = ran_seccomp_filter(task, followed);
	if (shape->flags & SHAPE_OVERWRITES_POINTED)
		__builtin_memcpy(record->pointed, state->pointed, POINTED_BYTES);
	else if (shape->pointed)
		bpf_probe_read_user(record->pointed, POINTED_BYTES, (void *)argument(args, shape->pointed));
	// By now the kernel has touched the path's page, if the call looked at it at all.
	void *path = (void *)argument(args, shape->path);
	record->path_size = path && !new_image ? bpf_probe_read_user_str(record->path, sizeof record->path, path) : 0;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}

// time_call splits the time since the call began into waiting and work, and returns all of it.
static __always_inline u64 time_call(struct task_state *state, struct call_facts *facts, u64 now)
{
	u64 duration = now - state->entered_at;
	facts->wait_ns = state->blocked_ns - state->blocked_before;
	facts->blocks = state->blocks - state->blocks_before;
	s64 cpu = duration - facts->wait_ns - (state->runnable_ns - state->runnable_before) -
		  (state->interrupt_ns - state->interrupt_before) - (state->sampling_ns - state->sampling_before);
	facts->cpu_ns = cpu > 0 ? cpu : 0;
	facts->timed = true;
	return duration;
}

static __always_inline void begin_call(struct task_state *state, u64 now)
{
	state->blocked_before = state->blocked_ns;
	state->runnable_before = state->runnable_ns;
	state->interrupt_before = state->interrupt_ns;
	state->blocks_before = state->blocks;
	state->sampling_before = state->sampling_ns;
	state->entered_at = now;
}

// count_call adds a call to its row, and returns how many the row holds.
static __always_inline u64 count_call(struct task_state *state, struct call_facts *facts, u64 duration, bool moved_bytes)
{
	struct followed *followed = &state->followed;
	bool failed = is_error(facts->result) && !is_restart(facts->result);
	struct call_row *row = row_of(state);
	if (!row) {
		state->other_calls++;
		state->other_errors += failed;
		return 0;
	}
	row->timed += facts->timed;
	row->unfinished += facts->unfinished;
	row->cpu_ns += facts->cpu_ns;
	row->wait_ns += facts->wait_ns;
	row->latency[latency_bucket(duration)] += facts->timed;
	if (duration > row->max_ns)
		row->max_ns = duration;
	if (failed) {
		row->errors++;
		count_event(state, EVENT(EVENT_ERRNO, followed->abi << 12 | -facts->result), followed->nr, 0);
	} else if (is_error(facts->result)) {
		row->restarts++;
	} else if (moved_bytes) {
		row->bytes += facts->result;
	}
	return ++row->count;
}

// relate_to_previous notes the patterns that only every call, and not a sample, can show.
static __always_inline void relate_to_previous(struct task_state *state, struct call_facts *facts, u8 flags, u64 args[6])
{
	u64 call = args[0] << 16 ^ state->followed.nr;
	facts->repeated = call == state->previous_call;
	state->previous_call = call;
	if (flags & SHAPE_READS) {
		state->read_buffer = args[1];
		state->read_size = facts->result;
	} else if (flags & SHAPE_WRITES) {
		facts->forwarded = args[1] == state->read_buffer && args[2] == state->read_size;
		state->read_buffer = 0;
	}
}

static __always_inline void finish_call(struct task_state *state, struct pt_regs *regs, struct call_facts *facts, u64 now, u64 duration)
{
	u8 flags = shape_of(state)->flags;
	u64 args[6];
	call_args(regs, state->followed.abi, args);
	relate_to_previous(state, facts, flags, args);
	u64 count = count_call(state, facts, duration, flags & (SHAPE_READS | SHAPE_WRITES));

	u64 signature = mix(place_signature(regs), (u64)state->followed.nr << 1 | (u64)facts->result >> 63);
	if (count <= CALLS_WATCHED_FOR_CALLERS)
		signature = mix(signature, caller_signature(regs));
	facts->weight = sample_weight(CROSSING_SYSCALL, signature, duration >= SLOW_CALL_NS, now);
	if (facts->weight && !state->calibrating) {
		u64 sampling_since = bpf_ktime_get_ns();
		send_call(facts);
		state->sampling_ns += bpf_ktime_get_ns() - sampling_since;
	}
}

SEC("tp_btf/sys_enter")
int on_sys_enter(u64 *ctx)
{
	struct task_state *state = enter_call(ctx[1]);
	if (!state)
		return 0;
	struct pt_regs *regs = (void *)ctx[0];
	const volatile struct shape *shape = shape_of(state);
	u8 role = state->followed.role;

	if (role == ROLE_EXEC) {
		// If it succeeds, registers and stack are gone by the exit.
		call_args(regs, state->followed.abi, state->args);
		state->exec_has_stack = send_stack(&state->followed, true, false);
	} else if (role == ROLE_EXIT || role == ROLE_SIGRETURN) {
		// Neither returns to where it was made, so both are counted at once, without a time.
		struct call_facts facts = {};
		state->followed.call_state = CALL_COUNTED;
		state->entered_at = bpf_ktime_get_ns();
		finish_call(state, regs, &facts, state->entered_at, 0);
		return 0;
	} else if (shape->flags & SHAPE_OVERWRITES_POINTED) {
		call_args(regs, state->followed.abi, state->args);
		bpf_probe_read_user(state->pointed, POINTED_BYTES, (void *)argument(state->args, shape->pointed));
	}
	begin_call(state, bpf_ktime_get_ns());
	return 0;
}

SEC("tp_btf/sys_exit")
int on_sys_exit(u64 *ctx)
{
	struct pt_regs *regs = (void *)ctx[0];
	struct call_facts facts = {.result = ctx[1]};
	enum call_state began;
	struct task_state *state = exit_call(regs, &facts.result, &began);
	if (!state)
		return 0;

	u64 now = bpf_ktime_get_ns();
	if (began == CALL_UNSEEN)
		begin_call(state, now);
	barrier(); // or clang keeps both branches' sums on the stack
	u64 duration = time_call(state, &facts, now);
	facts.timed = began != CALL_UNSEEN;
	facts.unfinished = began == CALL_INHERITED;
	if ((is_restart(facts.result) || facts.result == -EINTR) && is_being_killed(bpf_get_current_task_btf())) {
		// The program never sees this result.
		facts.unfinished = true;
		facts.result = 0;
	}
	finish_call(state, regs, &facts, now, duration);
	return 0;
}

SEC("tp_btf/io_uring_submit_req")
int on_ring_submit(u64 *ctx)
{
	struct task_state *state = state_of(bpf_get_current_task_btf());
	if (state)
		count_event(state, EVENT(EVENT_RING_OP, ((struct io_kiocb *)ctx[0])->opcode), 0, 0);
	return 0;
}

EXPORT_TYPE(struct, call_record);
EXPORT_TYPE(enum, shape_flag);
