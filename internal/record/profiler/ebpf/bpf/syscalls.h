// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Counts every syscall, times all but some of the quick ones, and samples a few.
#pragma once

#include "cpu.h"
#include "signals.h"
#include "turns.h"

#define ARGUMENT_PATH_BYTES 256

enum { EINTR = 4 };

struct call_record {
	struct record_head head;
	struct call_facts facts;
	u64 time, args[6];
	u64 signals; // those that may have cut the call short
	s32 nr;
	u8 abi, has_stack, has_descriptor, filtered, forbids_restart;
	struct wake wake;
	u8 pointed[POINTED_BYTES];
	s64 path_size; // negative if it could not be read
	u8 path[ARGUMENT_PATH_BYTES];
};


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
	bool has_stack = role == ROLE_EXEC ? state->exec_has_stack : send_own_stack(state, true);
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
	record->forbids_restart = is_restart(facts->result) && forbids_restart(record->signals);
	record->nr = followed->nr;
	record->abi = followed->abi;
	record->has_stack = has_stack;
	record->wake = state->wake;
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
	facts->runnable_ns = state->runnable_ns - state->runnable_before;
	facts->blocks = state->blocks - state->blocks_before;
	s64 cpu = duration - facts->wait_ns - facts->runnable_ns - (state->interrupt_ns - state->interrupt_before) -
		  (state->sampling_ns - state->sampling_before);
	facts->cpu_ns = cpu > 0 ? cpu : 0;
	facts->timed = true;
	return duration;
}

// note_order keeps what relates one call to the next, which a sample alone could not show.
static __always_inline void note_order(struct task_state *state, u8 flags, const u64 args[6], s64 result)
{
	state->previous_call = args[0] << 16 ^ state->followed.nr;
	if (flags & SHAPE_READS) {
		state->read_buffer = args[1];
		state->read_size = result;
	} else if (flags & SHAPE_WRITES) {
		state->read_buffer = 0;
	}
}

// forwards reports whether a write is of what the thread has just read. A vector hides its buffers,
// so there a large amount has to do, with room for a header.
static __always_inline bool forwards(struct task_state *state, const u64 args[6], s64 result)
{
	const u64 large = 8 << 10, header = 1 << 10, most_pieces = 64;
	if (args[2] <= most_pieces && (s64)state->read_size >= (s64)large)
		return result - state->read_size <= header;
	return args[1] == state->read_buffer && args[2] == state->read_size;
}

// relate_call does all for a timed call that depends on its arguments.
__noinline int relate_call(struct call_facts *facts, u64 now, u64 duration)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = any_state(task);
	if (!facts || !state)
		return 0;
	u8 flags = shape_of(state)->flags;
	u64 *args = state->exit_args;
	call_args(user_regs(task), state->followed.abi, args);
	facts->repeated = state->previous_call == (args[0] << 16 ^ state->followed.nr);
	facts->forwarded = flags & SHAPE_WRITES && state->read_buffer && forwards(state, args, facts->result);
	judge_wait(state, facts, args, now);
	note_order(state, flags, args, facts->result);
	settle_old_request(state, flags, args[0], facts->result);
	facts->outbound = note_descriptor(state, flags, args, facts->result, duration) == FD_OUTBOUND;
	if (flags & SHAPE_REAPS && facts->result >= 0)
		state->has_spawned = false;
	return 0;
}

// sample_call returns the weight of the sample of a call that stands for so many, or 0.
__noinline int sample_call(u32 count, u32 always, s64 result, u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = any_state(task);
	if (!state)
		return 0;
	u32 weight = count;
	if (!is_watched(&state->followed) || state->calibrating) {
		weight = 0;
	} else if (is_new_name(state)) {
		__sync_fetch_and_add(&name_counts[slot_of(&state->followed)], 1);
	} else if (!always && state->has_drawn) {
		weight = state->drawn_weight;
	} else if (!always) {
		struct pt_regs *regs = user_regs(task);
		u64 signature = mix(place_signature(regs), (u64)state->followed.nr << 1 | (u64)result >> 63);
		// Looking at the stack costs more than all the rest, and a loop's wait seldom has a second caller.
		if (shape_of(state)->wait != WAIT_LOOP)
			signature = mix(signature, caller_signature(regs));
		weight = draw_weight(CROSSING_SYSCALL, signature, count, now);
	}
	return settle_weight(CROSSING_SYSCALL, count, weight, name_counts[slot_of(&state->followed)] < RARE_NAME_CALLS ? THIN_RARE_CALLS_FROM : THIN_CALLS_FROM);
}

static __always_inline void finish_call(struct task_state *state, struct call_facts *facts, u64 now, u64 duration, bool ordinary, bool always)
{
	relate_call(facts, now, duration);
	facts->weight = sample_call(count_call(facts, duration, now, ordinary), always, facts->result, now);
	if (facts->weight) {
		u64 sampling_since = bpf_ktime_get_ns();
		send_call(facts);
		state->sampling_ns += bpf_ktime_get_ns() - sampling_since;
	}
	state->sampled_at = state->has_drawn = state->slept_deeply = state->wake.by = 0;
}

