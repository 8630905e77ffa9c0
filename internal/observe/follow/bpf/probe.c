// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The smallest program that follows a target. Loading it tells whether this kernel and these
// privileges will do, and the Go types of the shared records are generated from it.
#define RING_BYTES (64 << 10)
#include "records.h"

struct task_state {
	struct followed followed;
};

#include "follow.h"

static __always_inline void on_follow(struct task_struct *task, struct task_state *state) {}
static __always_inline void on_unfollow(struct task_struct *task, struct task_state *state) {}

SEC("tp_btf/sys_enter")
int on_sys_enter(u64 *ctx)
{
	enter_call(ctx[1]);
	return 0;
}

SEC("tp_btf/sys_exit")
int on_sys_exit(u64 *ctx)
{
	s64 result = ctx[1];
	enum call_state began;
	exit_call((void *)ctx[0], &result, &began);
	return 0;
}
