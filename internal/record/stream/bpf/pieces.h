// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Sends what a call's arguments point to, each piece in a record of its own before the call's.
#pragma once
#include "follow.h"

// As trace.Extent numbers them.
enum extent {
	EXTENT_FIXED = 1,
	EXTENT_STRING,
	EXTENT_NEXT_ARGUMENT,
	EXTENT_NEXT_POLL_FDS,
	EXTENT_NEXT_POINTED,
	EXTENT_RETURNED,
	EXTENT_VECTOR,
	EXTENT_MESSAGE,
	EXTENT_PROGRAM,
	EXTENT_ARGUMENTS,
};

struct fetch {
	u8 arg, extent, output, early;
	u32 size;
};

// head.detail is the argument. The bytes follow the record.
struct piece_record {
	struct record_head head;
	u64 size;
};

// Where a piece lies.
struct span {
	u64 address, size;
	u32 arg;
	u8 is_string, in_kernel;
};

enum outcome { SENT, UNREADABLE, NO_ROOM, TOO_LONG };

#define SMALL_PIECE 128
#define LARGE_PIECE 4096

// The verifier needs capacity to be a constant.
static __always_inline int copy_piece(struct followed *followed, struct span *span, const u64 capacity)
{
	struct piece_record *record = bpf_ringbuf_reserve(&records, sizeof *record + capacity, 0);
	if (!record)
		return NO_ROOM;
	void *from = (void *)span->address;
	u64 size = span->size;
	barrier_var(size);
	if (size > capacity)
		size = capacity;

	long copied;
	if (!span->is_string)
		copied = bpf_probe_read_user(record + 1, size, from) ?: size;
	else if (span->in_kernel)
		copied = bpf_probe_read_kernel_str(record + 1, size, from) - 1;
	else
		copied = bpf_probe_read_user_str(record + 1, size, from) - 1;
	if (copied < 0 || (span->is_string && span->size > capacity && copied == capacity - 1)) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return copied < 0 ? UNREADABLE : TOO_LONG;
	}
	fill_head(&record->head, RECORD_PIECE, bpf_get_current_task_btf(), followed);
	record->head.detail = span->arg;
	record->size = copied;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return SENT;
}

__noinline int send_piece(struct followed *followed, struct span *span)
{
	if (!followed || !span)
		return UNREADABLE;
	int outcome = TOO_LONG;
	if (span->is_string || span->size <= SMALL_PIECE)
		outcome = copy_piece(followed, span, SMALL_PIECE);
	return outcome == TOO_LONG ? copy_piece(followed, span, LARGE_PIECE) : outcome;
}

static __always_inline u64 least(u64 a, u64 b) { return a < b ? a : b; }

static __always_inline u64 argument(const u64 args[6], u64 index)
{
	barrier_var(index);
	return index < 6 ? args[index] : 0;
}

// locate finds a piece as memory.go does from outside the task. It returns false if there is none.
static __always_inline bool locate(struct fetch *fetch, const u64 args[6], s64 result, struct span *span)
{
	u64 next = argument(args, fetch->arg + 1), vector[2];
	u32 length;
	struct mm_struct *mm = ((struct task_struct *)bpf_get_current_task_btf())->mm;

	*span = (struct span){.address = argument(args, fetch->arg), .size = fetch->size, .arg = fetch->arg};
	switch (fetch->extent) {
	case EXTENT_STRING:
	case EXTENT_PROGRAM:
		span->is_string = true;
		break;
	case EXTENT_NEXT_ARGUMENT:
		span->size = least(span->size, next);
		break;
	case EXTENT_NEXT_POLL_FDS:
		span->size = least(span->size, 8 * (u64)(u32)next);
		break;
	case EXTENT_NEXT_POINTED:
		if (bpf_probe_read_user(&length, sizeof length, (void *)next))
			return false;
		span->size = least(span->size, length);
		break;
	case EXTENT_RETURNED:
		span->size = least(span->size, result);
		break;
	case EXTENT_MESSAGE:
		bpf_probe_read_user(&span->address, sizeof span->address, (void *)span->address + 16); // msg_iov
		// fall through
	case EXTENT_VECTOR:
		bpf_probe_read_user(vector, sizeof vector, (void *)span->address);
		span->address = vector[0];
		span->size = least(least(span->size, result), vector[1]);
		break;
	case EXTENT_ARGUMENTS:
		span->address = mm->arg_start;
		span->size = least(span->size, mm->arg_end - mm->arg_start);
		break;
	}
	return span->address;
}

EXPORT_TYPE(struct, piece_record);
