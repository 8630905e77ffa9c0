// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What user space has found out about a process, for the hooks to use.
#pragma once

#include "records.h"

// As package cpython describes them. minor is 0 for a process without Python.
struct python_facts {
	u64 runtime, code_type;
	u16 interpreters, next_interpreter, threads, next_thread, thread_id, frame, frame_in_c_frame;
	u16 code, previous, instruction, entry;
	u16 name, file, lines, first_line, bytecode;
	u16 ascii_text, other_text;
	u16 minor;
};

struct process_facts {
	struct python_facts python;
	u32 serial; // tells the programs of one process apart
	u8 managed; // its frames may differ where its stacks look alike
};

// By thread group. A fork inherits its parent's, and exec and exit take them away.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 14);
	__type(key, u32);
	__type(value, struct process_facts);
} processes SEC(".maps");

static __always_inline struct process_facts *facts_of(struct task_struct *task)
{
	u32 process = task->tgid;
	return bpf_map_lookup_elem(&processes, &process);
}

static __always_inline void inherit_facts(struct task_struct *parent, struct task_struct *child)
{
	u32 process = child->tgid;
	struct process_facts *facts = process != parent->tgid ? facts_of(parent) : NULL;
	if (facts)
		bpf_map_update_elem(&processes, &process, facts, BPF_ANY);
}

static __always_inline void forget_facts(struct task_struct *task)
{
	u32 process = task->tgid;
	bpf_map_delete_elem(&processes, &process);
}

EXPORT_TYPE(struct, process_facts);
