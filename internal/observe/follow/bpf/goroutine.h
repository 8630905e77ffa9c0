// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The Go runtime leaves a goroutine's stack for the thread's own to map memory, grow that stack or
// call C. The user's frames are then on the stack that it left, which is found and copied here.
#pragma once
#include "records.h"

// Where a goroutine stopped, and the part of its stack that is in use.
struct goroutine {
	u64 pc, sp, start, size;
};

// The stack's bytes follow the record, and the thread's next record of a stack goes with it.
struct goroutine_record {
	struct record_head head;
	struct goroutine goroutine;
};

// runtime.g begins alike in every release. The place of curg in runtime.m varies a little.
enum { G_LOW = 0, G_HIGH = 8, G_THREAD = 48, G_SP = 56, G_PC = 64, M_FIRST_CURG = 176, M_LAST_CURG = 208 };
// The frame that switched stacks lies just below the stack pointer that it recorded.
enum { SWITCHING_FRAME = 64 };

// user_word gives 0 for what it cannot read, and spares small numbers the cost of a failed read.
static __always_inline u64 user_word(u64 address)
{
	u64 word = 0;
	if (address >= 1 << 16 && address < 1ULL << 48 && !(address & 7))
		bpf_probe_read_user(&word, sizeof word, (void *)address);
	return word;
}

// thread_of_g0 returns the runtime.m that has g as its own stack's goroutine, or 0.
static __always_inline u64 thread_of_g0(u64 g)
{
	u64 m = user_word(g + G_THREAD);
	return m && user_word(m) == g ? m : 0;
}

// find_goroutine reports whether the current thread has left a goroutine's stack.
__noinline int find_goroutine(struct goroutine *found)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u64 g0 = goroutine_pointer(user_regs(task)), m = thread_of_g0(g0);
#ifdef __TARGET_ARCH_x86
	if (!m) // C code has its own use for the register
		m = thread_of_g0(g0 = user_word(thread_pointer(task) - 8));
#endif
	if (!m || !found)
		return false;
#pragma clang loop unroll(disable)
	for (u64 field = M_FIRST_CURG; field <= M_LAST_CURG; field += 8) {
		u64 g = user_word(m + field);
		if (g == g0 || user_word(g + G_THREAD) != m)
			continue;
		u64 sp = user_word(g + G_SP), high = user_word(g + G_HIGH);
		if (sp < user_word(g + G_LOW) + SWITCHING_FRAME || sp >= high)
			return false;
		*found = (struct goroutine){user_word(g + G_PC), sp, sp - SWITCHING_FRAME, high - sp + SWITCHING_FRAME};
		return true;
	}
	return false;
}

static __always_inline int copy_goroutine(struct followed *followed, struct goroutine *goroutine, const u64 capacity)
{
	struct goroutine_record *record = bpf_ringbuf_reserve(&records, sizeof *record + capacity, 0);
	if (!record)
		return false;
	fill_head(&record->head, RECORD_GOROUTINE, bpf_get_current_task_btf(), followed);
	record->goroutine = *goroutine;
	u64 size = goroutine->size;
	barrier_var(size);
	if (size > capacity)
		size = capacity;
	record->goroutine.size = bpf_probe_read_user(record + 1, size, (void *)goroutine->start) ? 0 : size;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

// send_goroutine sends a stack that the current thread has left.
__noinline int send_goroutine(struct followed *followed, struct goroutine *left, u64 most)
{
	if (!followed || !left)
		return false;
	struct goroutine goroutine = *left;
	if (goroutine.size <= 4 << 10 || most <= 4 << 10)
		return copy_goroutine(followed, &goroutine, 4 << 10);
	if (goroutine.size <= 16 << 10)
		return copy_goroutine(followed, &goroutine, 16 << 10);
	return copy_goroutine(followed, &goroutine, 64 << 10);
}

EXPORT_TYPE(struct, goroutine_record);
