// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Counts every crossing that a rule limits, by its stack.
#include "breakpoints.h"
#include "count.h"
#include "count_interrupts.h"
#include "looks.h"
#include "scheduler.h"
#include "signals.h"

enum { TASK_TRACED = 8 };

u64 execs;

static __always_inline void send_name(struct task_struct *task, struct task_state *state, const char *text)
{
	// It is filled in place: Linux 6.1 allows 512 bytes of stack for a whole chain of calls.
	struct named_record *record = bpf_ringbuf_reserve(&records, sizeof *record, 0);
	if (!record) {
		__sync_fetch_and_add(&lost_lifecycles, 1);
		return;
	}
	struct name name = {};
	if (text)
		bpf_probe_read_kernel_str(&name, sizeof name, text);
	fill_head(&record->head, RECORD_NAMED, task, &state->followed);
	record->time = bpf_ktime_get_ns();
	record->ended = !text;
	record->process_ended = !text && task->flags & PF_EXITING && !task->signal->live.counter;
	record->status = task->signal->group_exit_code ?: task->exit_code;
	record->rules = rules_for_name(&name);
	__builtin_memcpy(record->name, &name, sizeof name);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

static __always_inline void on_follow(struct task_struct *task, struct task_state *state)
{
	state->minor_faults = task->min_flt;
	state->major_faults = task->maj_flt;
	state->migrations = task->se.nr_migrations;
	state->name.words[1] = -1; // no name is this one
	// The launcher's name is no part of the target.
	if (!state->followed.before_exec)
		send_name(task, state, task->comm);
}

static __always_inline void on_unfollow(struct task_struct *task, struct task_state *state)
{
	settle_faults(task->flags & PF_EXITING ? TAKEN_WITHOUT_STACK : TAKEN_ELSEWHERE);
	send_name(task, state, NULL);
}

SEC("tp_btf/task_rename")
int on_rename(u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0];
	struct task_state *state = state_of(task);
	if (state && !frozen)
		send_name(task, state, (void *)ctx[1]);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(u64 *ctx)
{
	struct task_state *state = state_of(bpf_get_current_task_btf());
	if (state) {
		settle_faults(TAKEN_WITHOUT_STACK);
		state->execs++;
		__sync_fetch_and_add(&execs, 1);
	}
	return 0;
}

static __always_inline void count_call(struct task_state *state)
{
	struct followed *followed = &state->followed;
	u32 rules = in_scope(bpf_get_current_task_btf(), state, call_rules[slot_of(followed)]);
	if (rules)
		count_here(CROSSING(KIND_SYSCALL + followed->abi, followed->nr), rules, 1, true);
}

SEC("tp_btf/sys_enter")
int on_sys_enter(u64 *ctx)
{
	struct task_state *state = enter_call(ctx[1]);
	if (state) {
		settle_faults(TAKEN_ELSEWHERE);
		count_call(state);
		glimpse();
	}
	return 0;
}

SEC("tp_btf/sys_exit")
int on_sys_exit(u64 *ctx)
{
	s64 result = ctx[1];
	enum call_state began;
	struct task_state *state = exit_call((void *)ctx[0], &result, &began);
	if (!state)
		return 0;
	if (began == CALL_UNSEEN)
		count_call(state);
	return settle_faults(TAKEN_IN_THIS_CALL);
}

SEC("perf_event")
int on_fault(u64 *ctx)
{
	if (target_cgroup)
		track_cgroup();
	struct task_state *state = state_of(bpf_get_current_task_btf());
	// The faults of a call are settled as it returns.
	return state && !in_call(state) ? settle_faults(TAKEN_HERE) : 0;
}

SEC("tp_btf/signal_deliver")
int on_signal(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	s32 code;
	u32 number = state ? delivered_signal(task, ctx, &code) : 0;
	// Before the run, the only signals are those with which ringtoll holds the command.
	if (state && number && began)
		count_here(CROSSING(KIND_SIGNAL, number), in_scope(task, state, kind_rules[KIND_SIGNAL]), 1, call_number(user_regs(task)) >= 0);
	return 0;
}

static __always_inline void on_leave_cpu(struct task_struct *task, struct task_state *state, bool voluntary, u64 *now)
{
	state->parked_fingerprint = 0;
	state->parked_stackless = lacks_stack(task, state, 0);
	// ringtoll holds a command for a moment as it starts, which is not the command's doing.
	state->parked_held = task->__state & TASK_TRACED || !began;
	if (state->parked_held)
		return;
	if (voluntary)
		count(task, state, KIND_VOLUNTARY, 0);
	else
		count(task, state, KIND_INVOLUNTARY, 0);
	state->parked_rules = in_scope(task, state, kind_rules[KIND_MIGRATION]);
	count_here(CROSSING(KIND_MIGRATION, 0), state->parked_rules, 0, in_call(state));
	glimpse();
}

static __always_inline void on_take_cpu(struct task_struct *task, struct task_state *state, u64 *now)
{
	u64 moves = task->se.nr_migrations - state->migrations;
	state->migrations += moves;
	u32 rules = moves ? in_scope(task, state, kind_rules[KIND_MIGRATION]) : 0;
	if (!rules || state->parked_held)
		return;
	u64 hash = state->parked_fingerprint;
	u64 *repeated = rules == state->parked_rules ? bpf_map_lookup_elem(&repeats, &hash) : NULL;
	if (repeated)
		__sync_fetch_and_add(repeated, moves);
	else
		count_untraced(CROSSING(KIND_MIGRATION, 0), rules, moves, state->parked_stackless || state->followed.call_state == CALL_NEWBORN);
}
