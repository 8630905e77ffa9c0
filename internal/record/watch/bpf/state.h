// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What is kept for each task, and the records that go to user space.
#pragma once
#define DEEP_STACKS
#include "records.h"
#include "scope.h"

// A crossing is its kind in the upper half of a u64, and a number that tells which in the lower.
enum crossing_kind {
	KIND_NONE,
	KIND_MINOR_FAULT,
	KIND_MAJOR_FAULT,
	KIND_VOLUNTARY,
	KIND_INVOLUNTARY,
	KIND_MIGRATION,
	KIND_SIGNAL,
	KIND_IRQ,
	KIND_SOFTIRQ,
	KIND_TIMER,
	KIND_RESCHEDULE,
	KIND_CALL_FUNCTION,
	KIND_TLB_SHOOTDOWN,
	KIND_GO_YIELD,   // a goroutine calls the scheduler, and its stack says why
	KIND_GO_PREEMPT, // one finds at the start of a function that it has to
	KIND_GLIMPSE, // no crossing, but a look at whether a rule's function is running
	KIND_SYSCALL, // one kind for each ABI, from here on
};
#define CROSSING(kind, number) ((u64)(kind) << 32 | (u32)(number))

enum own_record { RECORD_NAMED = RECORD_FIRST_OWN, RECORD_CROSSING };

// A thread has a new name, or has ended.
struct named_record {
	struct record_head head;
	u64 time;
	u32 rules, ended;
	u32 process_ended, status; // as wait gives it
	u8 name[16];
};

// The first of the crossings that have one fingerprint. Its stack was sent just before.
struct crossing_record {
	struct record_head head;
	u64 crossing, fingerprint, count;
	u32 rules;
	u32 entered; // the rules whose function had hit a breakpoint by then
	u32 tabled; // the table "repeats" has the count, and those of later ones
};

struct task_state {
	struct followed followed;
	u32 stacks_begun;
	struct name name;
	u32 named; // the rules that match it
	u32 execs, glimpses;
	u64 next_glimpse;
	// What the kernel had counted when the task was last looked at.
	u64 minor_faults, major_faults, migrations;
	// A task moves while it is off its CPU, so the stack for that is taken as it leaves.
	u64 parked_fingerprint;
	u32 parked_rules;
	u8 parked_stackless, parked_held;
};

EXPORT_TYPE(enum, crossing_kind);
EXPORT_TYPE(enum, own_record);
EXPORT_TYPE(struct, named_record);
EXPORT_TYPE(struct, crossing_record);
