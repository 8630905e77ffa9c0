// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Copies a file of code that may be gone before user space can open it: a memfd, or one that is
// deleted or unmounted as soon as it has run. Kernels without bpf_dynptr_from_file do without.
#pragma once

#include "records.h"

struct bpf_dynptr {
	u64 opaque[2];
} __attribute__((aligned(8)));
struct bpf_iter_task_vma {
	u64 opaque[1];
} __attribute__((aligned(8)));

struct bpf_iter_num {
	u64 opaque[1];
} __attribute__((aligned(8)));

extern int bpf_iter_num_new(struct bpf_iter_num *numbers, int start, int end) __weak __ksym;
extern int *bpf_iter_num_next(struct bpf_iter_num *numbers) __weak __ksym;
extern void bpf_iter_num_destroy(struct bpf_iter_num *numbers) __weak __ksym;
extern int bpf_dynptr_from_file(struct file *file, u32 flags, struct bpf_dynptr *into) __weak __ksym;
extern int bpf_dynptr_file_discard(struct bpf_dynptr *file) __weak __ksym;
extern int bpf_iter_task_vma_new(struct bpf_iter_task_vma *areas, struct task_struct *task, u64 address) __weak __ksym;
extern struct vm_area_struct *bpf_iter_task_vma_next(struct bpf_iter_task_vma *areas) __weak __ksym;
extern void bpf_iter_task_vma_destroy(struct bpf_iter_task_vma *areas) __weak __ksym;

enum { TMPFS_MAGIC = 0x01021994, ELF_MAGIC = 0x464c457f };
#define CONTENT_CHUNK (16 << 10)
#define CONTENT_MAX (RING_BYTES / 2)

const volatile bool can_copy_files;
const volatile s64 young_since; // seconds since 1970

// One piece of the file that the thread's next mapping is of. head.detail is its offset.
struct content_record {
	struct record_head head;
	u8 bytes[CONTENT_CHUNK];
};

// The versions of files that need not be copied again.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, u64);
	__type(value, u8);
} copied_files SEC(".maps");

static __always_inline bool is_in_memory(struct inode *inode) { return BPF_CORE_READ(inode, i_sb, s_magic) == TMPFS_MAGIC; }

static __always_inline bool is_fleeting(struct inode *inode)
{
	return is_in_memory(inode) || !BPF_CORE_READ(inode, i_nlink) || BPF_CORE_READ(inode, i_ctime_sec) >= young_since;
}


static __always_inline bool copy_chunk(struct bpf_dynptr *file, struct followed *followed, u64 at, u64 size)
{
	struct content_record *record = bpf_ringbuf_reserve(&records, sizeof *record, 0);
	if (!record)
		return false;
	fill_head(&record->head, RECORD_CONTENT, bpf_get_current_task_btf(), followed);
	record->head.detail = at;
	u64 length = size - at;
	barrier_var(length);
	if (length > CONTENT_CHUNK)
		length = CONTENT_CHUNK;
	// Only the page cache can be read here.
	bool read = !bpf_dynptr_read(record->bytes, length, file, at, 0);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return read;
}

static __always_inline bool copy_file(struct bpf_dynptr *file, struct followed *followed, u64 size)
{
	u32 magic = 0;
	if (bpf_dynptr_read(&magic, sizeof magic, file, 0, 0) || magic != ELF_MAGIC)
		return false;
	struct bpf_iter_num chunks;
	int *chunk;
	bpf_iter_num_new(&chunks, 0, (size + CONTENT_CHUNK - 1) / CONTENT_CHUNK);
	while ((chunk = bpf_iter_num_next(&chunks)) && copy_chunk(file, followed, (u64)(u32)*chunk * CONTENT_CHUNK, size))
		;
	bpf_iter_num_destroy(&chunks);
	return !chunk;
}

// send_content sends the file that is mapped at an address, if that is called for, and returns
// whether it sent all of it.
__noinline int send_content(struct followed *followed, u64 address, u64 version)
{
	if (!can_copy_files || !followed || bpf_map_lookup_elem(&copied_files, &version))
		return false;
	bool whole = false;
	struct bpf_iter_task_vma areas;
	bpf_iter_task_vma_new(&areas, bpf_get_current_task_btf(), address);
	struct vm_area_struct *area = bpf_iter_task_vma_next(&areas);
	struct file *file = area && area->vm_start <= address ? area->vm_file : NULL;
	if (file) {
		struct inode *inode = BPF_CORE_READ(file, f_inode);
		u64 size = BPF_CORE_READ(inode, i_size);
		u64 room = RING_BYTES / 4 * 3 - bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA);
		if (size <= CONTENT_MAX && (s64)size < (s64)room && is_fleeting(inode)) {
			struct bpf_dynptr content;
			whole = !bpf_dynptr_from_file(file, 0, &content) && copy_file(&content, followed, size);
			bpf_dynptr_file_discard(&content);
		}
	}
	bpf_iter_task_vma_destroy(&areas);
	return whole;
}

EXPORT_TYPE(struct, content_record);
