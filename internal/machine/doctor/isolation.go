package doctor

import (
	"fmt"
	"strings"

	"github.com/ringtoll/ringtoll/internal/machine/host"
)

// isolatedCPUs are kept from the scheduler by isolcpus or by an isolated cpuset partition.
func isolatedCPUs(tree host.Tree) host.CPUs {
	return union(tree.CPUs(host.CPUDir+"isolated"), tree.CPUs("/sys/fs/cgroup/cpuset.cpus.isolated"))
}

// setApart judges one of the three boot options that set CPUs apart. have is where it is in
// force, and c says what going without costs.
func (e *inspection) setApart(option string, have host.CPUs, c Check) Check {
	missing := e.cpus.Without(have...)
	if len(missing) == 0 {
		return Check{Status: OK, Found: fmt.Sprintf("In force on %s.", cpuNames(have))}
	}
	c.Status, c.Found = e.unfit, sentences(fmt.Sprintf("Not in force on %s.", cpuNames(missing)), c.Found)
	if len(have) > 0 {
		c.Found += fmt.Sprintf(" It is on %s.", cpuNames(have))
	}
	// The kernel keeps one CPU for itself, by default the one that it boots on.
	switch want := union(have, e.cpus); {
	case len(e.Online()) == 1:
		c.Change = "This machine has a single CPU, which must do the kernel's own work too. Setting one apart takes at least two."
	case len(e.Online().Without(want...)) == 0:
		c.Change = fmt.Sprintf("One CPU must stay for the kernel's own work. Leave it CPU %d, and boot with `%s%s`.", want[0], option, want[1:])
	default:
		c.Change = sentences(fmt.Sprintf("Boot with `%s%s`.", option, want), c.Change)
	}
	return c
}

func isolcpus(e *inspection) Check {
	return e.setApart("isolcpus=managed_irq,domain,", isolatedCPUs(e.Tree), Check{
		Cost:     "The scheduler may put any task there, and the hot thread then waits out a time slice.",
		Change:   "Without a reboot, make a cgroup v2 cpuset of them and write `isolated` to its cpuset.cpus.partition.",
		TradeOff: "Only what is pinned there runs there, and nothing is balanced among isolated CPUs.",
	})
}

func nohzFull(e *inspection) Check {
	c := Check{
		Cost:     sentences("The timer tick interrupts a busy thread", e.tickRate()+"."),
		TradeOff: "Every syscall and fault there gets dearer, as the kernel must note each entry and exit. The tick stops only while a single task is runnable.",
	}
	if !e.Exists(host.CPUDir + "nohz_full") {
		c.Found, c.Change = "This kernel is built without it.", "That needs a kernel with CONFIG_NO_HZ_FULL."
	}
	return e.setApart("nohz_full=", e.CPUs(host.CPUDir+"nohz_full"), c)
}

func (e *inspection) tickRate() string {
	for line := range strings.Lines(e.KernelConfig()) {
		if hz, ok := strings.CutPrefix(line, "CONFIG_HZ="); ok {
			return strings.TrimSpace(hz) + " times a second"
		}
	}
	return "100 to 1,000 times a second"
}

func rcuNocbs(e *inspection) Check {
	c := Check{
		Cost:     "RCU callbacks that the thread's own calls queue, as closing a file does, run later on the same CPU, in bursts.",
		TradeOff: "The callbacks move to kernel threads on the other CPUs, and memory is freed a little later.",
	}
	have := e.CPUs(host.CPUDir + "nohz_full") // which implies it
	config := e.KernelConfig()
	switch list, given := e.bootOption("rcu_nocbs"); {
	case config != "" && !strings.Contains(config, "CONFIG_RCU_NOCB_CPU=y"):
		c.Found, c.Change = "This kernel is built without it.", "That needs a kernel with CONFIG_RCU_NOCB_CPU."
	case list == "all", !given && len(have) == 0 && strings.Contains(config, "CONFIG_RCU_NOCB_CPU_DEFAULT_ALL=y"):
		have = e.Online()
	case given:
		last := host.CPUs{0}
		if possible := union(e.CPUs(host.CPUDir+"possible"), e.Online()); len(possible) > 0 {
			last = possible[len(possible)-1:]
		}
		named, _ := host.ParseCPUs(strings.ReplaceAll(list, "N", last.String()))
		have = union(have, named)
	}
	return e.setApart("rcu_nocbs=", have, c)
}

func smt(e *inspection) Check {
	var siblings host.CPUs
	for _, cpu := range e.cpus {
		siblings = union(siblings, e.Siblings(cpu))
	}
	siblings = siblings.Within(e.Online())
	if len(siblings) == 0 {
		c := Check{Status: OK, Found: fmt.Sprintf("No other CPU shares a core with %s.", cpuNames(e.cpus))}
		if e.Describe().Hypervisor != "" {
			c.Found += " A guest cannot see what the host runs beside it."
		}
		return c
	}
	c := Check{
		Status: Note, Found: fmt.Sprintf("The SMT siblings of %s are %s, set apart too.", cpuNames(e.cpus), cpuNames(siblings)),
		Cost:     "Whatever runs on a sibling shares the core's execution units, first-level caches and TLB.",
		Change:   "Run nothing on the siblings.",
		TradeOff: "The machine loses their throughput.",
	}
	if busy := siblings.Without(union(isolatedCPUs(e.Tree), e.cpus)...); len(busy) > 0 {
		c.Status = e.unfit
		c.Found = fmt.Sprintf("Other work may run on %s, on the same core as %s.", cpuNames(busy), cpuNames(e.cpus))
		c.Change = "Isolate the siblings too and leave them idle, or take each offline: " + writeTo(fmt.Sprintf("%scpu%d/online", host.CPUDir, busy[len(busy)-1]), 0) + "."
	}
	return c
}

func governor(e *inspection) Check {
	var slow host.CPUs
	var name string
	known := false
	for _, cpu := range e.cpus {
		current := e.Text(fmt.Sprintf("%scpu%d/cpufreq/scaling_governor", host.CPUDir, cpu))
		known = known || current != ""
		if current != "" && current != "performance" {
			slow, name = append(slow, cpu), current
		}
	}
	switch {
	case !known:
		return Check{Status: OK, Found: "There is no governor: the firmware or a hypervisor sets the frequency."}
	case len(slow) == 0:
		return Check{Status: OK, Found: "The governor is performance."}
	}
	return Check{
		Status: e.unfit, Found: fmt.Sprintf("The governor of %s is %s.", cpuNames(slow), name),
		Cost:     "After a pause the CPU runs slowly until its frequency has risen again.",
		Change:   fmt.Sprintf("`sudo cpupower -c %s frequency-set -g performance`.", slow),
		TradeOff: "More power and heat, and less turbo headroom for the other cores.",
	}
}
