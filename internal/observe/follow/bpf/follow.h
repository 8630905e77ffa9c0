// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Decides which tasks belong to the target, and follows them through fork, exec and exit.
//
// Before including this, a program includes records.h and defines struct task_state, with a member
// "struct followed followed" and under 4 KiB in all. It also defines the two functions declared
// below, and hooks sys_enter and sys_exit, where it calls enter_call and exit_call first.
#pragma once
#include "mappings.h"
#include "stack.h"

// on_follow runs before the hooks see a task, which need not be the current one. The state is
// zeroed, unless the task has been in the target's cgroup before.
static __always_inline void on_follow(struct task_struct *task, struct task_state *state);
// on_unfollow runs in the task itself, when it ends or leaves the cgroup.
static __always_inline void on_unfollow(struct task_struct *task, struct task_state *state);

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct task_state);
} task_states SEC(".maps");

const volatile u64 target_cgroup;
u32 target_pid;
u32 launching; // set while the thread that ran the adopt iterator starts the command
u32 adopting;  // set once running tasks may be adopted
u32 announcing; // set while they are only reported, for user space to learn of their runtimes first
u32 frozen; // set when the recording is over: no call or task is seen any more
u32 own_process, own_thread, own_level;
u64 own_namespace;
u32 last_serial;
s64 live_tasks;

static __always_inline struct task_state *any_state(struct task_struct *task)
{
	// Every task on the host comes this way, and nearly none has storage: spare them the helper.
	return task->bpf_storage ? bpf_task_storage_get(&task_states, task, NULL, 0) : NULL;
}

// state_of returns the state of a task that is followed, and NULL for any other.
static __always_inline struct task_state *state_of(struct task_struct *task)
{
	struct task_state *state = any_state(task);
	return state && state->followed.phase == PHASE_FOLLOWED ? state : NULL;
}

static __always_inline struct upid *at_own_level(struct pid *pid)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) + (u64)own_level * bpf_core_type_size(struct upid);
}

static __always_inline u32 visible_id(struct pid *pid)
{
	struct upid *number = at_own_level(pid);
	if (BPF_CORE_READ(pid, level) < own_level || (u64)BPF_CORE_READ(number, ns) != own_namespace)
		return 0;
	return BPF_CORE_READ(number, nr);
}

