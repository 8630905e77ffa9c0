// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Sends the crossings that pass a filter. One that does not costs a table look-up and two clock reads.
#include "records.h"

enum own_record { RECORD_CALL = RECORD_FIRST_OWN, RECORD_PIECE, RECORD_NAMED, RECORD_SIGNAL, RECORD_FAULT, RECORD_EXIT };
enum { EINTR = 4, RESULT = 6 };

// As package event has them.
#define EARLY_BYTES 128
#define FETCHES 8
#define DESCRIPTORS 2

// What user space needs to know of a call beside the pieces that precede it.
struct call {
	u64 args[6], entered_at, duration;
	s64 result;
	s32 nr;
	u8 abi, unfinished, inherited, has_stack;
	// Bit N says that the piece of fetch N was sent, or the descriptor of argument N.
	u8 pieces, descriptors;
};

// What was read for each fetch as the call began. It is sent only if the call passes the filters.
struct entry {
	u8 bytes[FETCHES][EARLY_BYTES];
	u32 sizes[FETCHES]; // of the bytes, or the fetch's room
	u32 taken;          // bit N says that fetch N was read
};

struct task_state {
	struct followed followed;
	struct call call;
	struct entry entry;
};

#include "follow.h"
#include "pieces.h"
#include "siginfo.h"
#include "signals.h"

// An event.Signature, with descriptors' arguments counted from 1.
struct plan {
	u8 returns_fd, closes_fd, only_descriptor, reads_at_entry;
	u8 fds[DESCRIPTORS];
	u8 command_arg, unused;
	u32 command_mask;
	struct fetch fetches[FETCHES];
};

// Calls share plans. Plan 0 is that of the calls which are not selected.
#define PLANS 512
const volatile struct plan plans[PLANS];
const volatile u16 plan_numbers[CALL_SLOTS];

// It has the number of a command's plan, by that of its call's plan above the command's 32 bits.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, u64);
	__type(value, u16);
} commands SEC(".maps");

const volatile u64 slower_than_ns, shown_signals;
const volatile bool only_failed, only_successful, with_stacks, with_exits, by_path;

// Each record carries this count, which tells user space between which two the events were lost.
u64 lost_events;

// User space puts here the descriptors whose names match no --path.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, u64);
	__type(value, u8);
} unwanted SEC(".maps");

struct call_record {
	struct record_head head;
	u64 lost_before, unwanted_key;
	struct call call;
};

// head.detail is a signal's number, an exit's status, or 1 for a fault that is major.
struct trap_record {
	struct record_head head;
	u64 lost_before, time, address;
	u32 has_stack, has_info;
	u8 info[SIGINFO_BYTES];
};

// It makes user space keep the name of descriptor fd as that of argument head.detail, before the
// call's next descriptor can take its slot.
struct named_record {
	struct record_head head;
	u32 fd;
};

static __always_inline u32 plan_number(struct task_state *state) { return plan_numbers[slot_of(&state->followed)]; }

static __always_inline const struct plan *plan_at(u64 number)
{
	barrier_var(number);
	return (const struct plan *)&plans[number % PLANS];
}

// chosen_plan is event.Signature.For.
static __always_inline u32 chosen_plan(struct task_state *state)
{
	u64 number = plan_number(state);
	const struct plan *plan = plan_at(number);
	if (!plan->command_mask)
		return number;
	u64 key = number << 32 | (argument(state->call.args, plan->command_arg) & plan->command_mask);
	u16 *chosen = bpf_map_lookup_elem(&commands, &key);
	return chosen ? *chosen : number;
}

static __always_inline int lose_event(void)
{
	__sync_fetch_and_add(&lost_events, 1);
	return 0;
}

static __always_inline void begin_call(struct task_state *state)
{
	state->call.pieces = state->call.descriptors = state->call.has_stack = state->entry.taken = 0;
}

static __always_inline void on_follow(struct task_struct *task, struct task_state *state)
{
	begin_call(state);
	state->call.entered_at = bpf_ktime_get_ns();
}

