// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Tells which signals count as delivered, in the same way as the ptrace backend.
#pragma once
#include "kernel.h"

#define SIGNAL_BIT(number) (1ULL << (((number)-1) & 63))
// SIGCHLD, SIGCONT, SIGURG and SIGWINCH.
#define IGNORED_BY_DEFAULT (SIGNAL_BIT(17) | SIGNAL_BIT(18) | SIGNAL_BIT(23) | SIGNAL_BIT(28))
enum { SIG_DFL, SIG_IGN };

// delivered_signal takes signal_deliver's arguments, and returns the signal to count or 0.
static __always_inline u32 delivered_signal(struct task_struct *task, u64 *ctx, s32 *code)
{
	u32 number = ctx[0];
	struct kernel_siginfo *info = (void *)ctx[1];
	struct k_sigaction *action = (void *)ctx[2];

	*code = 0;
	if (number == SIGKILL) {
		// The kernel answers a fatal signal by killing each thread, and leaves it pending.
		number = task->signal->group_exit_code & 0x7f;
		u64 pending = task->pending.signal.sig[0];
		if (task->pid == task->tgid)
			pending |= task->signal->shared_pending.signal.sig[0];
		return number != SIGKILL && pending & SIGNAL_BIT(number) ? number : 0;
	}
	if (info)
		*code = BPF_CORE_READ(info, si_code);
	u64 handler = action ? (u64)BPF_CORE_READ(action, sa.sa_handler) : SIG_DFL;
	if (handler == SIG_IGN || (handler == SIG_DFL && SIGNAL_BIT(number) & IGNORED_BY_DEFAULT))
		return 0;
	return number;
}

// deliverable_signals returns the set of signals that await the task, bit 0 for signal 1.
static __always_inline u64 deliverable_signals(struct task_struct *task)
{
	return (task->pending.signal.sig[0] | task->signal->shared_pending.signal.sig[0]) & ~task->blocked.sig[0];
}

// forbids_restart reports whether the first of some signals has a handler without SA_RESTART.
__noinline int forbids_restart(u64 signals)
{
	const u64 sa_restart = 0x10000000;
	for (u32 i = 0; i < 64; i++) {
		if (!(signals >> i & 1))
			continue;
		struct task_struct *task = bpf_get_current_task_btf();
		void *actions = (void *)BPF_CORE_READ(task, sighand) + bpf_core_field_offset(struct sighand_struct, action);
		struct k_sigaction *action = actions + i * bpf_core_type_size(struct k_sigaction);
		return (u64)BPF_CORE_READ(action, sa.sa_handler) > SIG_IGN && !(BPF_CORE_READ(action, sa.sa_flags) & sa_restart);
	}
	return false;
}
