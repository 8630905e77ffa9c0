// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Sums up a thread: when it ends, and whenever user space asks.
#pragma once
#include "activity.h"
#include "syscalls.h"

// head.detail is 1 for a thread that has ended and has sent all of its rows.
struct summary_record {
	struct record_head head;
	u64 life_ns, blocked_ns, runnable_ns, sampling_ns;
	struct accounting accounting;
	u64 other_calls, other_errors;
	u64 seccomp_filters, held_ns, replies, cgroup;
	struct interrupt_counts interrupts;
	struct quick_calls quick[QUICK_CALLS];
};

// A thread that ends sends its rows before its summary, and takes them out of the tables.
struct call_row_record {
	struct record_head head;
	struct call_key key;
	struct call_row row;
};

struct event_row_record {
	struct record_head head;
	struct event_key key;
	struct event_row row;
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
	state->held_ns = state->replies = state->turn_began = 0;
	state->last_call_row.serial = state->last_event_row.serial = state->last_irq_row.serial = 0;
	// A failed read leaves zeros, and these are too large for a memset.
	if (target_cgroup) { // it may have been there before
		bpf_probe_read_kernel(state->quick, sizeof state->quick, NULL);
		bpf_probe_read_kernel(&state->interrupts, sizeof state->interrupts, NULL);
	}
	state->slept_deeply = sleep_state & TASK_UNINTERRUPTIBLE;
	if (task->pid == task->tgid)
		forget_descriptors(task->tgid);
	begin_call(state, now);
}

// summarise returns how long the thread's current activity has lasted, which no sum holds yet.
static __always_inline u64 summarise(struct task_struct *task, struct task_state *state, struct summary_record *record, u64 now)
{
	s64 spent = now - state->activity_since;
	if (spent < 0)
		spent = 0;
	fill_head(&record->head, RECORD_SUMMARY, task, &state->followed);
	record->held_ns = state->held_ns;
	record->replies = state->replies;
	record->cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
	bpf_probe_read_kernel(&record->interrupts, sizeof record->interrupts, &state->interrupts);
	bpf_probe_read_kernel(record->quick, sizeof record->quick, state->quick);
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

// When many threads end at once, their rows and summaries wait in the tables, and leave the ring to samples.
static __always_inline bool has_room_for_rows(void) { return ring_eighths_used() < 3; }

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 16);
	__type(key, u32);
	__type(value, struct summary_record);
} summaries SEC(".maps");

const struct summary_record empty_summary = {};

// The rows of a thread, while it sends them.
struct departure {
	struct task_state *state;
	struct event_key *event;
};

static long send_call_row(u32 index, struct departure *departure)
{
	struct call_key *key = &departure->state->last_call_row;
	struct call_row *row = key->serial ? bpf_map_lookup_elem(&calls, key) : NULL;
	struct call_row_record *record = row && has_room_for_rows() ? bpf_ringbuf_reserve(&records, sizeof *record, 0) : NULL;
	if (!record)
		return 1;
	fill_head(&record->head, RECORD_CALL_ROW, bpf_get_current_task_btf(), &departure->state->followed);
	struct call_key sent = record->key = *key;
	bpf_probe_read_kernel(&record->row, sizeof record->row, row);
	*key = record->row.earlier;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	bpf_map_delete_elem(&calls, &sent);
	return 0;
}

static long send_event_row(u32 index, struct departure *departure)
{
	struct event_key *key = departure->event;
	struct linked_event *event = key->serial ? bpf_map_lookup_elem(&events, key) : NULL;
	struct event_row_record *record = event && has_room_for_rows() ? bpf_ringbuf_reserve(&records, sizeof *record, 0) : NULL;
	if (!record)
		return 1;
	struct event_key sent = record->key = *key;
	record->row = event->row;
	*key = event->earlier;
	fill_head(&record->head, RECORD_EVENT_ROW, bpf_get_current_task_btf(), &departure->state->followed);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	bpf_map_delete_elem(&events, &sent);
	return 0;
}

// send_rows returns whether any are left in the tables.
__noinline int send_rows(void)
{
	const u32 most_rows = 1 << 18;
	struct task_state *state = any_state(bpf_get_current_task_btf());
	if (!state)
		return false;
	struct departure departure = {state, &state->last_event_row};
	bpf_loop(most_rows, send_call_row, &departure, 0);
	bpf_loop(most_rows, send_event_row, &departure, 0);
	departure.event = &state->last_irq_row;
	bpf_loop(most_rows, send_event_row, &departure, 0);
	return (state->last_call_row.serial | state->last_event_row.serial | state->last_irq_row.serial) != 0;
}

static __always_inline void on_unfollow(struct task_struct *task, struct task_state *state)
{
	bool stranded = send_rows();
	struct summary_record *record = has_room_for_rows() ? bpf_ringbuf_reserve(&records, sizeof *record, 0) : NULL;
	if (record) {
		summarise(task, state, record, bpf_ktime_get_ns());
		record->head.detail = !stranded;
		bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
		return;
	}
	bpf_map_update_elem(&summaries, &state->followed.serial, &empty_summary, BPF_ANY);
	if ((record = bpf_map_lookup_elem(&summaries, &state->followed.serial)))
		summarise(task, state, record, bpf_ktime_get_ns());
	else
		__sync_fetch_and_add(&lost_summaries, 1);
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
	if (!task->on_cpu && task->__state && state->activity_since == state->followed_since)
		correct_adoption(state);
	u64 spent = summarise(task, state, &live.summary, now);

	live.duration = time_call(state, &live.facts, now);
	if (state->untimed) {
		live.duration = 0;
		live.facts = (struct call_facts){};
	}
	live.blocked = state->activity == BLOCKED;
	if (state->activity != RUNNING)
		live.facts.cpu_ns -= smaller(spent, live.facts.cpu_ns);
	if (live.blocked)
		live.facts.wait_ns += spent;
	live.in_call = state->followed.call_state == CALL_ENTERED || state->followed.call_state == CALL_INHERITED;
	live.nr = state->followed.nr;
	live.abi = state->followed.abi;
	call_args(user_regs(task), live.abi, live.args);
	live.facts.owed = is_owed(state, reads_on(state, live.args));
	live.facts.held = is_held(state, live.args, live.facts.owed);
	live.facts.slept_deeply = state->slept_deeply;
	if (live.in_call && counts_as_held(state, &live.facts))
		live.summary.held_ns += live.facts.wait_ns;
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
EXPORT_TYPE(struct, call_row_record);
EXPORT_TYPE(struct, event_row_record);