static __always_inline int send_trap(struct trap_record *record)
{
	record->time = bpf_ktime_get_ns();
	record->lost_before = lost_events;
	return !ring_has_room() || bpf_ringbuf_output(&records, record, sizeof *record, BPF_RB_NO_WAKEUP) ? lose_event() : 0;
}

// Threads that end at once may each find themselves the last.
static __always_inline void on_unfollow(struct task_struct *task, struct task_state *state)
{
	if (!with_exits || frozen || state->followed.before_exec || !(task->flags & PF_EXITING) || task->signal->live.counter)
		return;
	struct trap_record record = {};
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	fill_head(&record.head, RECORD_EXIT, task, &state->followed);
	bpf_core_read(record.head.name, sizeof record.head.name, &leader->comm);
	record.head.detail = task->signal->group_exit_code ?: task->exit_code;
	send_trap(&record);
}

__noinline int name_descriptor(struct followed *followed, u32 fd, u32 arg, u32 among_several)
{
	if (!followed || (s32)fd < 0 || !send_descriptor(followed, fd))
		return 0;
	if (among_several) {
		struct named_record record = {.fd = fd};
		fill_head(&record.head, RECORD_NAMED, bpf_get_current_task_btf(), followed);
		record.head.detail = arg;
		if (bpf_ringbuf_output(&records, &record, sizeof record, BPF_RB_NO_WAKEUP))
			return 0;
	}
	return 1 << (arg & 7);
}

__noinline int read_at_entry(u32 number, u64 index)
{
	struct task_state *state = state_of(bpf_get_current_task_btf());
	if (!state || index >= FETCHES)
		return 0;
	struct fetch fetch = plan_at(number)->fetches[index];
	struct span span = {};
	if (fetch.room.reg) {
		span.size = (u32)count_of(&fetch.room, &state->call);
	} else {
		if (!fetch.early || !locate(&fetch, &state->call, UNBOUNDED, &span))
			return 0;
		u64 size = span.size;
		barrier_var(size);
		if (size > EARLY_BYTES || bpf_probe_read_user(state->entry.bytes[index], size, (void *)span.address))
			return 0;
	}
	state->entry.sizes[index] = span.size;
	state->entry.taken |= 1 << index;
	return 0;
}

// send_fetch returns false if the ring had no room.
__noinline int send_fetch(u32 number, u64 index)
{
	struct task_state *state = state_of(bpf_get_current_task_btf());
	if (!state || index >= FETCHES)
		return true;
	struct fetch fetch = plan_at(number)->fetches[index];
	struct call *call = &state->call;
	bool succeeded = !call->unfinished && !is_error(call->result);
	// After an exec the path's address means nothing, and on_exec has sent it.
	if ((succeeded ? fetch.extent == EXTENT_PROGRAM : fetch.output) ||
	    ((fetch.early || fetch.room.reg) && !(state->entry.taken >> index & 1)))
		return true;

	struct span span = {.index = index, .size = state->entry.sizes[index], .in_kernel = fetch.early};
	int outcome = UNREADABLE;
	if (fetch.early) {
		span.address = (u64)state->entry.bytes[index];
		outcome = send_piece(&state->followed, &span);
	} else if (fetch.extent == EXTENT_VECTOR) {
		outcome = send_vector(&state->followed, &fetch, call, index);
	} else if (fetch.extent == EXTENT_ARGUMENTS && !succeeded) {
		outcome = send_strings(&state->followed, &fetch, call, index);
	} else if (locate(&fetch, call, fetch.room.reg ? span.size : UNBOUNDED, &span)) {
		outcome = send_span(&state->followed, &span);
	}
	if (outcome == SENT)
		call->pieces |= 1 << index;
	return outcome != NO_ROOM;
}

