package profile

import "math/bits"

// Counts holds the exact crossings of one thread, or of all of them.
type Counts struct {
	Syscalls   []Syscall   `json:"syscalls"`
	Faults     *Faults     `json:"faults"`
	Switches   *Switches   `json:"switches"`
	Interrupts []Interrupt `json:"interrupts"`
	Signals    []Signal    `json:"signals"`
	// RingOps are the operations submitted through io_uring, which are not syscalls.
	RingOps []RingOp `json:"ring_ops"`
	Time    *Time    `json:"time"`
	// Replies counts the writes that answered a read on a connection that the target had accepted.
	Replies *int64 `json:"replies"`
}

// OtherSyscalls names the row for calls that a full table had no room to tell apart.
const OtherSyscalls = "(other)"

// A Syscall sums the calls of one name through one ABI.
type Syscall struct {
	Name string `json:"name"`
	// ABI is empty for the host's own, and otherwise as abi.ABI prints it.
	ABI   string `json:"abi,omitempty"`
	Count int64  `json:"count"`
	// Errors leaves out Restarts: the calls that a signal cut short for the kernel to start again.
	Errors   int64            `json:"errors"`
	Restarts int64            `json:"restarts"`
	Errnos   map[string]int64 `json:"errnos,omitempty"`
	// Unfinished calls were under way when the recording began or ended.
	Unfinished int64 `json:"unfinished,omitempty"`
	// Bytes is what the successful calls of a read or write family moved.
	Bytes int64 `json:"bytes,omitempty"`
	// CPUNS is time on a CPU between the hooks, less their own cost. WaitNS is time off it.
	CPUNS  *int64 `json:"cpu_ns"`
	WaitNS *int64 `json:"wait_ns"`
	MaxNS  *int64 `json:"max_ns"`
	// Latency counts the calls by LatencyBucket, without trailing zeros. Only totals have it.
	Latency []int64 `json:"latency,omitempty"`
}

// LatencyBucket returns i for durations of at least 2^i and under 2^(i+1) nanoseconds.
func LatencyBucket(ns int64) int { return bits.Len64(uint64(max(ns, 1))) - 1 }

// Faults are page faults as the kernel accounts them, also those taken within a syscall.
type Faults struct {
	Minor int64 `json:"minor"`
	Major int64 `json:"major"`
}

// Switches counts the times that a thread left its CPU.
type Switches struct {
	Voluntary   int64 `json:"voluntary"`
	Involuntary int64 `json:"involuntary"`
	Migrations  int64 `json:"migrations"`
}

// Time splits the threads' lives within the recording. What of OnCPUNS is not spent in
// syscalls, faults and interrupts is user code.
type Time struct {
	OnCPUNS    int64 `json:"on_cpu_ns"`
	BlockedNS  int64 `json:"blocked_ns"`
	RunnableNS int64 `json:"runnable_ns"`
	// HeldNS is the part of BlockedNS that the calls alone show not to be idle, less the waits for
	// children. Sites know more, by their stacks.
	HeldNS int64 `json:"held_ns,omitempty"`
	// ObserverNS is the part of OnCPUNS that the collector's own hooks are estimated to have taken.
	ObserverNS int64 `json:"observer_ns,omitempty"`
}

// Names of interrupts that are not a device's. A device's is "irq:NAME", a softirq's "softirq:NAME".
const (
	InterruptTimer        = "timer"
	InterruptReschedule   = "reschedule"
	InterruptCallFunction = "call-function"
	InterruptTLBShootdown = "tlb-shootdown"
	IRQPrefix             = "irq:"
	SoftIRQPrefix         = "softirq:"
)

// An Interrupt sums those of one name that landed on the threads.
type Interrupt struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
	NS    int64  `json:"ns"`
}

// A Signal counts deliveries.
type Signal struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
}

// A RingOp counts the io_uring operations of one name.
type RingOp struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
}

// Total returns the number of crossings of a kind, and false if the backend could not see it.
func (c *Counts) Total(kind Kind) (n int64, seen bool) {
	switch kind {
	case KindSyscall:
		for i := range c.Syscalls {
			n += c.Syscalls[i].Count
		}
		return n, c.Syscalls != nil
	case KindFault:
		if c.Faults != nil {
			return c.Faults.Minor + c.Faults.Major, true
		}
	case KindSwitch:
		if c.Switches != nil {
			return c.Switches.Voluntary + c.Switches.Involuntary, true
		}
	case KindInterrupt:
		for _, row := range c.Interrupts {
			n += row.Count
		}
		return n, c.Interrupts != nil
	case KindSignal:
		for _, row := range c.Signals {
			n += row.Count
		}
		return n, c.Signals != nil
	}
	return 0, false
}

// Syscall returns the first row of that name, or an empty one.
func (c *Counts) Syscall(name string) Syscall {
	for _, row := range c.Syscalls {
		if row.Name == name {
			return row
		}
	}
	return Syscall{Name: name}
}

// Value returns what n points to, or 0 for a figure that was not seen.
func Value(n *int64) int64 {
	if n == nil {
		return 0
	}
	return *n
}
