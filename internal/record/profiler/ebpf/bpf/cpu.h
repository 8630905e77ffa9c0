// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Samples where the target's threads are running, in their own code and in the kernel.
#pragma once

#include "task_interrupts.h"
#include "sampler.h"

// It is under a millisecond, so that no call of that length passes between two samples.
const volatile u64 sample_period_ns;
// Only one sample in so many is sent, on a large host.
const volatile u32 sample_stride = 1;

#define KERNEL_FRAMES 40

// head.detail is the size of kernel_frames, which is 0 in user code.
struct cpu_record {
	struct record_head head;
	u64 time;
	u32 weight;
	s32 nr; // of the call that it is in, or -1
	u8 abi, has_stack, in_interrupt;
	u64 kernel_frames[KERNEL_FRAMES];
};

// How often each process of a host has been found in the kernel, by its id. User space takes them away.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, u32);
	__type(value, u32);
} kernel_samples SEC(".maps");

static __always_inline void count_kernel_sample(u32 pid)
{
	u32 first = 1, *count = bpf_map_lookup_elem(&kernel_samples, &pid);
	if (count)
		++*count;
	else
		bpf_map_update_elem(&kernel_samples, &pid, &first, BPF_NOEXIST);
}

static __always_inline bool was_in_kernel(u64 *ctx)
{
#ifdef __TARGET_ARCH_x86
	return (s64)ctx[16] < 0; // rip
#else
	return (s64)ctx[32] < 0; // pc
#endif
}

SEC("perf_event")
int on_cpu_sample(u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = state_of(task);
	if (!state || frozen)
		return 0;
	u64 now = bpf_ktime_get_ns();
	bool in_kernel = was_in_kernel(ctx);
	state->in_own_interrupt = true;
	if (in_call(state) && !state->sampled_at) {
		state->sampled_at = now;
		state->interrupt_at_sample = state->interrupt_ns + state->sampling_ns;
	}
	if (target_host && in_kernel)
		count_kernel_sample(state->followed.pid);
	if (!is_watched(&state->followed) || state->sending || state->calibrating || bpf_get_prandom_u32() % sample_stride)
		return 0;
	u32 weight = thinned(sample_stride, THIN_OTHERS_FROM);
	s32 nr = in_kernel ? call_number(user_regs(task)) : -1;
	bool has_stack = weight && has_user_stack(task, state) && send_own_stack(state, nr >= 0);
	struct cpu_record *record = weight && ring_has_room() ? bpf_ringbuf_reserve(&records, sizeof *record, 0) : NULL;
	if (!record)
		return 0;
	fill_head(&record->head, RECORD_CPU, task, &state->followed);
	record->time = now;
	record->weight = weight;
	record->nr = nr;
	record->abi = call_abi(task, nr);
	record->has_stack = has_stack;
	record->in_interrupt = THIS_CONTEXT->in_softirq;
	long size = in_kernel ? bpf_get_stack(ctx, record->kernel_frames, sizeof record->kernel_frames, 0) : 0;
	record->head.detail = size > 0 ? size : in_kernel ? sizeof(u64) : 0;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}

EXPORT_TYPE(struct, cpu_record);
