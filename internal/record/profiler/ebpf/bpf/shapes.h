// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What the hooks know of each call before it is made.
#pragma once

#include "follow.h"

enum shape_flag {
	SHAPE_READS = 1,
	SHAPE_WRITES = 2,
	SHAPE_OVERWRITES_POINTED = 4,
	SHAPE_CONVERSES = 8,         // it reads or writes its first argument, which may be a socket
	SHAPE_CHANGES_FIRST = 16,    // its first argument may be another file afterwards
	SHAPE_CHANGES_SECOND = 32,
	SHAPE_CHANGES_ALL = 64,
	SHAPE_REAPS = 128,
};

// How a call can wait for new work.
enum wait_kind {
	WAIT_NEVER,
	WAIT_LOOP,  // epoll_wait and accept: whoever calls one is ready for more
	WAIT_POLL,  // on a few descriptors, it may be a mere read with a timeout
	WAIT_SLEEP,
	WAIT_FUTEX,
	WAIT_READ,
};

// fd, path and pointed are the arguments that hold a descriptor, a path and a small structure, counted from 1.
struct shape {
	u8 fd, path, pointed, flags, wait;
};

const volatile struct shape shapes[CALL_SLOTS];

static __always_inline const volatile struct shape *shape_of(struct task_state *state) { return &shapes[slot_of(&state->followed)]; }

// What is known of a call beside its arguments.
struct call_facts {
	s64 result;
	u64 cpu_ns, wait_ns, runnable_ns, blocks;
	u32 weight;
	u8 timed, unfinished, forwarded, repeated;
	u8 held;     // it waited for something that the thread was owed
	u8 outbound; // on a connection that the target opened
	u8 owed;     // a request of the thread's was unanswered
	u8 slept_deeply;
};

EXPORT_TYPE(enum, shape_flag);
EXPORT_TYPE(enum, wait_kind);
