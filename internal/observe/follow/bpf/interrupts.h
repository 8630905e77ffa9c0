// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The hooks on every kind of interrupt. A program that includes this defines the three functions
// declared below. They run on the CPU that was interrupted, whichever task it was running.
#pragma once
#include "kernel.h"

enum interrupt_kind {
	INTERRUPT_NONE,
	INTERRUPT_IRQ,
	INTERRUPT_SOFTIRQ,
	INTERRUPT_TIMER,
	INTERRUPT_RESCHEDULE,
	INTERRUPT_CALL_FUNCTION,
	INTERRUPT_TLB_SHOOTDOWN,
	INTERRUPT_IRQ_WORK,
	INTERRUPT_PLATFORM,
};

// Hard interrupts do not nest, but one can come within a softirq. Only an IRQ has a name, and
// only IRQs and softirqs have a number.
static __always_inline int on_interrupt_begin(enum interrupt_kind kind, u32 number, const char *name);
static __always_inline int on_interrupt_end(enum interrupt_kind kind, u32 number);
// The hard interrupt under way shows what it is: a TLB shootdown on x86, or on arm64 an IRQ that
// is the IPI of that name.
static __always_inline int on_interrupt_known(enum interrupt_kind kind, const char *name);

#define INTERRUPT_HOOKS(tracepoint, kind, number, name)                                          \
	SEC("tp_btf/" #tracepoint "_entry")                                                      \
	int on_##tracepoint##_entry(u64 *ctx) { return on_interrupt_begin(kind, number, name); } \
	SEC("tp_btf/" #tracepoint "_exit")                                                       \
	int on_##tracepoint##_exit(u64 *ctx) { return on_interrupt_end(kind, number); }

INTERRUPT_HOOKS(irq_handler, INTERRUPT_IRQ, ctx[0], ((struct irqaction *)ctx[1])->name)
INTERRUPT_HOOKS(softirq, INTERRUPT_SOFTIRQ, ctx[0], NULL)

#ifdef __TARGET_ARCH_x86

INTERRUPT_HOOKS(local_timer, INTERRUPT_TIMER, 0, NULL)
INTERRUPT_HOOKS(reschedule, INTERRUPT_RESCHEDULE, 0, NULL)
INTERRUPT_HOOKS(call_function, INTERRUPT_CALL_FUNCTION, 0, NULL)
INTERRUPT_HOOKS(call_function_single, INTERRUPT_CALL_FUNCTION, 0, NULL)
#ifdef RARE_INTERRUPTS
INTERRUPT_HOOKS(irq_work, INTERRUPT_IRQ_WORK, 0, NULL)
INTERRUPT_HOOKS(x86_platform_ipi, INTERRUPT_PLATFORM, 0, NULL)
#endif

enum { TLB_REMOTE_SHOOTDOWN = 1 };

// A shootdown arrives as a call-function IPI, and shows what it is only by flushing.
SEC("tp_btf/tlb_flush")
int on_tlb_flush(u64 *ctx)
{
	return (u32)ctx[0] == TLB_REMOTE_SHOOTDOWN ? on_interrupt_known(INTERRUPT_TLB_SHOOTDOWN, NULL) : 0;
}

#else

// Here the timer and the IPIs are ordinary IRQs, and all IPIs are named "IPI".
SEC("tp_btf/ipi_entry")
int on_ipi_entry(u64 *ctx) { return on_interrupt_known(INTERRUPT_IRQ, (void *)ctx[0]); }

#endif