// The timed paths are apart from the hooks, so that a quick call does not pay for their frames.
__noinline int enter_timed(s32 nr)
{
	struct task_state *state = enter_call(nr);
	if (!state)
		return 0;
	struct pt_regs *regs = user_regs(bpf_get_current_task_btf());
	const volatile struct shape *shape = shape_of(state);
	u8 role = state->followed.role;
	if (role == ROLE_EXEC) {
		// If it succeeds, registers and stack are gone by the exit.
		call_args(regs, state->followed.abi, state->args);
		state->exec_has_stack = is_watched(&state->followed) && send_own_stack(state, true);
	} else if (role == ROLE_EXIT || role == ROLE_SIGRETURN) {
		// Neither returns to where it was made, so both are counted at once, without a time.
		struct call_facts facts = {};
		state->followed.call_state = CALL_COUNTED;
		begin_call(state, bpf_ktime_get_ns());
		finish_call(state, &facts, state->entered_at, 0, false, false);
		return 0;
	} else if (shape->flags & SHAPE_OVERWRITES_POINTED) {
		call_args(regs, state->followed.abi, state->args);
		bpf_probe_read_user(state->pointed, POINTED_BYTES, (void *)argument(state->args, shape->pointed));
	}
	begin_call(state, bpf_ktime_get_ns());
	return 0;
}

SEC("tp_btf/sys_enter")
int on_sys_enter(u64 *ctx)
{
	if (target_cgroup)
		track_cgroup();
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = any_state(task);
	if (!state)
		return 0;
	u32 nr = ctx[1];
	struct quick_calls *quick = &state->quick[nr % QUICK_CALLS];
	struct followed *followed = &state->followed;
	if (!quick->left || quick->nr != nr || call_abi(task, nr) != ABI_NATIVE || followed->phase != PHASE_FOLLOWED || frozen) {
		enter_timed(nr);
		return 0;
	}
	followed->nr = followed->slot = nr;
	followed->abi = ABI_NATIVE;
	followed->role = ROLE_NONE;
	followed->call_state = CALL_ENTERED;
	state->untimed = true;
	return 0;
}

// worked_since_sample says how long a call has gone on since the CPU sampler came upon it.
static __always_inline s64 worked_since_sample(struct task_state *state, u64 now)
{
	return state->sampled_at ? now - state->sampled_at - (state->interrupt_ns + state->sampling_ns - state->interrupt_at_sample) : 0;
}

__noinline int exit_timed(s64 result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum call_state began;
	struct task_state *state = exit_call(user_regs(task), &result, &began);
	if (!state)
		return 0;
	struct call_facts facts = {.result = result};
	u64 now = bpf_ktime_get_ns();
	s64 worked = worked_since_sample(state, now);
	bool was_untimed = state->untimed, is_long = worked > QUICK_NS;
	if (began == CALL_UNSEEN) {
		begin_call(state, now);
	} else if (was_untimed && is_long) {
		// The sampler comes at any moment of a call alike, so as much of it is expected before as after.
		begin_call(state, now - worked - smaller(worked, sample_period_ns / 2));
	} else if (was_untimed) {
		begin_call(state, now - quick_of(state)->cpu_ns);
	}
	barrier(); // or clang keeps all branches' sums on the stack
	u64 duration = time_call(state, &facts, now);
	facts.timed = began != CALL_UNSEEN;
	facts.unfinished = began == CALL_INHERITED;
	if ((is_restart(facts.result) || facts.result == -EINTR) && is_being_killed(task)) {
		// The program never sees this result, and nothing has ended its wait.
		state->wake.by = WAKER_NONE;
		facts.unfinished = true;
		facts.result = 0;
	}
	bool switched = facts.blocks || facts.runnable_ns, slow = duration >= SLOW_NS || (is_long && !switched);
	finish_call(state, &facts, now, duration, began == CALL_ENTERED && !was_untimed && !switched && !slow && !is_restart(result), slow);
	return 0;
}

SEC("tp_btf/sys_exit")
int on_sys_exit(u64 *ctx)
{
	struct task_state *state = any_state(bpf_get_current_task_btf());
	if (!state)
		return 0;
	s64 result = ctx[1];
	struct quick_calls *quick = quick_of(state);
	if (!state->untimed || frozen || (is_error(result) && -result != quick->errno) ||
	    (state->sampled_at && worked_since_sample(state, bpf_ktime_get_ns()) > QUICK_NS)) {
		exit_timed(result);
		return 0;
	}
	state->followed.call_state = CALL_NONE;
	state->untimed = state->sampled_at = 0;
	quick->left--;
	quick->count++;
	u8 flags = quick->flags;
	if (is_error(result))
		quick->errors++;
	else if (flags & (SHAPE_READS | SHAPE_WRITES))
		quick->bytes += result;
	if (!flags) {
		state->previous_call = 0;
		return 0;
	}
	u64 args[6];
	call_args((void *)ctx[0], ABI_NATIVE, args);
	note_order(state, flags, args, result);
	note_descriptor(state, flags, args, result, quick->cpu_ns);
	return 0;
}

SEC("tp_btf/task_newtask")
int on_new_task(u64 *ctx)
{
	struct task_struct *parent = bpf_get_current_task_btf(), *child = (void *)ctx[0];
	struct task_state *state = state_of(parent);
	if (state && child->tgid != parent->tgid)
		state->has_spawned = true;
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	if (state) {
		forget_descriptors(task->tgid);
		state->turn_began = 0;
	}
	return 0;
}

static __always_inline int count_ring_operation(u8 opcode)
{
	struct task_state *state = state_of(bpf_get_current_task_btf());
	if (state)
		count_event(state, EVENT(EVENT_RING_OP, opcode), 0, 0);
	return 0;
}

SEC("tp_btf/io_uring_submit_req")
int on_ring_submit(u64 *ctx) { return count_ring_operation(((struct io_kiocb *)ctx[0])->opcode); }

// Its name before Linux 6.4. From 6.0 on, its first argument is the request too.
SEC("tp_btf/io_uring_submit_sqe")
int on_ring_submit_sqe(u64 *ctx) { return count_ring_operation(BPF_CORE_READ((struct io_kiocb *)ctx[0], opcode)); }

EXPORT_TYPE(struct, call_record);
