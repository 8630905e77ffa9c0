// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Sends what a call's arguments point to, in records of their own before the call's.
// memory.go does the same from outside the task.
#pragma once
#include "follow.h"

// As package event has them.
enum extent { EXTENT_BYTES = 1, EXTENT_BITS, EXTENT_STRING, EXTENT_VECTOR, EXTENT_PROGRAM, EXTENT_ARGUMENTS };
#define VECTOR_BUFFERS 16
#define MOST_BYTES (64 << 10)

struct source {
	u8 reg, offsets[2], widths[2];
};

struct fetch {
	u8 extent, output, early, unit;
	struct source address, count, limit, room;
	u32 size;
};

// head.detail is the fetch's index. The bytes follow the record.
struct piece_record {
	struct record_head head;
	u32 size, continues;
};

// Where a piece lies.
struct span {
	u64 address, size;
	u32 index;
	u8 is_string, keeps_zero, in_kernel, continues;
};

enum outcome { SENT, UNREADABLE, NO_ROOM, TOO_LONG };

#define SMALL_PIECE 128
#define MEDIUM_PIECE 640
#define LARGE_PIECE 4096

static __always_inline u64 least(u64 a, u64 b) { return a < b ? a : b; }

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
	// A string's length counts its zero byte, but Linux 6.12 and older give 0 for an empty one.
	if (span->is_string)
		copied = ((span->in_kernel ? bpf_probe_read_kernel_str(record + 1, size, from) : bpf_probe_read_user_str(record + 1, size, from)) ?: 1) - 1;
	else
		copied = (span->in_kernel ? bpf_probe_read_kernel(record + 1, size, from) : bpf_probe_read_user(record + 1, size, from)) ?: size;
	if (copied < 0 || (span->is_string && span->size > capacity && copied == capacity - 1)) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return copied < 0 ? UNREADABLE : TOO_LONG;
	}
	fill_head(&record->head, RECORD_PIECE, bpf_get_current_task_btf(), followed);
	record->head.detail = span->index;
	record->size = copied + span->keeps_zero;
	record->continues = span->continues;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return SENT;
}

// send_piece sends as much of a span as one record holds.
__noinline int send_piece(struct followed *followed, struct span *span)
{
	if (!followed || !span)
		return UNREADABLE;
	int outcome = TOO_LONG;
	if (span->is_string || span->size <= SMALL_PIECE)
		outcome = copy_piece(followed, span, SMALL_PIECE);
	else if (span->size <= MEDIUM_PIECE)
		outcome = copy_piece(followed, span, MEDIUM_PIECE);
	return outcome == TOO_LONG ? copy_piece(followed, span, LARGE_PIECE) : outcome;
}

// send_span uses the span up.
__noinline int send_span(struct followed *followed, struct span *span)
{
	if (!span)
		return UNREADABLE;
	for (int i = 0; i < MOST_BYTES / LARGE_PIECE; i++) {
		int outcome = send_piece(followed, span);
		span->continues = true;
		if (outcome != SENT || span->size <= LARGE_PIECE)
			return outcome;
		if (!ring_has_room())
			return NO_ROOM;
		span->address += LARGE_PIECE, span->size -= LARGE_PIECE;
	}
	return SENT;
}

static __always_inline u64 argument(const u64 args[6], u64 index)
{
	barrier_var(index);
	return index < 6 ? args[index] : 0;
}

// load_word reads 4 or 8 bytes, and returns 0 where it cannot.
static __always_inline u64 load_word(u64 address, u8 width)
{
	u64 word = 0;
	if (width == sizeof word)
		bpf_probe_read_user(&word, sizeof word, (void *)address);
	else
		bpf_probe_read_user(&word, sizeof(u32), (void *)address);
	return word;
}

static __always_inline u64 value_of(const volatile struct source *source, const struct call *call)
{
	u64 value = source->reg == RESULT + 1 ? call->result : argument(call->args, source->reg - 1);
	for (int i = 0; i < 2 && source->widths[i]; i++)
		value = load_word(value + source->offsets[i], source->widths[i]);
	return value;
}

#define UNBOUNDED 0x7fffffff

// count_of takes a source for an int.
__noinline int count_of(const struct source *source, const struct call *call)
{
	if (!source || !call || !source->reg)
		return UNBOUNDED;
	s32 count = value_of(source, call);
	return count < 0 ? 0 : count;
}

// locate finds what is no vector. It returns false if there is nothing.
__noinline int locate(const struct fetch *fetch, const struct call *call, u32 room, struct span *span)
{
	if (!fetch || !call || !span)
		return false;
	struct mm_struct *mm = ((struct task_struct *)bpf_get_current_task_btf())->mm;
	span->address = value_of(&fetch->address, call);
	span->size = fetch->size;
	span->is_string = fetch->extent == EXTENT_STRING || fetch->extent == EXTENT_PROGRAM;
	if (fetch->extent == EXTENT_ARGUMENTS) { // after a success
		span->address = mm->arg_start;
		span->size = least(span->size, mm->arg_end - mm->arg_start);
	} else if (fetch->count.reg) {
		u64 count = least(least((u32)count_of(&fetch->count, call), (u32)count_of(&fetch->limit, call)), room);
		span->size = least(span->size, fetch->extent == EXTENT_BITS ? (count + 7) / 8 : count * fetch->unit);
	}
	return span->address != 0;
}

// What is left to send of a vector.
struct vector {
	u64 address, bytes;
	struct span span;
};

__noinline int send_next_buffer(struct followed *followed, const struct fetch *fetch, struct vector *vector)
{
	if (!fetch || !vector)
		return UNREADABLE;
	u64 length = least(vector->bytes, load_word(vector->address + fetch->unit, fetch->unit));
	vector->span.address = load_word(vector->address, fetch->unit);
	vector->span.size = least(length, fetch->size);
	vector->address += 2 * fetch->unit, vector->bytes -= length;
	return ring_has_room() ? send_span(followed, &vector->span) : NO_ROOM;
}

__noinline int send_vector(struct followed *followed, const struct fetch *fetch, const struct call *call, u32 index)
{
	if (!fetch || !call)
		return UNREADABLE;
	struct vector vector = {value_of(&fetch->address, call), (u32)count_of(&fetch->limit, call), {.index = index}};
	int outcome = UNREADABLE, count = count_of(&fetch->count, call);
	for (int i = 0; i < VECTOR_BUFFERS && i < count; i++)
		if ((outcome = send_next_buffer(followed, fetch, &vector)) != SENT)
			break;
	return outcome;
}

// send_strings sends the arguments of an exec that has not replaced the program.
__noinline int send_strings(struct followed *followed, const struct fetch *fetch, const struct call *call, u32 index)
{
	if (!fetch || !call)
		return UNREADABLE;
	struct span span = {.size = fetch->size + 1, .index = index, .is_string = true, .keeps_zero = true};
	u64 list = value_of(&fetch->address, call);
	int outcome = UNREADABLE;
	for (int i = 0; i < VECTOR_BUFFERS && (span.address = load_word(list + i * fetch->unit, fetch->unit)); i++)
		if ((outcome = send_span(followed, &span)) != SENT)
			break;
	return outcome;
}

EXPORT_TYPE(struct, piece_record);
EXPORT_TYPE(struct, source);
