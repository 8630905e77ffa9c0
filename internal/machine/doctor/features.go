package doctor

import (
	"fmt"
	"strings"
)

func ioUring(e *inspection) Check {
	const risk = "io_uring is a large attack surface, and its operations bypass per-call seccomp rules."
	disabled, _ := e.Int("/proc/sys/kernel/io_uring_disabled")
	if e.IOUring == nil {
		c := Check{Status: OK, Found: "ringtoll can set up a ring.", Cost: "`ringtoll bench 'remedy/uring-*' remedy/pread` shows what it saves here."}
		if disabled == 1 {
			c.Found += " Only root and the group in kernel.io_uring_group can."
		}
		if filters, _, _ := e.seccompFilters(); filters > 0 && e.pid != 0 {
			c.Status = Note
			c.Found += " The process is under a seccomp filter, and Docker's and containerd's default ones block io_uring."
			c.Change, c.TradeOff = "If it needs a ring, allow io_uring_setup, io_uring_enter and io_uring_register in its profile.", risk
		}
		return c
	}
	c := Check{
		Status: Note, Found: fmt.Sprintf("A ring cannot be set up: %v.", e.IOUring),
		Cost:     "Each operation takes a syscall of its own. writev, sendmmsg and buffering still batch.",
		Change:   "Use a kernel with CONFIG_IO_URING, and a security policy that allows it.",
		TradeOff: risk,
	}
	if disabled != 0 {
		c.Found += fmt.Sprintf(" kernel.io_uring_disabled is %d.", disabled)
		c.Change = "`sudo sysctl kernel.io_uring_disabled=1 kernel.io_uring_group=GID` allows it to one group."
	} else if mode, _ := e.IntField("/proc/self/status", "Seccomp"); mode != 0 {
		c.Found += " Docker's and containerd's default seccomp profiles block it."
		c.Change = "Allow io_uring_setup, io_uring_enter and io_uring_register in the profile."
	}
	return c
}

func backendEBPF(e *inspection) Check {
	if e.EBPF == nil {
		return Check{Status: OK, Found: "The eBPF backend works."}
	}
	reason, _, _ := strings.Cut(e.EBPF.Error(), "\n")
	c := Check{
		Status: Note, Found: "The eBPF backend will not work: " + strings.TrimSuffix(reason, ".") + ".",
		Cost:     "A launched command falls back to ptrace, which slows each call many times over and sees no interrupts. `-p` needs `--backend ptrace`.",
		Change:   "Run ringtoll with sudo, or with CAP_BPF and CAP_PERFMON. In a container, its seccomp profile must allow bpf too.",
		TradeOff: "Those capabilities let a program observe every process on the host.",
	}
	if !e.Exists("/sys/kernel/btf/vmlinux") {
		c.Change, c.TradeOff = "There is no /sys/kernel/btf/vmlinux: use a kernel with CONFIG_DEBUG_INFO_BTF, and mount /sys.", "A new kernel takes a reboot."
	}
	return c
}

func backendPtrace(e *inspection) Check {
	const capSysPtrace = 19
	var capabilities uint64
	_, _ = fmt.Sscanf(e.Field("/proc/self/status", "CapEff"), "%x", &capabilities) // else none
	scope, _ := e.Int("/proc/sys/kernel/yama/ptrace_scope")
	c := Check{
		Status: Note, Cost: "Without eBPF, that cannot be observed.",
		Change:   "Run ringtoll with sudo, or with CAP_SYS_PTRACE.",
		TradeOff: "That lets it read and change any process's memory.",
	}
	tracer, _ := e.IntField(e.proc("status"), "TracerPid")
	switch privileged := capabilities>>capSysPtrace&1 == 1; {
	case scope == 3:
		c.Found = "The ptrace backend will not work: kernel.yama.ptrace_scope is 3."
		c.Change = "That value holds until a reboot. Lower it in /etc/sysctl.d, or use the eBPF backend."
		c.TradeOff = "Below 3, root can read and change any process's memory."
	case e.Ptrace != nil:
		c.Found = fmt.Sprintf("The ptrace backend will not work: launching a traced command gave %q.", e.Ptrace)
		c.Change += " A seccomp profile must allow ptrace, and no other tracer may be following ringtoll."
	case tracer != 0 && e.pid != 0:
		c.Found = fmt.Sprintf("The ptrace backend cannot attach to %s: process %d already traces it.", e.who(), tracer)
		c.Change, c.TradeOff = "Detach that tracer, or use the eBPF backend.", "That tracer loses sight of the process."
	case !privileged && scope != 0:
		c.Found = fmt.Sprintf("The ptrace backend can launch a command, but not attach with -p: kernel.yama.ptrace_scope is %d.", scope)
	case !privileged && e.Field(e.proc("status"), "Uid") != e.Field("/proc/self/status", "Uid"):
		c.Found = fmt.Sprintf("The ptrace backend can launch a command, but not attach to %s, which is another user's.", e.who())
	case !privileged:
		return Check{Status: OK, Found: "The ptrace backend works, for this user's own processes."}
	default:
		return Check{Status: OK, Found: "The ptrace backend works."}
	}
	return c
}
