package budget

import (
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
)

const maxRemedies = 3

// remedies returns the usual ways out for the commonest of the crossings that broke a limit.
func remedies(parts []Part, sites []scope.Site) []string {
	remedies := []string{}
	add := func(text string) {
		if len(remedies) < maxRemedies && !slices.Contains(remedies, text) {
			remedies = append(remedies, text)
		}
	}
	for _, part := range parts {
		crossing := part.crossing
		i := slices.IndexFunc(sites, func(s scope.Site) bool { return s.Crossing == crossing })
		if i >= 0 && crossing.Kind == scope.Syscalls && slices.ContainsFunc(sites[i].Stack, isStdio) {
			add(stdioRemedy(parts))
		} else if i >= 0 && sites[i].Background {
			add("This is the Go runtime's own upkeep: narrow the rule with --in, or exempt the call. " +
				"GODEBUG=asyncpreemptoff=1 stops its preemption signals.")
		} else {
			add(remedy(crossing))
		}
	}
	return remedies
}

func stdioRemedy(parts []Part) string {
	write := scope.Key{Kind: scope.Syscalls, Name: "write"}
	if slices.ContainsFunc(parts, func(p Part) bool { return p.crossing == write }) {
		return remedy(write) // its other calls only set up the buffer
	}
	return "stdio sets up its buffer at the first output, and writes when that is full. Hand the output off to another thread."
}

func isStdio(f profile.Frame) bool {
	return f.Origin == profile.OriginRuntime && slices.Contains([]string{"printf", "fprintf", "puts", "fputs", "putchar", "fwrite"}, f.Function)
}

var callRemedies = []struct{ calls, remedy string }{
	{"write writev pwrite64 pwritev sendto sendmsg sendmmsg fsync fdatasync",
		"Hand the output off to another thread through a queue in memory, or gather it and write less often."},
	{"brk mmap mmap2 munmap mremap madvise mprotect",
		"Allocate before the hot path and reuse the memory. Prefault it, and keep the allocator from giving it back."},
	{"futex futex_waitv futex_wait futex_wake futex_time64",
		"A lock is contended, or a thread is being woken. Hand the data off through a lock-free queue that the other side polls."},
	{"nanosleep clock_nanosleep sched_yield poll ppoll select pselect6 epoll_wait epoll_pwait epoll_pwait2",
		"The thread waits in the kernel. Poll memory instead, or hand the waiting off to another thread."},
	{"read readv pread64 preadv recvfrom recvmsg recvmmsg",
		"Read more with each call, or hand the reading off to another thread that fills a queue in memory."},
	{"clock_gettime gettimeofday time",
		"CPU-time clocks always enter the kernel: use CLOCK_MONOTONIC. If this is that clock, `ringtoll doctor` says why the vDSO fails."},
	{"open openat openat2 close stat fstat newfstatat statx access readlink",
		"Open and look up files before the hot path, and keep the result."},
	{"io_uring_enter",
		"Submit more with each call. With SQPOLL, raise the poller's idle time, and poll for completions in memory."},
	{"exit exit_group",
		"A thread's ending makes calls of its own. Narrow the rule to the loop with --in, or exempt them."},
}

func remedy(crossing scope.Key) string {
	switch name := crossing.Name; {
	case crossing.Kind == scope.Syscalls:
		for _, known := range callRemedies {
			if slices.Contains(strings.Fields(known.calls), name) {
				return known.remedy
			}
		}
		return "Move the call out of the hot path or hand it off to another thread. Exempt it if it belongs there."
	case name == scope.Major:
		return "The page came from disk. Prefault it at start-up, and lock it in memory with mlockall."
	case crossing.Kind == scope.Faults:
		return "Prefault: write to each page before the hot path, or call mlockall(MCL_CURRENT | MCL_FUTURE), which covers code too."
	case name == scope.Voluntary:
		return "The thread blocked. Poll instead, or hand the blocking call off to another thread."
	case crossing.Kind == scope.Switches:
		return "Another task took the CPU. Pin the thread to a CPU of its own, and keep others off it with a cpuset or isolcpus."
	case crossing.Kind == scope.Migrations:
		return "Pin the thread to one CPU with sched_setaffinity or taskset."
	case crossing.Kind == scope.Signals:
		return "Block the signal in this thread, so that another one takes it."
	case name == profile.InterruptTimer:
		return "Stop the tick: boot with nohz_full for this CPU, and run nothing else on it."
	case name == profile.InterruptTLBShootdown:
		return "Another thread of the process unmaps or protects memory. Have it keep and reuse what it maps."
	case name == profile.InterruptReschedule, name == profile.InterruptCallFunction:
		return "Other CPUs send work to this one. Isolate it, and see `ringtoll doctor`."
	case strings.HasPrefix(name, profile.SoftIRQPrefix):
		return "A softirq follows an interrupt on the same CPU. Move device IRQs away, and use nohz_full and rcu_nocbs for the rest."
	}
	return "Move the IRQ to another CPU through /proc/irq/N/smp_affinity_list, and tell irqbalance to leave this one alone."
}
