// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The ring that carries records to user space, in the order in which things happened.
#pragma once
#include "arch.h"

enum record_kind {
	RECORD_ADOPTED,
	RECORD_FORKED,
	RECORD_EXECED,
	RECORD_MAPPED,
	RECORD_ENDED,
	RECORD_STACK,
	RECORD_DESCRIPTOR,
	RECORD_GOROUTINE,
	RECORD_CONTENT,
	RECORD_ANNOUNCED,
	RECORD_PYTHON_FRAMES,
	RECORD_PYTHON_CODE,
	// A program numbers its own records from here.
	RECORD_FIRST_OWN = 16,
};

struct record_head {
	u32 kind;
	u32 serial;  // names the thread for good: tids are reused, and exec can change one
	u32 process; // the thread group, as the host's root namespace numbers it
	u32 pid, tid; // as ringtoll's namespace numbers them; 0 when it cannot see the task
	u32 detail;  // depends on the kind
	u8 name[16];
};

enum phase { PHASE_IDLE, PHASE_AWAITING_EXEC, PHASE_FOLLOWED };
enum call_state {
	CALL_NONE,
	CALL_ENTERED,
	CALL_INHERITED, // the task slept in it when it was adopted
	CALL_UNSEEN,    // it returns without having passed the entry hook, as when seccomp refuses it
	CALL_COUNTED,   // the program is done with it, and does not want to see its exit
	CALL_NEWBORN,   // the task has yet to return from the clone that made it
};

#define REMEMBERED_FILES 8

// What every program keeps for a task. It is the member "followed" of its struct task_state.
struct followed {
	u8 phase, call_state, abi;
	u8 before_exec; // the task still runs ringtoll's code, which is no part of the target
	s32 nr;
	u16 slot; // the call's place in the tables that are indexed by call
	u8 role;
	u8 interrupt_kind, in_softirq; // the hard interrupt and the softirq that are under way on it
	u32 interrupt_number;
	u32 serial, pid, tid;
	u64 voluntary_switches; // as the kernel had counted them at the task's last switch
	u64 python_thread; // its PyThreadState, when that was last looked for
	u32 files[REMEMBERED_FILES];
};

#ifndef RING_BYTES
#define RING_BYTES (32 << 20)
#endif

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_BYTES);
} records SEC(".maps");

// One counter for each way of losing data.
u64 lost_tasks;      // no memory to follow a task
u64 lost_lifecycles; // no room to say that a task began or ended
u64 lost_mappings;   // no room to say where code lies

// A whole host is too much to take stacks of, so only some of its processes are watched.
const volatile bool target_host;
#define MAX_WATCHED 8
u32 watched[MAX_WATCHED];

static __always_inline bool is_watched(const struct followed *followed)
{
	if (!target_host)
		return true;
	// Without branches, whose paths the verifier would multiply.
	u64 matches = 0;
#pragma clang loop unroll(full)
	for (int i = 0; i < MAX_WATCHED; i++) {
		u64 below = (u64)(watched[i] ^ followed->pid) - 1;
		barrier_var(below);
		matches |= below;
	}
	return matches >> 63;
}

// mix adds a word to a hash.
static __always_inline u64 mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15; // 2^64 over the golden ratio
	return hash ^ hash >> 29;
}

static __always_inline u64 ring_eighths_used(void)
{
	return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) / (RING_BYTES / 8);
}

// The last eighth of the ring is kept for the records that totals and names depend on.
static __always_inline bool ring_has_room(void) { return ring_eighths_used() < 7; }

static __always_inline void fill_head(struct record_head *head, u32 kind, struct task_struct *task,
				      const struct followed *followed)
{
	head->kind = kind;
	head->serial = followed->serial;
	head->process = task->tgid;
	head->pid = followed->pid;
	head->tid = followed->tid;
	head->detail = 0;
	bpf_core_read(head->name, sizeof head->name, &task->comm);
}

EXPORT_TYPE(enum, record_kind);
EXPORT_TYPE(struct, record_head);
