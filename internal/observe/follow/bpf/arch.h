// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What differs between x86-64 and arm64: where the registers keep a call, and which ABI it came by.
#pragma once
#include "kernel.h"

// As package abi numbers them.
enum { ABI_X86_64, ABI_I386, ABI_X32, ABI_ARM64, ABI_ARM };

#ifdef __TARGET_ARCH_x86

#define REGISTER_WORDS 21
#define ABI_NATIVE ABI_X86_64
enum { TS_COMPAT = 2, X32_BIT = 0x40000000, USER32_CS = 0x23, CS_WORD = 17 };

// A 64-bit program can make 32-bit calls too, so the ABI belongs to the call and not the task.
static __always_inline u8 call_abi(struct task_struct *task, s32 nr)
{
	if (task->thread_info.status & TS_COMPAT)
		return ABI_I386;
	return nr > 0 && (nr & X32_BIT) ? ABI_X32 : ABI_X86_64;
}

static __always_inline s32 call_number(struct pt_regs *regs) { return regs->orig_ax; }
static __always_inline u64 user_pc(struct pt_regs *regs) { return regs->ip; }
static __always_inline u64 thread_pointer(struct task_struct *task) { return task->thread.fsbase; }
static __always_inline u64 goroutine_pointer(struct pt_regs *regs) { return regs->r14; }

static __always_inline bool runs_32_bit_code(struct task_struct *task, const u64 *words)
{
	return (u16)words[CS_WORD] == USER32_CS;
}

// The arguments are still in place when a call returns. The barriers keep clang from choosing
// between two field addresses, which the verifier would refuse.
static __always_inline void call_args(struct pt_regs *regs, u8 abi, u64 args[6])
{
	args[0] = regs->di, args[1] = regs->si, args[2] = regs->dx;
	args[3] = regs->r10, args[4] = regs->r8, args[5] = regs->r9;
	barrier();
	if (abi == ABI_I386) {
		args[0] = (u32)regs->bx, args[1] = (u32)regs->cx, args[2] = (u32)regs->dx;
		args[3] = (u32)regs->si, args[4] = (u32)regs->di, args[5] = (u32)regs->bp;
		barrier();
	}
}

#else

#define REGISTER_WORDS 34
#define ABI_NATIVE ABI_ARM64
enum { TIF_32BIT = 1 << 22 };

static __always_inline u8 call_abi(struct task_struct *task, s32 nr)
{
	return task->thread_info.flags & TIF_32BIT ? ABI_ARM : ABI_ARM64;
}

static __always_inline s32 call_number(struct pt_regs *regs) { return regs->syscallno; }
static __always_inline u64 user_pc(struct pt_regs *regs) { return regs->pc; }
static __always_inline u64 thread_pointer(struct task_struct *task) { return task->thread.uw.tp_value; }
static __always_inline u64 goroutine_pointer(struct pt_regs *regs) { return regs->regs[28]; }

static __always_inline bool runs_32_bit_code(struct task_struct *task, const u64 *words)
{
	return task->thread_info.flags & TIF_32BIT;
}

// The result overwrites x0, so the first argument comes from the kernel's copy.
static __always_inline void call_args(struct pt_regs *regs, u8 abi, u64 args[6])
{
	args[0] = regs->orig_x0, args[1] = regs->regs[1], args[2] = regs->regs[2];
	args[3] = regs->regs[3], args[4] = regs->regs[4], args[5] = regs->regs[5];
}

#endif

static __always_inline struct pt_regs *user_regs(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

// Tables indexed by call have one part for each of the architecture's ABIs, and end in a slot
// that all unknown numbers share.
#define CALLS_PER_ABI 640
#define CALL_SLOTS 2048 // a power of two, so that a mask proves an index to the verifier

static __always_inline u64 call_slot(u8 abi, s32 nr)
{
	u64 number = (u32)nr;
	if (abi == ABI_X32)
		number &= 0x3fffffff;
	u64 slot = (u64)(u8)(abi - ABI_NATIVE) * CALLS_PER_ABI + number;
	if (number >= CALLS_PER_ABI)
		slot = CALL_SLOTS - 1;
	barrier_var(slot);
	return slot % CALL_SLOTS;
}
