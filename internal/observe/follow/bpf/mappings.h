// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Reports code as it is mapped, so that short-lived and replaced programs keep their names.
#pragma once
#include "files.h"

enum { PROT_EXEC = 4, MAP_ANONYMOUS = 0x20, PAGE_BYTES_32 = 4096 };

const volatile u64 page_bytes = 4096;

struct mapping {
	u64 start, end, offset;
	u64 file; // a kernel pointer, or 0
	u64 is_vdso;
};

// head.detail is 1 for the vDSO.
struct mapping_record {
	struct record_head head;
	u64 start, end, offset, inode;
	struct reversed_path path;
};

__noinline int send_mapping(struct followed *followed, struct mapping *mapping)
{
	if (!followed || !mapping || !mapping->end)
		return 0;
	struct mapping_record *record = bpf_ringbuf_reserve(&records, sizeof *record, 0);
	if (!record) {
		__sync_fetch_and_add(&lost_mappings, 1);
		return 0;
	}
	struct task_struct *task = bpf_get_current_task_btf();
	struct file *file = (void *)mapping->file;
	fill_head(&record->head, RECORD_MAPPED, task, followed);
	record->head.detail = mapping->is_vdso;
	record->start = mapping->start;
	record->end = mapping->end;
	record->offset = mapping->offset;
	record->inode = BPF_CORE_READ(file, f_inode, i_ino);
	record->path.size = record->path.whole = 0;
	if (file)
		read_path(task, file, &record->path);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}

static long read_area(struct task_struct *task, struct vm_area_struct *area, struct mapping *mapping)
{
	mapping->start = area->vm_start;
	mapping->end = area->vm_end;
	mapping->file = (u64)BPF_CORE_READ(area, vm_file);
	mapping->offset = mapping->file ? area->vm_pgoff * page_bytes : 0;
	return 0;
}

// find_mapping leaves mapping->end zero when nothing is there, or when the address space is locked.
static __always_inline void find_mapping(struct task_struct *task, u64 address, struct mapping *mapping)
{
	*mapping = (struct mapping){};
	bpf_find_vma(task, address, read_area, mapping, 0);
}

// send_image reports the three pieces of code that exec maps: program, interpreter and vDSO.
static __always_inline void send_image(struct task_struct *task, struct followed *followed)
{
	struct mapping mapping;
	u64 entry = user_pc(user_regs(task));

	find_mapping(task, task->mm->start_code, &mapping);
	// On an overlay file system the area holds a file of the layer beneath, with another path.
	mapping.file = (u64)BPF_CORE_READ(task, mm, exe_file);
	send_mapping(followed, &mapping);
	if (entry < mapping.start || entry >= mapping.end) {
		find_mapping(task, entry, &mapping);
		send_mapping(followed, &mapping);
	}
	find_mapping(task, (u64)BPF_CORE_READ(task, mm, context.vdso), &mapping);
	mapping.is_vdso = true;
	send_mapping(followed, &mapping);
}

// The calls that matter to following a target, by call_slot.
enum call_role { ROLE_NONE, ROLE_MMAP, ROLE_MMAP_PAGES, ROLE_MPROTECT, ROLE_EXEC, ROLE_EXIT, ROLE_SIGRETURN };
const volatile u8 call_roles[CALL_SLOTS];

// note_call works out once what the hooks at both ends of a call want to know of it.
static __always_inline void note_call(struct task_struct *task, struct followed *followed, s32 nr)
{
	u8 abi = call_abi(task, nr);
	u64 slot = call_slot(abi, nr);
	followed->nr = nr;
	followed->abi = abi;
	followed->slot = slot;
	followed->role = call_roles[slot];
}

static __always_inline u64 slot_of(const struct followed *followed) { return followed->slot % CALL_SLOTS; }

// send_new_code reports what the successful mmap or mprotect that is returning made executable.
__noinline int send_new_code(struct followed *followed, u64 result)
{
	if (!followed)
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	u8 role = followed->role;
	struct mapping mapping = {};
	u64 args[6];

	call_args(user_regs(task), followed->abi, args);
	if (!(args[2] & PROT_EXEC))
		return 0;
	if (role == ROLE_MPROTECT) {
		find_mapping(task, args[0], &mapping);
		return send_mapping(followed, &mapping);
	}
	mapping.start = followed->abi == ABI_NATIVE ? result : (u32)result;
	mapping.end = mapping.start + ((args[1] + page_bytes - 1) & ~(page_bytes - 1));
	if (!(args[3] & MAP_ANONYMOUS)) {
		mapping.file = (u64)file_of(task, args[4]);
		mapping.offset = role == ROLE_MMAP_PAGES ? args[5] * PAGE_BYTES_32 : args[5];
	}
	return send_mapping(followed, &mapping);
}

EXPORT_TYPE(struct, mapping_record);
EXPORT_TYPE(enum, call_role);
