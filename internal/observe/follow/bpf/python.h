// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Copies CPython's frames, which are not on the stack. A code object's names go along the first
// time that it is met, because a short process is gone before user space could read them.
#pragma once

#include "goroutine.h"
#include "processes.h"

#define PYTHON_FRAMES 256
#define PYTHON_THREADS 4096
enum { FRAME_ENDS_CALL = 1, FRAME_CUT_SHORT = 2 };
enum { OWNED_BY_C = 3, CODE_TAG_BITS = 3 };
// The members of every object, of a string, and of a bytes object.
enum { OBJECT_TYPE = 8, OBJECT_LENGTH = 16, STRING_HASH = 24, STRING_STATE = 32, BYTES_DATA = 32, STRING_IS_ASCII = 1 << 6 };

struct python_frame {
	u64 code; // the id in its record, or 0 for a frame that only marks a call of the C interpreter
	s32 offset;
	u32 flags;
};

// It goes with the thread's next stack. head.detail is the number of frames.
struct python_frames_record {
	struct record_head head;
	struct python_frame frames[PYTHON_FRAMES];
};

// The table of lines follows it, and head.detail is the size of that.
struct python_code_record {
	struct record_head head;
	u64 id;
	s32 first_line;
	u16 name_size, file_size;
	u8 name[320], file[704]; // whole string objects
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1 << 14);
	__type(key, u64);
	__type(value, u8);
} sent_codes SEC(".maps");

struct python_walk {
	struct process_facts *facts;
	struct python_frames_record *record;
	u64 at; // a thread's state, and then a frame
	u64 interpreter, hash;
};

static __always_inline u32 user_half(u64 address)
{
	u32 half = 0;
	bpf_probe_read_user(&half, sizeof half, (void *)address);
	return half;
}

// innermost_frame is 0 unless the state is the current thread's. Its id is the address of libc's
// record of the thread, which is at the thread pointer or just below it.
static __always_inline u64 innermost_frame(const struct python_facts *python, u64 state)
{
	const u64 libc_record_bytes = 4096;
	if (thread_pointer(bpf_get_current_task_btf()) - user_word(state + python->thread_id) >= libc_record_bytes)
		return 0;
	u64 frame = user_word(state + python->frame);
	return python->minor == 11 || python->minor == 12 ? user_word(frame + python->frame_in_c_frame) : frame;
}

static long visit_python_thread(u32 index, struct python_walk *walk)
{
	const struct python_facts *python = &walk->facts->python;
	if (walk->at && innermost_frame(python, walk->at))
		return 1;
	if (walk->at) {
		walk->at = user_word(walk->at + python->next_thread);
	} else {
		walk->at = user_word(walk->interpreter + python->threads);
		walk->interpreter = user_word(walk->interpreter + python->next_interpreter);
	}
	return !walk->at && !walk->interpreter;
}

static __always_inline bool begin_python_walk(struct followed *followed, struct python_walk *walk)
{
	walk->facts = facts_of(bpf_get_current_task_btf());
	if (!walk->facts || !walk->facts->python.minor)
		return false;
	const struct python_facts *python = &walk->facts->python;
	if (!(walk->at = innermost_frame(python, followed->python_thread))) {
		walk->interpreter = user_word(python->runtime + python->interpreters);
		bpf_loop(PYTHON_THREADS, visit_python_thread, walk, 0);
		followed->python_thread = walk->at;
		walk->at = innermost_frame(python, walk->at);
	}
	return walk->at != 0;
}

// identify_code returns 0 for what is no code object. Addresses are reused, so much else goes in.
static __always_inline u64 identify_code(struct process_facts *facts, u64 code)
{
	if (user_word(code + OBJECT_TYPE) != facts->python.code_type)
		return 0;
	const struct python_facts *python = &facts->python;
	u64 file = user_word(code + python->file), lines = user_word(code + python->lines);
	u64 id = mix(mix((u64)bpf_get_current_task_btf()->tgid << 32 | facts->serial, code), user_word(code + python->name));
	id = mix(mix(mix(id, file), user_word(file + STRING_HASH)), user_half(code + python->first_line));
	return mix(mix(mix(id, lines), user_word(lines + OBJECT_LENGTH)), user_word(lines + BYTES_DATA)) | 1;
}

static __always_inline u16 copy_string(const struct python_facts *python, u64 string, u8 *into, const u64 capacity)
{
	u32 state = user_half(string + STRING_STATE);
	u64 size = (state & STRING_IS_ASCII ? python->ascii_text : python->other_text) + user_word(string + OBJECT_LENGTH) * (state >> 2 & 7);
	barrier_var(size);
	if (size > capacity)
		size = capacity;
	return bpf_probe_read_user(into, size, (void *)string) ? 0 : size;
}

