// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What the profiler keeps for each task, and the tables that hold the exact counts.
#pragma once
#include "records.h"

enum own_record { RECORD_CALL = RECORD_FIRST_OWN, RECORD_FAULT, RECORD_SIGNAL, RECORD_SUMMARY };
enum activity { RUNNING, RUNNABLE, BLOCKED };
enum crossing { CROSSING_SYSCALL, CROSSING_FAULT, CROSSING_INTERRUPT, CROSSING_SWITCH, CROSSING_SIGNAL, CROSSINGS };

// The counters that the kernel itself keeps for a task, and reports in rusage.
struct accounting {
	u64 minor, major, voluntary, involuntary, migrations;
};

#define POINTED_BYTES 32
#define HOT_ROWS_PER_TASK 32

struct task_state {
	struct followed followed;

	// Running sums, and what they were when the current call began.
	u64 blocked_ns, runnable_ns, interrupt_ns, blocks;
	u64 sampling_ns; // spent in the hooks on samples, which is neither the target's work nor the kernel's
	u64 entered_at, blocked_before, runnable_before, interrupt_before, blocks_before, sampling_before;

	u64 previous_call; // its number and first argument, mixed
	u64 read_buffer, read_size;
	u8 activity, exec_has_stack, calibrating, is_stopped;
	u64 activity_since, fault_wait_ns;
	u64 interrupt_since, softirq_since, interrupt_before_softirq;

	u16 hot_rows[HOT_ROWS_PER_TASK]; // indexes in the table of that name, by the call's number

	u64 followed_since;
	struct accounting baseline;
	u64 other_calls, other_errors; // for which the table of calls had no room
	u64 args[6];
	u8 pointed[POINTED_BYTES];
};

struct call_key {
	u32 serial;
	s32 nr;
	u32 abi;
};

// Bucket i holds durations from 2^i ns. The last, from 137 s, also holds all longer ones.
#define LATENCY_BUCKETS 38

// A row belongs to one thread, so its updates need no atomics.
struct call_row {
	u64 count, timed, cpu_ns, wait_ns, max_ns, bytes, errors, restarts, unfinished;
	u64 latency[LATENCY_BUCKETS];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 18);
	__type(key, struct call_key);
	__type(value, struct call_row);
} calls SEC(".maps");

// A thread that has made HOT_AFTER calls of one name counts the rest here, which spares it the
// hashing. The two rows add up. These are never given back, and the first is never given out.
#define HOT_ROWS 4096
#define HOT_AFTER 512

struct hot_row {
	struct call_key key;
	struct call_row row;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, HOT_ROWS);
	__type(key, u32);
	__type(value, struct hot_row);
} hot_rows SEC(".maps");

u32 last_hot_row;

// An event is its kind in the top byte and a number below.
enum event_kind {
	EVENT_ERRNO = 1, // the number is the ABI times 4096 plus the errno
	EVENT_SIGNAL,
	EVENT_RING_OP,
	EVENT_INTERRUPT, // one for each enum interrupt_kind, from here on
};
#define EVENT(kind, number) ((u32)(kind) << 24 | ((number)&0xffffff))

struct event_key {
	u32 serial, event;
	s32 nr; // the call that failed, for an errno
};

struct event_row {
	u64 count, ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 18);
	__type(key, struct event_key);
	__type(value, struct event_row);
} events SEC(".maps");

u64 lost_events;    // no room in the table of events
u64 lost_summaries; // no room to send an ended thread's faults, switches and times
u64 lost_samples;   // no room to send a sample

static __always_inline void count_event(struct task_state *state, u32 event, s32 nr, u64 ns)
{
	struct event_key key = {state->followed.serial, event, nr};
	struct event_row *row = bpf_map_lookup_elem(&events, &key), first = {1, ns};
	if (row) {
		row->count++;
		row->ns += ns;
	} else if (bpf_map_update_elem(&events, &key, &first, BPF_NOEXIST)) {
		__sync_fetch_and_add(&lost_events, 1);
	}
}

EXPORT_TYPE(enum, own_record);
EXPORT_TYPE(enum, event_kind);
EXPORT_TYPE(enum, crossing);
