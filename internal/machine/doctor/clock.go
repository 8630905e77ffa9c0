package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/machine/bench"
	"github.com/ringtoll/ringtoll/internal/machine/host"
)

// The name of a clocksource does not tell whether the vDSO works: kvm-clock and xen have it only
// when the host marks the TSC stable. So the verdict rests on what a reading was seen to do.
func clocksource(e *inspection) Check {
	current := cmp.Or(e.Text(host.ClocksourceDir+"current_clocksource"), "unknown")
	cost := e.measured("A reading costs %s, and an empty syscall %s.", "clock/vdso", "syscall/getppid")
	entersKernel, seen := e.clockEntersKernel()
	if !seen {
		return cannotTell(fmt.Sprintf("The clocksource is %s, but whether the vDSO works could not be observed.", current))
	}
	if !entersKernel {
		return Check{Status: OK, Cost: cost, Found: fmt.Sprintf("The clocksource is %s, and the vDSO works: a clock reading stays in user space.", current)}
	}
	c := Check{
		Status: Warn, Cost: sentences(cost, "Every time.Now, log line and timeout pays it."),
		Found: fmt.Sprintf("The clocksource is %s, and the vDSO does not work: every clock reading is a syscall.", current),
		TradeOff: "If the counter drifts between CPUs or across a live migration, time can jump. " +
			"See first whether the kernel distrusted it: `sudo dmesg | grep -i -e tsc -e clocksource`.",
	}
	forced, isForced := e.bootOption("clocksource")
	available := strings.Fields(e.Text(host.ClocksourceDir + "available_clocksource"))
	switch vdso, _ := e.bootOption("vdso"); {
	case vdso == "0":
		c.Change, c.TradeOff = "Remove `vdso=0` from the kernel command line.", "It takes a reboot."
	case current == "tsc" || current == "arch_sys_counter":
		c.Change = "The clocksource is the right one, so a sandbox or a workaround for a CPU erratum keeps it from user space. Read the clock every N iterations instead of on each."
		c.TradeOff = "A deadline is noticed up to N iterations late."
	case slices.Contains(available, "tsc"):
		c.Change = writeTo(host.ClocksourceDir+"current_clocksource", "tsc") + ", and to keep it, boot with `clocksource=tsc`."
	default:
		c.Change = "The kernel does not offer tsc. On a VM, have the host expose an invariant TSC (QEMU: `-cpu host,+invtsc`). " +
			"If the counter is sound, boot with `clocksource=tsc tsc=reliable`."
	}
	if isForced && forced == current && current != "tsc" {
		c.Change = fmt.Sprintf("Remove `clocksource=%s` from the kernel command line. %s", forced, c.Change)
	}
	return c
}

func (e *inspection) clockEntersKernel() (enters, seen bool) {
	if e.Prices == nil {
		return false, false
	}
	row, _ := e.Prices.Find("clock/vdso")
	calls, seen := row.Metrics[bench.MetricSyscalls]
	return calls > 0, seen
}