static __always_inline int copy_code(const struct python_facts *python, u64 code, u64 id, u64 size, const u64 capacity)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct python_code_record *record = bpf_ringbuf_reserve(&records, sizeof *record + capacity, 0);
	if (!record)
		return false;
	// It is about a process, and no thread.
	__builtin_memset(&record->head, 0, sizeof record->head);
	record->head.kind = RECORD_PYTHON_CODE;
	record->head.process = task->tgid;
	record->id = id;
	record->first_line = user_half(code + python->first_line);
	record->name_size = copy_string(python, user_word(code + python->name), record->name, sizeof record->name);
	record->file_size = copy_string(python, user_word(code + python->file), record->file, sizeof record->file);
	u64 lines = user_word(code + python->lines) + BYTES_DATA;
	barrier_var(size);
	if (size > capacity)
		size = capacity;
	record->head.detail = bpf_probe_read_user(record + 1, size, (void *)lines) ? 0 : size;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

// Inlined, since a chain of calls may be only eight deep.
static __always_inline int send_code(struct process_facts *facts, u64 code, u64 id)
{
	if (bpf_map_lookup_elem(&sent_codes, &id))
		return 0;
	const struct python_facts *python = &facts->python;
	u64 size = user_word(user_word(code + python->lines) + OBJECT_LENGTH);
	u8 sent = size <= 2 << 10 ? copy_code(python, code, id, size, 2 << 10) : copy_code(python, code, id, size, 64 << 10);
	return sent ? bpf_map_update_elem(&sent_codes, &id, &sent, BPF_ANY) : 0;
}

// read_python_frame fills in all but the code's id, and returns its address.
static __always_inline u64 read_python_frame(struct python_walk *walk, struct python_frame *frame)
{
	const struct python_facts *python = &walk->facts->python;
	u64 at = walk->at, code = user_word(at + python->code) & ~CODE_TAG_BITS;
	u8 entry = user_half(at + python->entry);
	walk->at = user_word(at + python->previous);
	frame->offset = user_half(at + python->instruction);
	if (python->minor == 10) {
		frame->offset *= 2; // it counts instructions
		frame->flags = FRAME_ENDS_CALL;
		return code;
	}
	frame->offset -= code + python->bytecode;
	frame->flags = entry >= (python->minor == 11 ? 1 : OWNED_BY_C) ? FRAME_ENDS_CALL : 0;
	if (python->minor > 11 && frame->flags)
		return 0;
	return code ?: 1; // which is no code object
}

static long copy_python_frame(u64 index, struct python_walk *walk)
{
	index = (u32)index;
	barrier_var(index);
	if (index >= PYTHON_FRAMES)
		return 1;
	struct python_frame *frame = &walk->record->frames[index];
	u64 code = read_python_frame(walk, frame);
	walk->record->head.detail = index + 1;
	frame->code = code ? identify_code(walk->facts, code) : 0;
	if ((code && !frame->code) || (walk->at && index == PYTHON_FRAMES - 1)) {
		frame->flags = FRAME_CUT_SHORT;
		return 1;
	}
	if (code)
		send_code(walk->facts, code, frame->code);
	return !walk->at;
}

// send_python_frames sends those of the current thread, if it has any.
__noinline int send_python_frames(struct followed *followed)
{
	struct python_walk walk = {};
	if (!followed || !begin_python_walk(followed, &walk) || !walk.facts)
		return 0;
	struct python_frames_record *record = walk.record = bpf_ringbuf_reserve(&records, sizeof *record, 0);
	if (!record)
		return 0;
	fill_head(&record->head, RECORD_PYTHON_FRAMES, bpf_get_current_task_btf(), followed);
	bpf_loop(PYTHON_FRAMES, copy_python_frame, &walk, 0);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}

static long hash_python_frame(u32 index, struct python_walk *walk)
{
	struct python_frame frame;
	u64 code = read_python_frame(walk, &frame);
	if (code)
		walk->hash = mix(mix(walk->hash, identify_code(walk->facts, code)), frame.offset);
	return !walk->at;
}

// hash_python_frames sums up those of the current thread.
__noinline u64 hash_python_frames(struct followed *followed)
{
	struct python_walk walk = {};
	if (followed && begin_python_walk(followed, &walk) && walk.facts)
		bpf_loop(PYTHON_FRAMES, hash_python_frame, &walk, 0);
	return walk.hash;
}

EXPORT_TYPE(struct, python_code_record);
EXPORT_TYPE(struct, python_frame);
