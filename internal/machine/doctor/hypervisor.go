package doctor

import (
	"strconv"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
)

// cpuTicks is the time of some CPUs since boot, from /proc/stat.
type cpuTicks struct{ busy, softirq, steal float64 }

func (e *inspection) ticks() (sum cpuTicks) {
	const idle, iowait, softirq, steal = 3, 4, 6, 7
	for line := range strings.Lines(e.Text("/proc/stat")) {
		label, columns, _ := strings.Cut(line, " ")
		if cpu, err := strconv.Atoi(strings.TrimPrefix(label, "cpu")); err != nil || !e.cpus.Has(cpu) {
			continue
		}
		for i, field := range strings.Fields(columns) {
			n, _ := strconv.ParseUint(field, 10, 64)
			if i <= steal && i != idle && i != iowait { // the columns after steal are part of user time
				sum.busy += float64(n)
			}
			switch i {
			case softirq:
				sum.softirq += float64(n)
			case steal:
				sum.steal += float64(n)
			}
		}
	}
	return sum
}

func hypervisor(e *inspection) Check {
	name, ticks := e.Describe().Hypervisor, e.ticks()
	if name == "" && ticks.steal == 0 {
		return Check{Status: OK, Found: "There is no sign of a hypervisor."}
	}
	found := "This is a virtual machine."
	if name != "" && name != "VM" {
		found = "This is a " + name + " guest."
	}
	// Only a CPU that wants to run can be stolen from, so idle time would hide it.
	share := ticks.steal / max(ticks.busy, 1)
	c := Check{
		Status: Note,
		Found:  sentences(found, "Since boot, steal has taken", units.Percent(share), "of the busy time of", cpuNames(e.cpus)+"."),
		Cost: "Timers, IPIs and wake-ups from idle go through the host, which can also stop a CPU for milliseconds. " +
			"`ringtoll noise --cpu " + strconv.Itoa(e.cpus[0]) + "` shows the gaps.",
		Change:   "Give each vCPU a host core of its own (libvirt: `virsh vcpupin`), or use a dedicated or bare-metal instance.",
		TradeOff: "The host's cores can no longer be shared, which costs money.",
	}
	if share >= 0.02 {
		c.Status = Warn
	}
	return c
}
