// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Reports code as it is mapped, so that short-lived and replaced programs keep their names.
#pragma once
#include "contents.h"
#include "files.h"

enum { VM_EXEC = 4, PROT_EXEC = 4, MAP_ANONYMOUS = 0x20, PAGE_BYTES_32 = 4096 };

const volatile u64 page_bytes = 4096;

struct mapping {
	u64 start, end, offset;
	// Kernel pointers, or 0. On an overlay file system, the stored file is that of a layer beneath.
	u64 file, stored;
	u32 kind, executable;
};

// The detail of a mapping's record.
enum mapping_kind {
	MAPPING_PLAIN,
	MAPPING_VDSO,
	MAPPING_UNKNOWN, // the address space was locked, so /proc has to tell
};

struct mapping_record {
	struct record_head head;
	u64 start, end, offset, inode, stored_inode;
	s64 size, modified_ns;
	u32 dev, stored_dev, generation, uid, gid;
	u32 copied; // the records before it had all of the file
	struct reversed_path path, stored_path;
};

// Processes share these by their ids. One changes whenever an address may have come to mean other code.
#define CODE_GENERATIONS 1024
u32 code_generations[CODE_GENERATIONS];

static __always_inline u32 *code_generation(struct task_struct *task) { return &code_generations[(u32)task->tgid % CODE_GENERATIONS]; }

static __always_inline s64 modified_ns(struct inode *inode)
{
	struct inode___6_7 *newer = (void *)inode;
	struct inode___6_1 *older = (void *)inode;
	if (bpf_core_field_exists(inode->i_mtime_sec))
		return BPF_CORE_READ(inode, i_mtime_sec) * 1000000000 + BPF_CORE_READ(inode, i_mtime_nsec);
	if (bpf_core_field_exists(newer->__i_mtime))
		return BPF_CORE_READ(newer, __i_mtime.tv_sec) * 1000000000 + BPF_CORE_READ(newer, __i_mtime.tv_nsec);
	return BPF_CORE_READ(older, i_mtime.tv_sec) * 1000000000 + BPF_CORE_READ(older, i_mtime.tv_nsec);
}

static __always_inline u64 version_of(struct inode *inode)
{
	u64 version = mix(mix(BPF_CORE_READ(inode, i_sb, s_dev), BPF_CORE_READ(inode, i_ino)), BPF_CORE_READ(inode, i_generation));
	return mix(mix(version, BPF_CORE_READ(inode, i_size)), modified_ns(inode));
}

static __always_inline void describe_file(struct task_struct *task, struct mapping *mapping, struct mapping_record *record)
{
	struct file *file = (void *)mapping->file, *stored = (void *)(mapping->stored ?: mapping->file);
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	record->inode = BPF_CORE_READ(inode, i_ino);
	record->dev = BPF_CORE_READ(inode, i_sb, s_dev);
	record->generation = BPF_CORE_READ(inode, i_generation);
	record->size = BPF_CORE_READ(inode, i_size);
	record->modified_ns = modified_ns(inode);
	record->stored_inode = BPF_CORE_READ(stored, f_inode, i_ino);
	record->stored_dev = BPF_CORE_READ(stored, f_path.dentry, d_sb, s_dev);
	record->path.size = record->path.whole = record->stored_path.size = record->stored_path.whole = 0;
	if (file) {
		read_path(task, file, &record->path);
		read_stored_path(stored, &record->stored_path);
	}
}

