// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Samples page faults, and counts and samples signals.
#pragma once
#include "follow.h"
#include "sampler.h"
#include "signals.h"

// A fault or a signal.
struct trap_record {
	struct record_head head;
	u64 time, address, wait_ns;
	u32 weight, signal;
	s32 code;
	u8 has_stack, major, file_backed;
};

static __always_inline void send_trap(struct task_struct *task, struct task_state *state, u32 kind,
				      struct trap_record *record, bool in_syscall)
{
	record->has_stack = send_own_stack(state, in_syscall);
	fill_head(&record->head, kind, task, &state->followed);
	if (!ring_has_room() || bpf_ringbuf_output(&records, record, sizeof *record, BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&lost_samples, 1);
}

// The software perf events fire just where the kernel accounts a fault, on every architecture, and
// know whether it was major. The totals come from that accounting; this adds only the sites.
static __always_inline int on_fault(u64 *ctx, bool major)
{
	if (target_cgroup)
		track_cgroup();
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	if (!state || state->calibrating)
		return 0;
	bool in_syscall = state->followed.call_state == CALL_ENTERED;
	// Halfway through exec, the registers belong to one image and the memory to another.
	if ((in_syscall && state->followed.role == ROLE_EXEC) || !is_watched(&state->followed)) {
		add_to_timeline(CROSSING_FAULT);
		return 0;
	}
	struct trap_record record = {
		.time = bpf_ktime_get_ns(),
		.address = ctx[REGISTER_WORDS + 1], // bpf_perf_event_data.addr
		.wait_ns = major ? state->fault_wait_ns : 0,
		.major = major,
	};
	state->fault_wait_ns = 0;
	struct pt_regs *regs = user_regs(task);
	u64 signature = mix(mix(place_signature(regs), caller_signature(regs)), major);
	record.weight = sample_weight(CROSSING_FAULT, signature, record.wait_ns >= SLOW_NS, record.time);
	if (record.weight) {
		struct mapping mapping;
		find_mapping(task, record.address, &mapping);
		record.file_backed = mapping.file != 0;
		send_trap(task, state, RECORD_FAULT, &record, in_syscall);
	}
	state->sampling_ns += bpf_ktime_get_ns() - record.time;
	return 0;
}

SEC("perf_event")
int on_minor_fault(u64 *ctx) { return on_fault(ctx, false); }

SEC("perf_event")
int on_major_fault(u64 *ctx) { return on_fault(ctx, true); }

SEC("tp_btf/signal_deliver")
int on_signal(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	struct trap_record record = {};
	if (!state || state->calibrating || !(record.signal = delivered_signal(task, ctx, &record.code)))
		return 0;
	count_event(state, EVENT(EVENT_SIGNAL, record.signal), 0, 0);
	struct pt_regs *regs = user_regs(task);
	record.time = bpf_ktime_get_ns();
	record.weight = sample_weight(CROSSING_SIGNAL, mix(place_signature(regs), record.signal), false, record.time);
	if (record.weight && is_watched(&state->followed))
		send_trap(task, state, RECORD_SIGNAL, &record, call_number(regs) >= 0);
	return 0;
}

EXPORT_TYPE(struct, trap_record);