__noinline int send_call(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	if (!state)
		return 0;
	if (!ring_has_room())
		return lose_event();
	struct followed *followed = &state->followed;
	struct call *call = &state->call;
	u8 role = followed->role;

	if (role != ROLE_EXEC && role != ROLE_SIGRETURN)
		call_args(user_regs(task), followed->abi, call->args);
	u32 number = chosen_plan(state);
	const struct plan *plan = plan_at(number);
	bool several = plan->fds[1] || plan->returns_fd;
	for (int i = 0; i < DESCRIPTORS && plan->fds[i] && !plan->closes_fd; i++)
		call->descriptors |= name_descriptor(followed, argument(call->args, plan->fds[i] - 1), plan->fds[i] - 1, several);
	if (plan->returns_fd && !call->unfinished && !is_error(call->result))
		call->descriptors |= name_descriptor(followed, call->result, RESULT, false);

	u64 unwanted_key = 0;
	if (by_path && plan->only_descriptor && call->descriptors) {
		u32 fd = argument(call->args, plan->fds[0] - 1);
		unwanted_key = (u64)followed->serial << 32 | followed->files[fd % REMEMBERED_FILES];
		if (bpf_map_lookup_elem(&unwanted, &unwanted_key))
			return 0;
	}
	for (int i = 0; i < FETCHES && plan->fetches[i].extent; i++)
		if (!send_fetch(number, i))
			return lose_event();
	if (with_stacks && role != ROLE_EXEC && role != ROLE_SIGRETURN)
		call->has_stack = send_stack(followed, true, false);

	struct call_record *record = bpf_ringbuf_reserve(&records, sizeof *record, 0);
	if (!record)
		return lose_event();
	fill_head(&record->head, RECORD_CALL, task, followed);
	record->lost_before = lost_events;
	record->unwanted_key = unwanted_key;
	record->call = *call;
	record->call.nr = followed->nr;
	record->call.abi = followed->abi;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}

// finish_call is event.Request.Keeps.
static __always_inline void finish_call(struct task_state *state, s64 result, u64 duration, bool unfinished, bool inherited)
{
	bool succeeded = !unfinished && !is_error(result), failed = !unfinished && !succeeded && !is_restart(result);
	if (duration < slower_than_ns || (only_failed && !failed) || (only_successful && !succeeded))
		return;
	state->call.result = result;
	state->call.duration = duration;
	state->call.unfinished = unfinished;
	state->call.inherited = inherited;
	send_call();
}

// Only what the call may destroy is taken here. By the exit, the kernel has also touched the pages
// that the arguments point to, which these programs cannot fault in.
SEC("tp_btf/sys_enter")
int on_sys_enter(u64 *ctx)
{
	struct task_state *state = enter_call(ctx[1]);
	if (!state)
		return 0;
	u32 number = plan_number(state);
	if (!number)
		return 0;
	const struct plan *plan = plan_at(number);
	struct followed *followed = &state->followed;
	struct call *call = &state->call;
	u8 role = followed->role;

	begin_call(state);
	if (role == ROLE_EXEC || role == ROLE_SIGRETURN || plan->closes_fd || plan->reads_at_entry) {
		call_args((void *)ctx[0], followed->abi, call->args);
		if (plan->closes_fd)
			call->descriptors = name_descriptor(followed, call->args[0], 0, false);
		else if (!plan->reads_at_entry)
			call->has_stack = with_stacks && send_stack(followed, true, false);
		else
			for (int i = 0; i < FETCHES && plan->fetches[i].extent; i++)
				read_at_entry(number, i);
	}
	call->entered_at = bpf_ktime_get_ns();
	if (role == ROLE_EXIT) {
		followed->call_state = CALL_COUNTED;
		finish_call(state, 0, 0, false, false);
	}
	return 0;
}