__noinline int send_mapping(struct followed *followed, struct mapping *mapping)
{
	if (!followed || !mapping || !is_watched(followed))
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	struct file *file = (void *)mapping->file;
	u64 version = can_copy_files && file ? version_of(BPF_CORE_READ(file, f_inode)) : 0;
	u8 copied = version && send_content(followed, mapping->start, version);
	struct mapping_record *record = bpf_ringbuf_reserve(&records, sizeof *record, 0);
	if (!record) {
		__sync_fetch_and_add(&lost_mappings, 1);
		return 0;
	}
	fill_head(&record->head, RECORD_MAPPED, task, followed);
	record->head.detail = mapping->end ? mapping->kind : MAPPING_UNKNOWN;
	record->start = mapping->start;
	record->end = mapping->end;
	record->offset = mapping->offset;
	record->uid = BPF_CORE_READ(task, cred, fsuid.val);
	record->gid = BPF_CORE_READ(task, cred, fsgid.val);
	record->copied = copied;
	describe_file(task, mapping, record);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	// Only now, so that no other thread's mapping can overtake the copy.
	if (copied)
		bpf_map_update_elem(&copied_files, &version, &copied, BPF_ANY);
	__sync_fetch_and_add(code_generation(task), 1);
	return 0;
}

static long read_area(struct task_struct *task, struct vm_area_struct *area, struct mapping *mapping)
{
	mapping->start = area->vm_start;
	mapping->end = area->vm_end;
	mapping->file = mapping->stored = (u64)BPF_CORE_READ(area, vm_file);
	mapping->executable = BPF_CORE_READ(area, vm_flags) & VM_EXEC;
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
	if (!is_watched(followed))
		return;
	struct mapping mapping;
	u64 entry = user_pc(user_regs(task));

	find_mapping(task, task->mm->start_code, &mapping);
	mapping.file = (u64)BPF_CORE_READ(task, mm, exe_file);
	send_mapping(followed, &mapping);
	if (entry < mapping.start || entry >= mapping.end) {
		find_mapping(task, entry, &mapping);
		send_mapping(followed, &mapping);
	}
	find_mapping(task, (u64)BPF_CORE_READ(task, mm, context.vdso), &mapping);
	mapping.kind = MAPPING_VDSO;
	if (mapping.end)
		send_mapping(followed, &mapping);
}

// The calls that matter to following a target, by call_slot.
enum call_role { ROLE_NONE, ROLE_MMAP, ROLE_MMAP_PAGES, ROLE_MREMAP, ROLE_MPROTECT, ROLE_EXEC, ROLE_EXIT, ROLE_SIGRETURN };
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

// send_new_code reports what the successful call that is returning made executable.
__noinline int send_new_code(struct followed *followed, u64 result)
{
	if (!followed || !is_watched(followed))
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	u8 role = followed->role;
	struct mapping mapping = {};
	u64 args[6];

	call_args(user_regs(task), followed->abi, args);
	if (followed->abi != ABI_NATIVE)
		result = (u32)result;
	if (role != ROLE_MREMAP && !(args[2] & PROT_EXEC))
		return 0;
	find_mapping(task, role == ROLE_MPROTECT ? args[0] : result, &mapping);
	if (role == ROLE_MREMAP)
		return mapping.executable ? send_mapping(followed, &mapping) : 0;
	if (role == ROLE_MPROTECT) {
		if (mapping.end && mapping.end < args[0] + args[1]) {
			send_mapping(followed, &mapping);
			find_mapping(task, mapping.end, &mapping);
		}
		if (mapping.end < args[0] + args[1])
			mapping.kind = MAPPING_UNKNOWN; // it spans even more areas
		return send_mapping(followed, &mapping);
	}
	mapping.file = mapping.offset = 0;
	mapping.start = result;
	mapping.end = mapping.start + ((args[1] + page_bytes - 1) & ~(page_bytes - 1));
	if (!(args[3] & MAP_ANONYMOUS)) {
		mapping.file = (u64)file_of(task, args[4]);
		mapping.offset = role == ROLE_MMAP_PAGES ? args[5] * PAGE_BYTES_32 : args[5];
	}
	return send_mapping(followed, &mapping);
}

EXPORT_TYPE(struct, mapping_record);
EXPORT_TYPE(enum, mapping_kind);
EXPORT_TYPE(enum, call_role);
