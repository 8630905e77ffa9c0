// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Reports everything that begins or ends on one CPU. User space matches that with the gaps.
#define RARE_INTERRUPTS
#include "interrupts.h"

struct hrtimer {
	void *function;
} __attribute__((preserve_access_index));

enum step {
	STEP_IRQ, // id is its number
	STEP_SOFTIRQ, // id is its vector
	STEP_TIMER,
	STEP_IPI,
	STEP_LEAVE, // the innermost of the above has ended
	STEP_IS_TIMER, // the interrupt under way turns out to be this timer
	STEP_IS_IPI, // or this IPI
	STEP_NMI, // one has just ended, and id is how long it took
	STEP_SWITCH, // id is the task that runs now
};

struct name {
	u8 text[32];
};

struct event {
	u64 time_ns;
	enum step step;
	u32 id;
	struct name name;
};
EXPORT_TYPE(struct, event);

const volatile u32 watched_cpu;
u64 lost_events;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4 << 20);
} events SEC(".maps");

static __always_inline bool watched(void) { return bpf_get_smp_processor_id() == watched_cpu; }

static __always_inline int emit(enum step step, u32 id, const void *name)
{
	if (!watched())
		return 0;
	struct event *event = bpf_ringbuf_reserve(&events, sizeof *event, 0);
	if (!event) {
		__sync_fetch_and_add(&lost_events, 1);
		return 0;
	}
	event->time_ns = bpf_ktime_get_ns();
	event->step = step;
	event->id = id;
	event->name.text[0] = 0;
	if (name)
		bpf_probe_read_kernel_str(event->name.text, sizeof event->name.text, name);
	// Waking the reader would take an interrupt on this very CPU.
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
	return 0;
}

static __always_inline int on_interrupt_begin(enum interrupt_kind kind, u32 number, const char *name)
{
	switch (kind) {
	case INTERRUPT_IRQ:
		return emit(STEP_IRQ, number, name);
	case INTERRUPT_SOFTIRQ:
		return emit(STEP_SOFTIRQ, number, NULL);
	case INTERRUPT_TIMER:
		return emit(STEP_TIMER, 0, NULL);
	case INTERRUPT_RESCHEDULE:
		return emit(STEP_IPI, 0, "reschedule");
	case INTERRUPT_CALL_FUNCTION:
		return emit(STEP_IPI, 0, "call-function");
	case INTERRUPT_IRQ_WORK:
		return emit(STEP_IPI, 0, "irq-work");
	default:
		return emit(STEP_IPI, 0, "platform");
	}
}

static __always_inline int on_interrupt_end(enum interrupt_kind kind, u32 number) { return emit(STEP_LEAVE, 0, NULL); }

static __always_inline int on_interrupt_known(enum interrupt_kind kind, const char *name)
{
	return emit(STEP_IS_IPI, 0, kind == INTERRUPT_TLB_SHOOTDOWN ? "tlb-shootdown" : name);
}

SEC("tp_btf/sched_switch")
int on_switch(u64 *ctx)
{
	struct task_struct *next = (void *)ctx[2];
	return emit(STEP_SWITCH, next->tgid, next->comm);
}

// Looking a symbol up is slow, so each timer's name is kept.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 256);
	__type(key, u64);
	__type(value, struct name);
} timer_names SEC(".maps");

SEC("tp_btf/hrtimer_expire_entry")
int on_timer(u64 *ctx)
{
	struct hrtimer *timer = (void *)ctx[0];
	if (!watched() || !bpf_core_field_exists(timer->function))
		return 0;
	u64 function = (u64)BPF_CORE_READ(timer, function);
	struct name name = {}, *known = bpf_map_lookup_elem(&timer_names, &function);
	if (known)
		return emit(STEP_IS_TIMER, 0, known);
	static const char symbol[] = "%ps";
	bpf_snprintf((char *)name.text, sizeof name.text, symbol, &function, sizeof function);
	bpf_map_update_elem(&timer_names, &function, &name, BPF_ANY);
	return emit(STEP_IS_TIMER, 0, &name);
}

#ifdef __TARGET_ARCH_x86

SEC("tp_btf/nmi_handler")
int on_nmi(u64 *ctx) { return emit(STEP_NMI, ctx[1], 0); }

#endif
