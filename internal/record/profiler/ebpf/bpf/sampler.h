// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Chooses the crossings whose stacks are copied, and the number that each stands for.
//
// Crossings that look alike share a slot, which cuts them into blocks and picks one of each block
// at random, weighted by the block's size. A timed call takes up as much of a block as it stands for.
// That is unbiased whatever pattern the program has, and
// exact but for the last block. Blocks are of one crossing until the run, the rate and the slot's
// own count have all grown, so short runs, slow programs and rare sites lose nothing.
#pragma once
#include "follow.h"
#include "state.h"

#define SLOT_BITS 13
// A block is at most this fraction of the run so far, which keeps a line's share within a point.
#define BLOCKS_PER_RUN 4096
#define BLOCKS_PER_SLOT 8
#define PACE_WINDOW_NS 20000000
// A call or a wait that takes this long is always sampled: they are few, and hold most of the time.
#define SLOW_NS 1000000
#define MOST_SEEN 0xffff
// So many of the first calls of each name are all sampled.
#define NEW_NAME_CALLS 10000
// Stacks are aligned to 2 KiB at least, so these bits of sp tell depth whatever the thread.
#define DEPTH_BITS 0x7ff
// How far a wrapper's caller may be from it, to be taken for code.
#define NEARBY_CODE (64 << 20)
// From so many eighths of the ring on, each further eighth keeps a quarter of the samples. Calls
// matter most, and those of a name that is still rare most of all.
enum { THIN_OTHERS_FROM = 2, THIN_CALLS_FROM = 4, THIN_RARE_CALLS_FROM = 6, RARE_NAME_CALLS = 500 };

// The time between one CPU's samples that is aimed for in a long run.
const volatile u64 sample_gap_ns = 1000000;

struct slot {
	u16 seen, left, pick, size;
};

struct pace {
	u64 window_since, total_before_window, block_size;
};

struct cpu_state {
	u64 totals[CROSSINGS];
	u64 skipped[CROSSINGS];
	struct pace paces[CROSSINGS];
	struct slot slots[1 << SLOT_BITS];
};

// Indexed by CPU: an entry is too large for a per-CPU map.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct cpu_state);
} cpu_states SEC(".maps");

u32 name_counts[CALL_SLOTS];

static __always_inline bool is_new_name(struct task_state *state)
{
	return name_counts[state->followed.slot % CALL_SLOTS] < NEW_NAME_CALLS && !state->calibrating && is_watched(&state->followed);
}

static __always_inline struct cpu_state *this_cpu(void)
{
	u32 cpu = bpf_get_smp_processor_id();
	return bpf_map_lookup_elem(&cpu_states, &cpu);
}

static __always_inline void add_to_timeline(enum crossing kind)
{
	struct cpu_state *cpu = this_cpu();
	if (cpu)
		cpu->totals[kind]++;
}


static __always_inline u64 smaller(u64 a, u64 b) { return a < b ? a : b; }

static __always_inline void begin_block(struct slot *slot, struct pace *pace, u64 total, u64 now)
{
	u64 elapsed = now - pace->window_since;
	if (elapsed > PACE_WINDOW_NS) {
		pace->block_size = pace->window_since ? (total - pace->total_before_window) * sample_gap_ns / elapsed : ~0ULL;
		pace->window_since = now;
		pace->total_before_window = total;
	}
	u32 size = smaller(smaller(total / BLOCKS_PER_RUN, slot->seen / BLOCKS_PER_SLOT), pace->block_size) ?: 1;
	slot->seen = smaller(slot->seen + size, MOST_SEEN);
	slot->size = slot->left = size;
	slot->pick = size > 1 ? bpf_get_prandom_u32() % size : 0;
}

// When the reader falls behind, samples are thinned at random and the others weigh more.
static __always_inline u32 thinned(u32 weight, u64 from)
{
	u64 used = ring_eighths_used();
	if (used < from)
		return weight;
	u32 one_in = 4 << 2 * smaller(used - from, 3);
	return bpf_get_prandom_u32() % one_in ? 0 : weight * one_in;
}

// take_from_block returns the weight that falls to the next so many crossings of a slot.
static __always_inline u32 take_from_block(struct slot *slot, u32 count)
{
	u32 before = slot->left;
	slot->left = before - count;
	return slot->left <= slot->pick && slot->pick < before ? slot->size : 0;
}

