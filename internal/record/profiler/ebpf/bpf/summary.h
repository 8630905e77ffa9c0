// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Sums up a thread: when it ends, and whenever user space asks.
#pragma once
#include "syscalls.h"

struct summary_record {
	struct record_head head;
	u64 life_ns, blocked_ns, runnable_ns, sampling_ns;
	struct accounting accounting;
	u64 other_calls, other_errors;
	u64 seccomp_filters;
};

// A live thread comes with the call that it is in.
struct live_summary {
	struct summary_record summary;
	struct call_facts facts;
	u64 duration, args[6], registers[REGISTER_WORDS];
	s32 nr;
	u8 abi, in_call, compat, blocked;
};

static __always_inline void read_accounting(struct task_struct *task, struct accounting *into)
{
	into->minor = task->min_flt;
	into->major = task->maj_flt;
	into->voluntary = task->nvcsw;
	into->involuntary = task->nivcsw;
	into->migrations = task->se.nr_migrations;
}

static __always_inline void on_follow(struct task_struct *task, struct task_state *state)
{
	u64 now = bpf_ktime_get_ns();
	u32 sleep_state = task->__state;
	read_accounting(task, &state->baseline);
	state->activity = task->on_cpu ? RUNNING : sleep_state && sleep_state != TASK_NEW ? BLOCKED : RUNNABLE;
	state->followed_since = state->activity_since = now;
	state->blocked_ns = state->runnable_ns = state->sampling_ns = state->other_calls = state->other_errors = 0;
	__builtin_memset(state->hot_rows, 0, sizeof state->hot_rows);
	begin_call(state, now);
}

// summarise returns how long the thread's current activity has lasted, which no sum holds yet.
static __always_inline u64 summarise(struct task_struct *task, struct task_state *state, struct summary_record *record, u64 now)
{
	s64 spent = now - state->activity_since;
	if (spent < 0)
		spent = 0;
	fill_head(&record->head, RECORD_SUMMARY, task, &state->followed);
	record->life_ns = now - state->followed_since;
	record->blocked_ns = state->blocked_ns + (state->activity == BLOCKED ? spent : 0);
	record->runnable_ns = state->runnable_ns + (state->activity == RUNNABLE ? spent : 0);
	record->sampling_ns = state->sampling_ns;
	read_accounting(task, &record->accounting);
	record->accounting.minor -= state->baseline.minor;
	record->accounting.major -= state->baseline.major;
	record->accounting.voluntary -= state->baseline.voluntary;
	record->accounting.involuntary -= state->baseline.involuntary;
	record->accounting.migrations -= state->baseline.migrations;
	record->other_calls = state->other_calls;
	record->other_errors = state->other_errors;
	record->seccomp_filters = bpf_core_field_exists(task->seccomp.filter_count) ? task->seccomp.filter_count.counter : 0;
	return spent;
}

static __always_inline void on_unfollow(struct task_struct *task, struct task_state *state)
{
	struct summary_record *record = bpf_ringbuf_reserve(&records, sizeof *record, 0);
	if (!record) {
		__sync_fetch_and_add(&lost_summaries, 1);
		return;
	}
	summarise(task, state, record, bpf_ktime_get_ns());
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

// Too large for the stack. Only one reader runs the iterator at a time.
struct live_summary live;

SEC("iter/task")
int list_threads(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct task_state *state = task ? state_of(task) : NULL;
	if (!state)
		return 0;
	u64 now = bpf_ktime_get_ns();
	u64 spent = summarise(task, state, &live.summary, now);

	live.duration = time_call(state, &live.facts, now);
	live.blocked = state->activity == BLOCKED;
	if (state->activity != RUNNING)
		live.facts.cpu_ns -= smaller(spent, live.facts.cpu_ns);
	if (live.blocked)
		live.facts.wait_ns += spent;
	live.in_call = state->followed.call_state == CALL_ENTERED || state->followed.call_state == CALL_INHERITED;
	live.nr = state->followed.nr;
	live.abi = state->followed.abi;
	call_args(user_regs(task), live.abi, live.args);
	bpf_probe_read_kernel(live.registers, sizeof live.registers, user_regs(task));
	live.compat = runs_32_bit_code(task, live.registers);
	bpf_seq_write(ctx->meta->seq, &live, sizeof live);
	return 0;
}

// calibrate has the hooks count the calling thread's calls under serial 0, or stop doing so.
SEC("iter/task")
int calibrate(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	if (!task || task->pid != own_thread)
		return 0;
	struct task_state *state = create_state(task);
	if (state && state->calibrating) {
		bpf_task_storage_delete(&task_states, task);
	} else if (state) {
		state->calibrating = true;
		state->followed.phase = PHASE_FOLLOWED;
	}
	return 0;
}

EXPORT_TYPE(struct, summary_record);
