// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Finds who sent a signal that kills.
#pragma once
#include "kernel.h"

#define SIGINFO_BYTES 48

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct list_head___queue {
	struct list_head___queue *next;
};
struct sigpending___queue {
	struct list_head___queue list;
};
struct kernel_siginfo___queue {
	int si_signo;
};
struct sigqueue___queue {
	struct list_head___queue list;
	struct kernel_siginfo___queue info;
};
#pragma clang attribute pop

#define MOST_QUEUED 16

// queued_info returns the siginfo of a pending signal, or NULL. The kernel answers a fatal signal
// by killing each thread, and leaves the signal itself in its queue.
static __always_inline void *queued_info(struct sigpending *pending, u32 number)
{
	struct list_head___queue *head = (void *)pending + bpf_core_field_offset(struct sigpending___queue, list), *link = head;
	for (int i = 0; i < MOST_QUEUED; i++) {
		link = BPF_CORE_READ(link, next);
		if (!link || link == head)
			break;
		struct sigqueue___queue *queued = (void *)link - bpf_core_field_offset(struct sigqueue___queue, list);
		if (BPF_CORE_READ(queued, info.si_signo) == number)
			return (void *)queued + bpf_core_field_offset(struct sigqueue___queue, info);
	}
	return NULL;
}
