package doctor

import (
	"fmt"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
)

const thpDir = "/sys/kernel/mm/transparent_hugepage/"

// selected returns the word in brackets of "always [madvise] never".
func selected(choices string) string {
	_, rest, _ := strings.Cut(choices, "[")
	word, _, _ := strings.Cut(rest, "]")
	return word
}

func hugePages(e *inspection) Check {
	mode, defrag := selected(e.Text(thpDir+"enabled")), selected(e.Text(thpDir+"defrag"))
	reserved, _ := e.IntField("/proc/meminfo", "HugePages_Total")
	free, _ := e.IntField("/proc/meminfo", "HugePages_Free")
	pool := fmt.Sprintf("Reserved huge pages: %s, of which %s are free.", units.Count(reserved), units.Count(free))
	c := Check{
		Status: OK, Found: fmt.Sprintf("Transparent huge pages: %s, with defrag %s. %s", mode, defrag, pool),
		Cost: e.measured("A small page's fault costs %s, and a huge page's %s.", "fault/anon", "fault/huge"),
	}
	if kib, ok := e.IntField(e.proc("smaps_rollup"), "AnonHugePages"); ok && e.pid != 0 {
		c.Found += fmt.Sprintf(" The process has %s in transparent ones.", units.Bytes(float64(kib)*1024))
	}
	switch {
	case mode == "":
		c.Status, c.Found = Note, "This kernel has no transparent huge pages. "+pool
		c.Cost = "A large heap takes a fault and a TLB entry for every small page."
		c.Change = "Reserve some with `sudo sysctl vm.nr_hugepages=512`, and map them with MAP_HUGETLB."
		c.TradeOff = "Nothing else can use that memory."
	case mode == "never":
		c.Status = Note
		c.Cost = "A large heap takes a fault and a TLB entry for every small page, even where the program asks for huge ones."
		c.Change = writeTo(thpDir+"enabled", "madvise") + "."
		c.TradeOff = "Programs that ask for huge pages may hold more memory."
	case defrag == "always":
		c.Status = Warn
		c.Cost = sentences(c.Cost, "When no huge page is free, the faulting thread compacts memory itself, which can take milliseconds.")
		c.Change = writeTo(thpDir+"defrag", "defer+madvise") + "."
		c.TradeOff = "On a fragmented machine, programs get small pages at first."
	case mode == "always":
		c.Status = Note
		c.Cost = sentences(c.Cost, "Any first touch may clear a whole huge page, and khugepaged stops threads while it merges pages.")
		c.Change = "For steady latency, " + writeTo(thpDir+"enabled", "madvise") + ", and prefault the hot thread's memory."
		c.TradeOff = "Programs that do not ask for huge pages take more faults and TLB misses."
	}
	return c
}

func signalStack(e *inspection) Check {
	const oldMinimum, oldDefault = 2048, 8192 // MINSIGSTKSZ and SIGSTKSZ on x86, before glibc 2.34
	if e.SignalStack == 0 {
		return cannotTell("The kernel does not give AT_MINSIGSTKSZ, which on x86 came with Linux 5.14.")
	}
	c := Check{Status: OK, Found: fmt.Sprintf("A signal frame needs up to %s bytes (AT_MINSIGSTKSZ).", units.Count(e.SignalStack))}
	if e.SignalStack > oldMinimum {
		c.Status = Note
		c.Cost = "A sigaltstack of the traditional 2,048 bytes cannot hold it: the call fails, or the process dies on its first signal."
		c.Change = "Size alternate stacks as `getauxval(AT_MINSIGSTKSZ)` plus what the handler needs, or as `sysconf(_SC_SIGSTKSZ)`. Go's own are large enough."
		c.TradeOff = "A few KiB more for each thread."
	}
	if e.SignalStack > oldDefault {
		c.Status = Warn
		c.Cost = strings.Replace(c.Cost, "2,048", "2,048 or 8,192", 1)
	}
	return c
}