SEC("tp_btf/sys_exit")
int on_sys_exit(u64 *ctx)
{
	s64 result = ctx[1];
	enum call_state began;
	struct task_state *state = exit_call((void *)ctx[0], &result, &began);
	if (!state || !plan_number(state))
		return 0;
	u64 now = bpf_ktime_get_ns();
	if (began == CALL_UNSEEN) {
		begin_call(state);
		call_args((void *)ctx[0], state->followed.abi, state->call.args);
		state->call.entered_at = now;
	}
	// The program never sees the result of a call that SIGKILL ends.
	bool killed = (is_restart(result) || result == -EINTR) && is_being_killed(bpf_get_current_task_btf());
	finish_call(state, killed ? 0 : result, now - state->call.entered_at, killed, began == CALL_INHERITED);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(u64 *ctx)
{
	struct task_state *state = state_of(bpf_get_current_task_btf());
	if (!state || plan_at(plan_number(state))->fetches[0].extent != EXTENT_PROGRAM || !ring_has_room())
		return 0;
	struct linux_binprm *program = (void *)ctx[2];
	struct span span = {
		.address = (u64)BPF_CORE_READ(program, filename),
		.size = LARGE_PIECE,
		.is_string = true,
		.in_kernel = true,
	};
	if (send_piece(&state->followed, &span) == SENT)
		state->call.pieces |= 1;
	return 0;
}

static __always_inline int send_own_trap(struct task_state *state, u32 kind, u32 detail, struct trap_record *record, bool in_syscall)
{
	record->has_stack = with_stacks && send_stack(&state->followed, in_syscall, false);
	fill_head(&record->head, kind, bpf_get_current_task_btf(), &state->followed);
	record->head.detail = detail;
	return send_trap(record);
}

SEC("tp_btf/signal_deliver")
int on_signal(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	struct trap_record record = {};
	s32 code;
	u32 number = state && !frozen ? delivered_signal(task, ctx, &code) : 0;
	if (!state || !number || !(shown_signals & SIGNAL_BIT(number)))
		return 0;
	void *info = (void *)ctx[1];
	if ((u32)ctx[0] == SIGKILL)
		info = queued_info(&task->pending, number) ?: queued_info(&task->signal->shared_pending, number);
	record.has_info = info && !bpf_probe_read_kernel(record.info, sizeof record.info, info);
	return send_own_trap(state, RECORD_SIGNAL, number, &record, call_number(user_regs(task)) >= 0);
}

static __always_inline int on_fault(u64 *ctx, bool major)
{
	struct task_state *state = state_of(bpf_get_current_task_btf());
	// A fault within a call is part of that call.
	if (!state || frozen || state->followed.call_state == CALL_ENTERED)
		return 0;
	struct trap_record record = {.address = ctx[REGISTER_WORDS + 1]}; // bpf_perf_event_data.addr
	return send_own_trap(state, RECORD_FAULT, major, &record, false);
}

SEC("perf_event")
int on_minor_fault(u64 *ctx) { return on_fault(ctx, false); }

SEC("perf_event")
int on_major_fault(u64 *ctx) { return on_fault(ctx, true); }

// A call that is under way when the trace ends. User space reads its memory and its stack.
struct pending_record {
	struct record_head head;
	struct call call;
	struct entry entry;
	u64 registers[REGISTER_WORDS];
	u32 compat;
};

// Too large for the stack. The iterator runs once.
struct pending_record pending;

SEC("iter/task")
int list_pending(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct task_state *state = task ? state_of(task) : NULL;
	if (!state || !plan_number(state))
		return 0;
	struct followed *followed = &state->followed;
	if (followed->call_state != CALL_ENTERED && followed->call_state != CALL_INHERITED)
		return 0;
	fill_head(&pending.head, RECORD_CALL, task, followed);
	pending.call = state->call;
	bpf_probe_read_kernel(&pending.entry, sizeof pending.entry, &state->entry);
	pending.call.nr = followed->nr;
	pending.call.abi = followed->abi;
	pending.call.inherited = followed->call_state == CALL_INHERITED;
	call_args(user_regs(task), followed->abi, pending.call.args);
	bpf_probe_read_kernel(pending.registers, sizeof pending.registers, user_regs(task));
	pending.compat = runs_32_bit_code(task, pending.registers);
	bpf_seq_write(ctx->meta->seq, &pending, sizeof pending);
	return 0;
}

EXPORT_TYPE(enum, own_record);
EXPORT_TYPE(struct, call);
EXPORT_TYPE(struct, plan);
EXPORT_TYPE(struct, call_record);
EXPORT_TYPE(struct, trap_record);
EXPORT_TYPE(struct, named_record);
EXPORT_TYPE(struct, pending_record);
