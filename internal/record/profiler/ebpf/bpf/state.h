// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What the profiler keeps for each task, and the tables that hold the exact counts.
#pragma once

#include "records.h"

enum own_record {
	RECORD_CALL = RECORD_FIRST_OWN,
	RECORD_FAULT,
	RECORD_SIGNAL,
	RECORD_SUMMARY,
	RECORD_CALL_ROW,
	RECORD_EVENT_ROW,
	RECORD_CPU,
	RECORD_WAKE,
	RECORD_TURN,
};

enum activity { RUNNING, RUNNABLE, BLOCKED };
enum crossing { CROSSING_SYSCALL, CROSSING_FAULT, CROSSING_INTERRUPT, CROSSING_SWITCH, CROSSING_SIGNAL, CROSSINGS };

// The counters that the kernel itself keeps for a task, and reports in rusage.
struct accounting {
	u64 minor, major, voluntary, involuntary, migrations;
};

// A busy thread times only some of its quick calls. It counts the others here, which spares it the
// clock and the hashing. The counts only grow, and add to those of the call's row.
#define QUICK_CALLS 32
struct quick_calls {
	u16 slot;   // the call's, plus one; it keeps the place for good
	u8 left;    // how many more go untimed
	u8 flags;   // its shape's
	u16 errno;  // the one that errors counts
	u16 gap;    // the untimed calls that followed the last timed one
	u32 cpu_ns; // of that one
	s32 nr;
	u64 count, bytes, errors, timed_at;
};

struct event_row {
	u64 count, ns;
};

#define HARD_INTERRUPT_KINDS 8
#define SOFTIRQS 16
struct interrupt_counts {
	struct event_row hard[HARD_INTERRUPT_KINDS], soft[SOFTIRQS];
};

struct call_key {
	u32 serial;
	s32 nr;
	u32 abi;
};

struct event_key {
	u32 serial, event;
	s32 nr; // the call that failed, for an errno
};

enum waker { WAKER_NONE, WAKER_THREAD, WAKER_TIMER, WAKER_INTERRUPT };

// What ended a thread's last wait.
struct wake {
	u8 by, has_stack;
	u8 name[16];
};

#define POINTED_BYTES 32

struct task_state {
	struct followed followed;

	u8 untimed;     // the call under way has no start time
	u8 sending;     // a stack is being sent, which no other may cut into
	u8 serving;     // it has read a request, and has not answered yet
	u8 has_spawned; // in this turn of work
	u8 activity, exec_has_stack, calibrating, is_stopped, slept_deeply, in_own_interrupt, softirq_is_timed;
	u64 previous_call; // its number and first argument, mixed
	u64 read_buffer, read_size;
	u64 sampled_at; // when the CPU sampler first came upon the call under way, or 0
	u64 interrupt_at_sample; // the sum of interrupt_ns and sampling_ns then
	u64 replies;
	struct quick_calls quick[QUICK_CALLS];

	// Running sums, and what they were when the current call began.
	u64 blocked_ns, runnable_ns, interrupt_ns, blocks;
	u64 sampling_ns; // spent in the hooks on samples, which is neither the target's work nor the kernel's
	u64 entered_at, blocked_before, runnable_before, interrupt_before, blocks_before, sampling_before;

	// And when the current turn of work began. There is none before the thread's first idle wait.
	u64 turn_began, turn_blocked_before, turn_runnable_before, turn_replies_before;
	u64 held_ns;
	u64 asked_socket, asked_fd; // what it last sent a request on, or 0

	u64 activity_since, fault_wait_ns;
	struct wake wake;
	u32 drawn_weight, has_drawn; // the call's sample was drawn as it was woken

	u64 interrupt_since, softirq_since, interrupt_before_softirq;
	u32 softirq_ns[SOFTIRQS]; // of the last that was timed
	struct interrupt_counts interrupts;

	u64 followed_since;
	struct accounting baseline;
	u64 other_calls, other_errors; // for which the table of calls had no room
	// Each of its rows leads to the one that was made before.
	struct call_key last_call_row;
	struct event_key last_event_row, last_irq_row;
	u64 args[6], exit_args[6]; // the stack has no room for them
	u8 pointed[POINTED_BYTES];
};

// Bucket i holds durations from 2^i ns. The last, from 137 s, also holds all longer ones.
#define LATENCY_BUCKETS 38

// A row belongs to one thread, so its updates need no atomics. Its times cover "timed" calls, of
// which "stood_for" are quick ones that another call's time was booked for in advance.
struct call_row {
	u64 count, timed, stood_for, cpu_ns, wait_ns, max_ns, bytes, errors, restarts, unfinished;
	struct call_key earlier;
	u32 usual_cpu_ns;
	u64 latency[LATENCY_BUCKETS];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 18);
	__type(key, struct call_key);
	__type(value, struct call_row);
} calls SEC(".maps");

// An event is its kind in the top byte and a number below.
enum event_kind {
	EVENT_ERRNO = 1, // the number is the ABI times 4096 plus the errno
	EVENT_SIGNAL,
	EVENT_RING_OP,
	EVENT_IRQ,
};
#define EVENT(kind, number) ((u32)(kind) << 24 | ((number)&0xffffff))

struct linked_event {
	struct event_row row;
	struct event_key earlier;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 18);
	__type(key, struct event_key);
	__type(value, struct linked_event);
} events SEC(".maps");

u64 lost_events;    // no room in the table of events
u64 lost_summaries; // no room to send an ended thread's faults, switches and times
u64 lost_samples;   // no room to send a sample

static __always_inline void count_event(struct task_state *state, u32 event, s32 nr, u64 ns)
{
	struct event_key key = {state->followed.serial, event, nr};
	struct linked_event *known = bpf_map_lookup_elem(&events, &key);
	if (known) {
		known->row.count++;
		known->row.ns += ns;
		return;
	}
	// An IRQ can come between these steps, so IRQs have a chain of their own.
	struct event_key *last = event >> 24 == EVENT_IRQ ? &state->last_irq_row : &state->last_event_row;
	struct linked_event first = {{1, ns}, *last};
	if (bpf_map_update_elem(&events, &key, &first, BPF_NOEXIST))
		__sync_fetch_and_add(&lost_events, 1);
	else
		*last = key;
}

static __always_inline bool in_call(struct task_state *state)
{
	return state->followed.call_state == CALL_ENTERED || state->followed.call_state == CALL_INHERITED;
}

static __always_inline struct quick_calls *quick_of(struct task_state *state) { return &state->quick[state->followed.slot % QUICK_CALLS]; }

static __always_inline void begin_call(struct task_state *state, u64 now)
{
	state->blocked_before = state->blocked_ns;
	state->runnable_before = state->runnable_ns;
	state->interrupt_before = state->interrupt_ns;
	state->blocks_before = state->blocks;
	state->sampling_before = state->sampling_ns;
	state->entered_at = now;
	state->untimed = false;
}

// begin_late starts to time a call that has turned out not to be quick, as if it had run as long as a quick one.
static __always_inline void begin_late(struct task_state *state, u64 now)
{
	if (state->untimed)
		begin_call(state, (state->sampled_at ?: now) - quick_of(state)->cpu_ns);
}

EXPORT_TYPE(enum, own_record);
EXPORT_TYPE(enum, event_kind);
EXPORT_TYPE(enum, crossing);
EXPORT_TYPE(enum, waker);
