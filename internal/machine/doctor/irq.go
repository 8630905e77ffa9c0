package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/machine/host"
)

// A counter is one row of /proc/interrupts or /proc/softirqs, summed over some CPUs.
type counter struct {
	count int64
	name  string // the last word of the description, which for a device is its handler
}

func parseCounters(table string, cpus host.CPUs) map[string]counter {
	header, body, _ := strings.Cut(table, "\n")
	var wanted []bool // offline CPUs have no column
	for _, column := range strings.Fields(header) {
		cpu, err := strconv.Atoi(strings.TrimPrefix(column, "CPU"))
		wanted = append(wanted, err == nil && cpus.Has(cpu))
	}
	counters := map[string]counter{}
	for line := range strings.Lines(body) {
		label, rest, _ := strings.Cut(line, ":")
		fields := strings.Fields(rest)
		if len(fields) < len(wanted) { // a total, as ERR is
			continue
		}
		var c counter
		for i, want := range wanted {
			if n, _ := strconv.ParseUint(fields[i], 10, 48); want {
				c.count += int64(n)
			}
		}
		if len(fields) > len(wanted) {
			c.name = fields[len(fields)-1]
		}
		counters[strings.TrimSpace(label)] = c
	}
	return counters
}

type deviceIRQ struct {
	number int
	counter
	recent int64
}

// routedIRQs returns the device interrupts that go to the hot CPUs, busiest first.
func (e *inspection) routedIRQs() (routed []deviceIRQ) {
	before := parseCounters(e.Interrupts[0], e.cpus)
	for label, now := range parseCounters(e.Interrupts[1], e.cpus) {
		number, err := strconv.Atoi(label)
		if err != nil || now.name == "arch_timer" { // the tick is nohz_full's subject
			continue
		}
		irq := deviceIRQ{number, now, max(0, now.count-before[label].count)}
		dir := "/proc/irq/" + label + "/"
		affinity := e.CPUs(dir + "effective_affinity_list")
		if len(affinity) == 0 {
			affinity = e.CPUs(dir + "smp_affinity_list")
		}
		if irq.recent > 0 || len(affinity.Within(e.cpus)) > 0 {
			routed = append(routed, irq)
		}
	}
	slices.SortFunc(routed, func(a, b deviceIRQ) int {
		return cmp.Or(cmp.Compare(b.recent, a.recent), cmp.Compare(b.count, a.count), cmp.Compare(a.number, b.number))
	})
	return routed
}

func irqs(e *inspection) Check {
	if e.Interrupts[1] == "" || e.Window <= 0 {
		return cannotTell("/proc/interrupts is empty or hidden here.")
	}
	routed := e.routedIRQs()
	if len(routed) == 0 {
		return Check{Status: OK, Found: fmt.Sprintf("No device interrupt goes to %s.", cpuNames(e.cpus))}
	}
	const shown = 6
	var names, numbers []string
	var rate float64
	for i, irq := range routed {
		perSecond := float64(irq.recent) / e.Window.Seconds()
		rate += perSecond
		numbers = append(numbers, strconv.Itoa(irq.number))
		if i < shown {
			names = append(names, fmt.Sprintf("%d %s (%s/s, %s since boot)", irq.number, irq.name, units.Short(perSecond), units.Count(irq.count)))
		}
	}
	if len(routed) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(routed)-shown))
	}
	c := Check{
		Status: e.unfit, Found: fmt.Sprintf("Routed to %s: %s.", cpuNames(e.cpus), strings.Join(names, ", ")),
		Cost:     fmt.Sprintf("Each stops the thread for its handler and the softirq after it: %s a second just now.", units.Short(rate)),
		Change:   "There is no other CPU to take them.",
		TradeOff: "The other CPUs take that load. A driver's managed interrupts refuse the write, and follow only `isolcpus=managed_irq`.",
	}
	if routed[0].count < 100 && routed[0].recent == 0 { // wired to the CPU, but all but silent
		c.Status = Note
	}
	if others := e.Online().Without(e.cpus...); len(others) > 0 {
		c.Change = fmt.Sprintf("`for n in %s; do echo %s | sudo tee /proc/irq/$n/smp_affinity_list; done`, and to keep it, boot with `irqaffinity=%[2]s`.",
			strings.Join(numbers, " "), others)
		if e.Exists("/run/irqbalance") {
			c.Change += fmt.Sprintf(" irqbalance will move them back unless its settings have `IRQBALANCE_BANNED_CPULIST=%s`.", e.cpus)
		}
	}
	return c
}