static __always_inline void learn_ids(struct task_struct *task, struct followed *followed)
{
	followed->tid = visible_id(BPF_CORE_READ(task, thread_pid));
	followed->pid = visible_id(BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline void send_lifecycle(u32 kind, struct task_struct *task, struct followed *followed, u32 detail)
{
	struct record_head head;
	fill_head(&head, kind, task, followed);
	head.detail = detail;
	if (bpf_ringbuf_output(&records, &head, sizeof head, BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&lost_lifecycles, 1);
}

static __always_inline struct task_state *create_state(struct task_struct *task)
{
	struct task_state *state = bpf_task_storage_get(&task_states, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	// The other of two CPUs that adopt one task at once may have won.
	if (!state && !(state = any_state(task)))
		__sync_fetch_and_add(&lost_tasks, 1);
	return state;
}

static __always_inline void begin_following(struct task_struct *task, struct task_state *state, u32 kind, u32 parent)
{
	struct followed *followed = &state->followed;
	if (__sync_val_compare_and_swap(&followed->serial, 0, __sync_fetch_and_add(&last_serial, 1) + 1))
		return;
	learn_ids(task, followed);
	followed->voluntary_switches = task->nvcsw;
	__builtin_memset(followed->files, 0, sizeof followed->files);
	send_lifecycle(kind, task, followed, parent); // first, for on_follow may send records too
	on_follow(task, state);
	__sync_fetch_and_add(&live_tasks, 1);
	barrier();
	followed->phase = PHASE_FOLLOWED;
}

static __always_inline void end_following(struct task_struct *task, struct task_state *state, bool process_ended)
{
	state->followed.phase = PHASE_IDLE;
	on_unfollow(task, state);
	if (process_ended)
		forget_facts(task);
	send_lifecycle(RECORD_ENDED, task, &state->followed, process_ended);
	__sync_fetch_and_add(&live_tasks, -1);
}

// No chain of parents is longer: it is the most pids that there can be, and more than cgroups.
#define MOST_ANCESTORS (1 << 22)

struct ancestor_search {
	void *at;
	bool found;
};

static long visit_cgroup(u32 level, struct ancestor_search *search)
{
	struct cgroup *cgroup = search->at;
	search->found = BPF_CORE_READ(cgroup, kn, id) == target_cgroup;
	search->at = BPF_CORE_READ(cgroup, self.parent, cgroup);
	return search->found || !search->at;
}

// Every call on the host passes here, so the usual depths are walked without a helper.
#define USUAL_CGROUP_DEPTH 12

static __always_inline bool in_target_cgroup(struct task_struct *task)
{
	if (task->tgid == own_process)
		return false;
	struct cgroup *cgroup = task->cgroups->dfl_cgrp;
	for (int level = 0; level < USUAL_CGROUP_DEPTH; level++) {
		if (cgroup->kn->id == target_cgroup)
			return true;
		if (!cgroup->level)
			return false;
		cgroup = cgroup->self.parent->cgroup;
	}
	struct ancestor_search search = {cgroup};
	bpf_loop(MOST_ANCESTORS, visit_cgroup, &search, 0);
	return search.found;
}

// Tasks are moved between cgroups from outside, so membership is looked at anew on each call.
__noinline int track_cgroup(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	if (task->tgid == own_process || !adopting || frozen || task->flags & PF_EXITING)
		return 0;
	if (in_target_cgroup(task)) {
		if (!state && (state = create_state(task)))
			begin_following(task, state, RECORD_ADOPTED, 0);
	} else if (state) {
		state->followed.call_state = CALL_NONE;
		end_following(task, state, task->pid == task->tgid);
		state->followed.serial = 0;
	}
	return 0;
}

// enter_call returns the current task's state with the call noted in it, or NULL.
static __always_inline struct task_state *enter_call(s32 nr)
{
	if (target_cgroup)
		track_cgroup();
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = any_state(task);
	if (!state || frozen)
		return NULL;
	struct followed *followed = &state->followed;
	note_call(task, followed, nr);
	if (followed->phase != PHASE_FOLLOWED) {
		if (followed->phase != PHASE_AWAITING_EXEC || followed->role != ROLE_EXEC)
			return NULL;
		begin_following(task, state, RECORD_FORKED, 0);
	}
	followed->call_state = CALL_ENTERED;
	return state;
}

static __always_inline bool is_error(s64 result) { return result < 0 && result >= -MAX_ERRNO; }

// The kernel's own codes for a call that it may start again: ERESTARTSYS and its three relatives.
static __always_inline bool is_restart(s64 result) { return result <= -512 && result >= -516 && result != -515; }

static __always_inline bool is_being_killed(struct task_struct *task)
{
	return task->pending.signal.sig[0] & 1 << (SIGKILL - 1);
}

// exit_call returns the current task's state, or NULL if no call of the target's is returning.
// It stores how the call began in *began, and widens a 32-bit call's error in *result.
static __always_inline struct task_state *exit_call(struct pt_regs *regs, s64 *result, enum call_state *began)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	if (!state || frozen)
		return NULL;
	struct followed *followed = &state->followed;
	*began = followed->call_state;
	followed->call_state = CALL_NONE;
	if (*began != CALL_ENTERED && *began != CALL_INHERITED) {
		note_call(task, followed, call_number(regs));
		if (*began == CALL_COUNTED || followed->nr == -1 || (*began == CALL_NEWBORN && !*result))
			return NULL;
		*began = CALL_UNSEEN;
	}
	if ((followed->abi == ABI_I386 || followed->abi == ABI_ARM) && is_error((s32)*result))
		*result = (s32)*result;
	u8 role = followed->role;
	if (role == ROLE_SIGRETURN)
		*result = 0; // it "returns" whatever the interrupted code had in the register
	else if (role >= ROLE_MMAP && role <= ROLE_MPROTECT && !is_error(*result))
		send_new_code(followed, *result);
	return state;
}

static __always_inline bool is_on_host(struct task_struct *task)
{
	return task->tgid != own_process && visible_id(BPF_CORE_READ(task, thread_pid));
}

static __always_inline bool joins_target(struct task_struct *parent, struct task_struct *child)
{
	if (target_host)
		return adopting && !(child->flags & PF_KTHREAD) && is_on_host(child);
	return target_cgroup ? adopting && in_target_cgroup(child) : !!state_of(parent);
}

// Unlike sched_process_fork, this also fires for io_uring's worker threads.
SEC("tp_btf/task_newtask")
int follow_fork(u64 *ctx)
{
	struct task_struct *parent = bpf_get_current_task_btf(), *child = (void *)ctx[0];
	bool launched = launching && parent->pid == own_thread && child->tgid != own_process;
	if (frozen)
		return 0;
	if (!launched && (parent->tgid == own_process || !joins_target(parent, child)))
		return 0;
	struct task_state *state = create_state(child);
	if (!state)
		return 0;
	if (launched) {
		state->followed.before_exec = true;
		state->followed.phase = PHASE_AWAITING_EXEC;
		return 0;
	}
	state->followed.call_state = CALL_NEWBORN;
	inherit_facts(parent, child);
	begin_following(child, state, state_of(parent) ? RECORD_FORKED : RECORD_ADOPTED, parent->tgid);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int follow_exec(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	if (!state)
		return 0;
	// A thread that calls exec takes over its leader's id.
	learn_ids(task, &state->followed);
	state->followed.before_exec = false;
	forget_facts(task);
	send_lifecycle(RECORD_EXECED, task, &state->followed, 0);
	send_image(task, &state->followed);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int follow_exit(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	if (state)
		end_following(task, state, !task->signal->live.counter);
	return 0;
}

static long visit_process(u32 generation, struct ancestor_search *search)
{
	// Helpers read the task: for each plain load of a task's pointer, Linux 6.12's verifier searches
	// all of the kernel's types by name, four times over.
	struct task_struct *task = search->at;
	u32 process = BPF_CORE_READ(task, tgid);
	if (!process || process == own_process)
		return 1;
	search->found = visible_id(BPF_CORE_READ(task, group_leader, thread_pid)) == target_pid;
	search->at = BPF_CORE_READ(task, real_parent);
	return search->found;
}

static __always_inline bool descends_from_target(struct task_struct *task)
{
	struct ancestor_search search = {task};
	bpf_loop(MOST_ANCESTORS, visit_process, &search, 0);
	return search.found;
}

static __always_inline void announce(struct task_struct *task)
{
	struct record_head *head = task->pid == task->tgid ? bpf_ringbuf_reserve(&records, sizeof *head, 0) : NULL;
	if (!head)
		return;
	*head = (struct record_head){.kind = RECORD_ANNOUNCED, .process = task->tgid, .pid = visible_id(BPF_CORE_READ(task, thread_pid))};
	bpf_ringbuf_submit(head, BPF_RB_NO_WAKEUP);
}

// follow_adopt finds the tasks that were there before the hooks, and learns who is asking.
SEC("iter/task")
int follow_adopt(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task, *self = bpf_get_current_task_btf();
	if (!own_process) {
		struct pid *pid = BPF_CORE_READ(self, thread_pid);
		own_level = BPF_CORE_READ(pid, level);
		struct upid *number = at_own_level(pid);
		own_namespace = (u64)BPF_CORE_READ(number, ns);
		own_thread = self->pid;
		own_process = self->tgid;
	}
	if (!task || !(adopting || announcing) || frozen || task->flags & (PF_EXITING | PF_KTHREAD) || state_of(task))
		return 0;
	if (target_host ? !is_on_host(task) : target_cgroup ? !in_target_cgroup(task) : !descends_from_target(task))
		return 0;
	if (announcing) {
		announce(task);
		return 0;
	}
	struct task_state *state = create_state(task);
	if (!state || state->followed.serial)
		return 0;
	s32 nr = call_number(user_regs(task));
	if (task->__state & TASK_SLEEPING && nr >= 0) {
		note_call(task, &state->followed, nr);
		state->followed.call_state = CALL_INHERITED;
	}
	begin_following(task, state, RECORD_ADOPTED, 0);
	return 0;
}
