// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Runs at the hardware breakpoints that user space lays on the rules' functions and on Go's scheduler.
#pragma once

#include "count.h"

struct breakpoint {
	u32 rules; // whose function begins here
	u32 kind;  // or else KIND_GO_YIELD or KIND_GO_PREEMPT
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, u64); // its address
	__type(value, struct breakpoint);
} breakpoints SEC(".maps");

u64 entry_hits;

// Go asks a goroutine to yield by putting this in place of its stack's limit.
enum { G_STACK_GUARD = 16, STACK_PREEMPT = -1314 };

SEC("perf_event")
int on_breakpoint(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	struct pt_regs *regs = user_regs(task);
	u64 pc = user_pc(regs);
	struct breakpoint *hit = state ? bpf_map_lookup_elem(&breakpoints, &pc) : NULL;
	if (!state || !hit)
		return 0;
	if (hit->rules) {
		entry_hits++;
		__sync_fetch_and_or(&entered, hit->rules);
		__sync_fetch_and_or(&entered_in_scope, in_scope(task, state, hit->rules));
	} else if (hit->kind == KIND_GO_YIELD || user_word(goroutine_pointer(regs) + G_STACK_GUARD) == STACK_PREEMPT) {
		u32 rules = function_rules & (kind_rules[KIND_VOLUNTARY] | kind_rules[KIND_INVOLUNTARY]);
		count_here(CROSSING(hit->kind, 0), in_scope(task, state, rules), 1, false);
	}
	return 0;
}

EXPORT_TYPE(struct, breakpoint);
