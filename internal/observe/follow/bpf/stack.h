// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Copies a thread's registers and stack for user space to unwind.
#pragma once
#include "goroutine.h"
#include "python.h"
#include "records.h"

#define STACK_CHUNK 1024
#define STACK_MAX (64 << 10)
#define STACK_UNKNOWN (16 << 10) // when nothing tells where the stack ends
// When the reader is behind. It must reach past libc to the caller, and printf to an unbuffered
// stream has over 10 KiB of frames.
#define STACK_SQUEEZED (12 << 10)

// The stack's bytes follow the record.
struct stack_record {
	struct record_head head;
	u64 registers[REGISTER_WORDS];
	u32 skip; // bytes that precede the stack pointer
	u32 size; // bytes from the stack pointer on
	u32 in_syscall, compat;
};

// stack_depth guesses how far above sp the stack ends, from what each kind of thread keeps there.
static __always_inline u64 stack_depth(struct task_struct *task, struct pt_regs *regs, u64 sp)
{
	if (sp - task->sas_ss_sp < task->sas_ss_size)
		return task->sas_ss_sp + task->sas_ss_size - sp;
	u64 depth = task->mm->start_stack - sp;
	if (depth < 4 * STACK_MAX)
		return depth + 16;

	struct {
		u64 low, high;
	} goroutine;
	if (!bpf_probe_read_user(&goroutine, sizeof goroutine, (void *)goroutine_pointer(regs))) {
		u64 size = goroutine.high - goroutine.low;
		bool plausible = size >= 2048 && size <= 1 << 30 && !(size & (size - 1)) && !(goroutine.low & 2047);
		if (plausible && sp - goroutine.low < size)
			return goroutine.high - sp;
	}
	// A pthread's control block lies just above its stack.
	depth = thread_pointer(task) - sp;
	return depth < 4 * STACK_MAX ? depth : STACK_UNKNOWN;
}

// A signal's frame names the alternate stack that it lies on, and so far above that has the stack
// pointer of what it interrupted. Above the frame are the FPU's registers, whose size varies.
#ifdef __TARGET_ARCH_x86
#define SAVED_SP_DISTANCE 144
#else
#define SAVED_SP_DISTANCE 416
#endif
#define SIGNAL_FRAME_WORDS 2048

struct signal_search {
	u64 low, size, found;
};

static long visit_signal_word(u32 index, struct signal_search *search)
{
	u64 at = ((search->low + search->size) & -8ULL) - SAVED_SP_DISTANCE - 8ULL * index;
	if (user_word(at) != search->low || user_word(at + 16) != search->size)
		return at <= search->low;
	search->found = user_word(at + SAVED_SP_DISTANCE);
	return 1;
}

// find_left_stack reports whether the current thread has left another stack for this one: a
// goroutine's, or the one that a signal interrupted.
__noinline int find_left_stack(struct goroutine *found)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = user_regs(task);
	struct signal_search search = {task->sas_ss_sp, task->sas_ss_size};
	if (!found)
		return false;
	if (regs->sp - search.low >= search.size)
		return find_goroutine(found);
	bpf_loop(SIGNAL_FRAME_WORDS, visit_signal_word, &search, 0);
	*found = (struct goroutine){.start = search.found, .size = stack_depth(task, regs, search.found)};
	return search.found != 0;
}

// The verifier needs capacity to be a constant.
static __always_inline int copy_stack(struct followed *followed, u32 in_syscall, u64 size, const u64 capacity)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = user_regs(task);
	struct stack_record *record = bpf_ringbuf_reserve(&records, sizeof *record + capacity, 0);
	if (!record)
		return false;
	fill_head(&record->head, RECORD_STACK, task, followed);
	bpf_probe_read_kernel(record->registers, sizeof record->registers, regs);
	record->in_syscall = in_syscall;
	record->compat = runs_32_bit_code(task, record->registers);
	record->skip = 0;

	u8 *bytes = (u8 *)(record + 1);
	u64 sp = regs->sp;
	barrier_var(size);
	if (size > capacity)
		size = capacity;
	record->size = size;
	if (bpf_probe_read_user(bytes, size, (void *)sp)) {
		// An untouched page, as in a large local buffer, fails a whole read. In chunks it reads as zeros.
		record->skip = sp % STACK_CHUNK;
#pragma clang loop unroll(disable)
		for (u64 at = 0; at < capacity; at += STACK_CHUNK)
			bpf_probe_read_user(bytes + at, STACK_CHUNK, (void *)(sp - sp % STACK_CHUNK + at));
	}
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

// send_stack sends the current thread's user stack, and returns whether it did: Thread.Trace is
// then that stack until the thread sends another. With whole false, it is cut short under pressure.
__noinline int send_stack(struct followed *followed, u32 in_syscall, u32 whole)
{
	struct task_struct *task = bpf_get_current_task_btf();
	if (!followed || followed->before_exec || !task->mm || !ring_has_room())
		return false;
	u64 size = stack_depth(task, user_regs(task), user_regs(task)->sp);
	if (!whole && size > STACK_SQUEEZED && ring_eighths_used() >= 3)
		size = STACK_SQUEEZED;
	send_python_frames(followed);
	struct goroutine left = {};
	if (find_left_stack(&left))
		send_goroutine(followed, &left, size == STACK_SQUEEZED ? 4 << 10 : STACK_MAX);

	if (size <= 1 << 10)
		return copy_stack(followed, in_syscall, size, 1 << 10);
	if (size <= 4 << 10)
		return copy_stack(followed, in_syscall, size, 4 << 10);
	if (size <= 8 << 10)
		return copy_stack(followed, in_syscall, size, 8 << 10);
	if (size <= STACK_SQUEEZED)
		return copy_stack(followed, in_syscall, size, STACK_SQUEEZED);
	if (size <= 20 << 10)
		return copy_stack(followed, in_syscall, size, 20 << 10);
#ifdef DEEP_STACKS
	if (size > STACK_MAX)
		return copy_stack(followed, in_syscall, size, 4 * STACK_MAX);
#endif
	return copy_stack(followed, in_syscall, size, STACK_MAX);
}

EXPORT_TYPE(struct, stack_record);