// draw_weight returns the weight of a sample of some crossings, or 0 if none is to be taken.
__noinline int draw_weight(u64 kind, u64 signature, u32 count, u64 now)
{
	struct cpu_state *cpu = this_cpu();
	if (!cpu || kind >= CROSSINGS)
		return 0;
	struct slot *slot = &cpu->slots[mix(signature, kind) >> (64 - SLOT_BITS)];
	u32 first = smaller(count, slot->left), weight = take_from_block(slot, first), rest = count - first;
	if (!rest)
		return weight;
	begin_block(slot, &cpu->paces[kind], cpu->totals[kind], now);
	if (rest < slot->left)
		return weight + take_from_block(slot, rest);
	slot->seen = smaller(slot->seen + rest - slot->left, MOST_SEEN);
	slot->left = 0;
	return weight + rest;
}

// settle_weight counts some crossings, and returns the weight of their sample once it has been thinned.
static __always_inline u32 settle_weight(enum crossing kind, u32 count, u32 weight, u64 thin_from)
{
	struct cpu_state *cpu = this_cpu();
	if (!cpu)
		return 0;
	cpu->totals[kind] += count;
	weight = weight ? thinned(weight, thin_from) : 0;
	cpu->skipped[kind] += count - !!weight;
	return weight;
}

static __always_inline u32 sample_weight(enum crossing kind, u64 signature, bool always, u64 now)
{
	return settle_weight(kind, 1, always ? 1 : draw_weight(kind, signature, 1, now), kind == CROSSING_FAULT ? THIN_OTHERS_FROM : THIN_CALLS_FROM);
}

// send_own_stack is send_stack for the profiler, whose CPU sampler may interrupt it.
static __always_inline bool send_own_stack(struct task_state *state, bool in_syscall)
{
	state->sending = true;
	bool sent = send_stack(&state->followed, in_syscall, false);
	state->sending = false;
	return sent;
}

// Halfway through exec, the registers belong to one image and the memory to another.
static __always_inline bool has_user_stack(struct task_struct *task, struct task_state *state)
{
	return !(task->flags & PF_EXITING) && !state->sending && !state->calibrating && !(in_call(state) && state->followed.role == ROLE_EXEC);
}

static __always_inline u64 place_signature(struct pt_regs *regs) { return mix(user_pc(regs), regs->sp & DEPTH_BITS); }

static __always_inline u64 sum_return_addresses(const u64 *words, const int count, u64 code, u64 code_size)
{
	u64 sum = 0;
#pragma clang loop unroll(full)
	for (int i = 0; i < count; i++) {
		// Halved, it is negative only within the code. A branch here would take the verifier ages.
		s64 to_end = ((words[i] - code) >> 1) - (code_size >> 1);
		s64 inside = to_end >> 63;
		barrier_var(inside);
		sum += to_end & inside;
		barrier_var(sum); // or clang spills every term, past the stack that older kernels allow
	}
	return sum;
}

#define CALLER_WORDS 12
#define STATIC_CALLER_WORDS 32

// Two callers of write can share both pc and sp. What tells them apart is a return address near
// the top of the stack, among data that keeps changing; so only words within the program count.
__noinline u64 callers_near(u64 pc, u64 sp)
{
	struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	u64 code = mm->start_code, code_size = mm->end_code - code;
	u64 words[STATIC_CALLER_WORDS], signature = 0;
	// A program that enters the kernel by itself, as Go does, has several wrappers to look past.
	if (pc - code < code_size && !bpf_probe_read_user(words, sizeof words, (void *)sp))
		return sum_return_addresses(words, STATIC_CALLER_WORDS, code, code_size);
	bpf_probe_read_user(words, CALLER_WORDS * sizeof(u64), (void *)sp);
#ifdef __TARGET_ARCH_x86
	// A wrapper without a frame has its caller on top, which may be in a library.
	if (words[0] - pc + NEARBY_CODE < 2 * NEARBY_CODE)
		signature = words[0];
#endif
	return signature + sum_return_addresses(words, CALLER_WORDS, code, code_size);
}

static __always_inline u64 caller_signature(struct pt_regs *regs)
{
	u64 signature = callers_near(user_pc(regs), regs->sp);
#ifdef __TARGET_ARCH_arm64
	signature += regs->regs[30];
#endif
	return signature;
}
