// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Sums up a stack so that two with one fingerprint have the same callers.
//
// Copying every stack out of the kernel cannot keep up with a busy thread. So each word that may
// be a return address goes into a hash, with its place, and only a stack with a new hash is sent.
// Taking data for a return address costs one more copy. The reverse would merge two stacks, so
// every doubt counts for the address.
#pragma once
#include "mappings.h"
#include "stack.h"

#define CHUNK_WORDS 16
#define CHUNK_BYTES (CHUNK_WORDS * 8)
#define MAPPINGS_REACH (1ULL << 42) // how far from the first library the others may lie


// follows_call tells the addresses in libraries from the pointers to data that lie among them.
static __always_inline bool follows_call(u64 address)
{
	u64 code;
	if (bpf_probe_read_user(&code, sizeof code, (void *)(address - sizeof code)))
		return true;
#ifdef __TARGET_ARCH_x86
#define INDIRECT_CALL(length) ((code >> (64 - 8 * (length)) & 0x38ff) == 0x10ff)
	return (u8)(code >> 24) == 0xe8 || INDIRECT_CALL(2) || INDIRECT_CALL(3) || INDIRECT_CALL(4) || INDIRECT_CALL(6) ||
	       INDIRECT_CALL(7);
#else
	return code >> 58 == 0x25 || (code >> 32 & 0xfefff000) == 0xd63f0000;
#endif
}

// Reading the target's memory is most of the cost, so the answers are kept. Each is a hash of the
// address and of whose it is, with the answer in its lowest bit.
#define KEPT_ANSWERS 4096
u64 answers[KEPT_ANSWERS];

static __always_inline bool is_return_address(u64 address, u64 owner)
{
	u64 key = mix(owner, address), slot = (key >> 32) % KEPT_ANSWERS;
	u64 answer = answers[slot];
	if ((answer ^ key) > 1)
		answers[slot] = answer = (key & ~1) | follows_call(address);
	return answer & 1;
}

struct scan {
	u64 hash, start, size;
	u64 owner; // changes whenever the addresses may have come to mean something else
	u64 code, code_size, mappings;
	u64 narrow; // 32-bit words are too short to tell from data, so all of them count
};

__noinline int scan_word(struct scan *scan, u64 word, u64 place)
{
	if (!scan)
		return 0;
#ifndef __TARGET_ARCH_x86
	word &= (1ULL << 48) - 1; // without its signature
#endif
	if (scan->narrow || word - scan->code < scan->code_size ||
	    (word - scan->mappings < 2 * MAPPINGS_REACH && word - scan->start >= scan->size && is_return_address(word, scan->owner)))
		scan->hash = mix(mix(scan->hash, word), place);
	return 0;
}

static long scan_chunk(u64 index, struct scan *scan)
{
	u64 words[CHUNK_WORDS], place = scan->start + (u32)index * CHUNK_BYTES;
	if (bpf_probe_read_user(words, sizeof words, (void *)place))
		return 0;
#pragma clang loop unroll(full)
	for (int i = 0; i < CHUNK_WORDS; i++)
		if (words[i] >= 1 << 16)
			scan_word(scan, words[i], place + i);
	return 0;
}

static __always_inline void scan_stack(struct scan *scan, u64 start, u64 size)
{
	scan->start = start & -CHUNK_BYTES;
	scan->size = (size < 4 * STACK_MAX ? size : 4 * STACK_MAX) + start % CHUNK_BYTES;
	bpf_loop((scan->size + CHUNK_BYTES - 1) / CHUNK_BYTES, scan_chunk, scan, 0);
}

// fingerprint mixes the current thread's user stack into *hash.
__noinline int fingerprint(u64 *hash)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = user_regs(task);
	struct mm_struct *mm = task->mm;
	if (!hash)
		return 0;
	struct scan scan = {
		.hash = mix(mix(mix(*hash, user_pc(regs)), regs->sp), *code_generation(task)),
		.owner = mix(*hash, *code_generation(task)),
		.code = mm->start_code,
		.code_size = mm->end_code - mm->start_code + 1,
		.mappings = mm->mmap_base - MAPPINGS_REACH,
		.narrow = mm->start_stack < 1ULL << 32,
	};
#ifndef __TARGET_ARCH_x86
	scan.hash = mix(scan.hash, regs->regs[30]);
#endif
	scan_stack(&scan, regs->sp, stack_depth(task, regs, regs->sp));
	struct goroutine goroutine = {};
	if (find_left_stack(&goroutine)) {
		scan.hash = mix(scan.hash, goroutine.pc);
		scan_stack(&scan, goroutine.start, goroutine.size);
	}
	*hash = scan.hash;
	return 0;
}