// ksoftirqdTime returns how long the hot CPUs' ksoftirqd threads have run since boot.
func (e *inspection) ksoftirqdTime() (ns float64, visible bool) {
	if e.Text("/proc/2/comm") != "kthreadd" { // as in a container
		return 0, false
	}
	for _, pid := range strings.Fields(e.Text("/proc/2/task/2/children")) {
		number, found := strings.CutPrefix(e.Text("/proc/"+pid+"/comm"), "ksoftirqd/")
		cpu, _ := strconv.Atoi(number)
		stat, err := proc.ParseStat(e.Text("/proc/" + pid + "/stat"))
		if found && e.cpus.Has(cpu) && err == nil {
			ns, visible = ns+float64(stat.System), true
		}
	}
	return ns, visible
}

func ksoftirqd(e *inspection) Check {
	counters := parseCounters(e.Text("/proc/softirqs"), e.cpus)
	if len(counters) == 0 {
		return cannotTell("/proc/softirqs is empty or hidden here.")
	}
	busiest := slices.SortedFunc(maps.Keys(counters), func(a, b string) int {
		return cmp.Or(cmp.Compare(counters[b].count, counters[a].count), cmp.Compare(a, b))
	})
	var kinds []string
	for _, name := range busiest[:min(3, len(busiest))] {
		kinds = append(kinds, name+" "+units.Count(counters[name].count))
	}
	ticks := e.ticks()
	share := ticks.softirq / max(ticks.busy, 1)
	c := Check{Status: OK, Found: fmt.Sprintf("Since boot, softirqs have taken %s of the busy time of %s (%s).",
		units.Percent(share), cpuNames(e.cpus), strings.Join(kinds, ", "))}
	ran, visible := e.ksoftirqdTime()
	if visible {
		c.Found += " ksoftirqd has run there for " + units.Duration(ran) + "."
	}
	// A few ticks on a CPU that has hardly run prove nothing.
	if share >= 0.02 && ticks.softirq >= 100 {
		c.Status = e.unfit
		c.Cost = "Softirqs run ahead of any thread. What they leave over goes to ksoftirqd, which competes with the hot thread for whole time slices."
		c.Change = "ksoftirqd cannot move, so move its work: the IRQs above, and any CPU bit in /sys/class/net/*/queues/rx-*/rps_cpus."
		c.TradeOff = "Packets are handled on another CPU than the one that reads them, which costs a wake-up and cache misses."
	}
	return c
}

func softirqBudget(e *inspection) Check {
	var packets, dropped, squeezed int64
	table := e.Text("/proc/net/softnet_stat")
	if table == "" {
		return cannotTell("/proc/net/softnet_stat is empty or hidden here.")
	}
	for line := range strings.Lines(table) {
		var p, d, s uint32
		if n, _ := fmt.Sscanf(line, "%x %x %x", &p, &d, &s); n == 3 {
			packets, dropped, squeezed = packets+int64(p), dropped+int64(d), squeezed+int64(s)
		}
	}
	c := Check{Status: OK, Found: fmt.Sprintf("Since boot, on all CPUs: %s, %s dropped from the backlog, and %s.",
		units.Plural(packets, "packet"), units.Count(dropped), units.Plural(squeezed, "squeeze"))}
	raise := "Double net.core.netdev_budget and netdev_budget_usecs, in the host's network namespace"
	budget, visible := e.Int("/proc/sys/net/core/netdev_budget")
	if usecs, _ := e.Int("/proc/sys/net/core/netdev_budget_usecs"); visible {
		c.Found = fmt.Sprintf("A receive round may take %s or %s. %s", units.Plural(budget, "packet"), units.Duration(usecs*1000), c.Found)
		raise = fmt.Sprintf("`sudo sysctl net.core.netdev_budget=%d net.core.netdev_budget_usecs=%d`", 2*budget, 2*usecs)
	}
	// A squeeze ends a round of hundreds of packets, so one in 10,000 packets is a few rounds in 100.
	if squeezed*10_000 > packets {
		c.Status = Warn
		c.Cost = "A squeeze is a round that ran out of budget with packets waiting. They wait for the next round, often in ksoftirqd. `ringtoll model softirq` shows which limit binds."
		c.Change = raise + ", or spread the load over more queues with `ethtool -L`."
		c.TradeOff = "A longer round keeps threads off that CPU for longer."
	}
	if backlog, _ := e.Int("/proc/sys/net/core/netdev_max_backlog"); dropped > 0 {
		c.Status = Warn
		c.Cost = sentences(c.Cost, "A dropped packet is lost, or waits for a retransmission.")
		c.Change = sentences(c.Change, fmt.Sprintf("`sudo sysctl net.core.netdev_max_backlog=%d`.", 2*max(backlog, 1000)))
		c.TradeOff = sentences(c.TradeOff, "A longer backlog holds more memory and adds delay under overload.")
	}
	return c
}
