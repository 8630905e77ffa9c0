package doctor

import (
	"fmt"
	"strings"

	"github.com/ringtoll/ringtoll/internal/machine/host"
)

const vulnerabilities = host.CPUDir + "vulnerabilities/"

func kpti(e *inspection) Check {
	meltdown := e.Text(vulnerabilities + "meltdown")
	x86 := e.Field("/proc/cpuinfo", "flags") != ""
	if meltdown == "" && !x86 {
		return cannotTell("The kernel does not say whether it isolates its page tables.")
	}
	tagged, tags := true, "TLB entries carry ASIDs."
	if x86 {
		tagged = e.HasFlag("pcid")
		tags = map[bool]string{true: "The CPU has PCID.", false: "The CPU has no PCID."}[tagged]
	}
	// Forced on for a CPU that is not affected, KPTI shows only among the flags.
	if !e.HasFlag("pti") && !strings.Contains(meltdown, "PTI") {
		if strings.HasPrefix(meltdown, "Vulnerable") {
			return Check{
				Status: Warn, Found: sentences("KPTI is off on a CPU that Meltdown affects.", tags),
				Cost:     "No time, but any process can read the kernel's memory.",
				Change:   "Remove `nopti`, `pti=off`, `kpti=0` or `mitigations=off` from the kernel command line.",
				TradeOff: "Every crossing gets dearer. Compare the two boots with `ringtoll bench -o` and `ringtoll diff`.",
			}
		}
		return Check{Status: OK, Found: sentences("KPTI is off.", tags)}
	}
	c := Check{
		Status: Note, Found: sentences("KPTI is on.", tags),
		Cost:   sentences("Every crossing switches page tables twice, but the TLB survives.", e.emptyCall()),
		Change: "Keep it, and cross less often: `ringtoll profile` shows where.", TradeOff: "Batching takes code, and delays the first item of a batch.",
	}
	if !tagged {
		c.Status = Warn
		c.Cost = sentences("Every crossing switches page tables twice and flushes the TLB.", e.emptyCall(), "`ringtoll model tlb` prices the refill on top.")
		c.Change = "Keep KPTI, and get PCID: on a VM expose it (QEMU: `-cpu host`, or `+pcid,+invpcid`), and remove any `nopcid` from the kernel command line."
		c.TradeOff = "The VM can then migrate only to hosts that have PCID."
	}
	if meltdown == "Not affected" {
		c.Status = Warn
		c.Found += " The kernel says that Meltdown does not affect this CPU, so KPTI was forced on."
		c.Change = "Replace `pti=on` with `pti=auto` on the kernel command line, unless it was forced on for a reason."
		c.TradeOff = "KPTI also makes the kernel's address harder to find by timing, and a VM may migrate to an affected CPU."
	}
	return c
}

func (e *inspection) emptyCall() string {
	return e.measured("An empty call costs %s here.", "syscall/getppid")
}

// dearMitigations are those that do work of their own at a crossing, by the kernel's words for them.
var dearMitigations = []struct{ state, work string }{
	{"Mitigation: PTI", "switches page tables on entry and exit (PTI)"},
	{"Mitigation: IBRS", "writes a CPU register on entry and exit (IBRS)"}, // Enhanced IBRS is set once
	{"Mitigation: Clear CPU buffers", "clears CPU buffers on exit"},
	{"Mitigation: Clear Register File", "clears the register file on exit"},
	{"BHI: SW loop", "clears the branch history on entry (BHI)"},
}

// crossingWork says why a syscall costs more here than on a CPU that needs no mitigations.
func crossingWork(states []string) string {
	all := strings.Join(states, "\n")
	var work []string
	for _, m := range dearMitigations {
		if strings.Contains(all, m.state) {
			work = append(work, m.work)
		}
	}
	if work == nil {
		return "They can add to every entry, exit or switch."
	}
	return "At every syscall the kernel " + strings.Join(work, "; ") + "."
}

func mitigations(e *inspection) Check {
	names := e.Names(vulnerabilities)
	if len(names) == 0 {
		return cannotTell("The kernel does not list its mitigations.")
	}
	var active, exposed, states []string
	for _, name := range names {
		state := strings.TrimPrefix(e.Text(vulnerabilities+name), "KVM: ")
		if strings.HasPrefix(state, "Mitigation") {
			how, _, _ := strings.Cut(strings.TrimLeft(strings.TrimPrefix(state, "Mitigation"), ":; "), ";")
			active, states = append(active, fmt.Sprintf("%s (%s)", name, how)), append(states, state)
		}
		// A mitigation may be partial, as in "Mitigation: Clear CPU buffers; SMT vulnerable".
		if strings.Contains(strings.ToLower(state), "vulnerable") {
			exposed = append(exposed, name)
		}
	}
	c := Check{Status: OK, Found: "None is active.", Cost: e.emptyCall()}
	if len(active) > 0 {
		c = Check{
			Status: Note, Found: "Active: " + strings.Join(active, ", ") + ".",
			Cost:   sentences(crossingWork(states), e.emptyCall()),
			Change: "Keep them. Cross less often, or move to a CPU that needs fewer.",
			TradeOff: "Turning one off lets code on this machine, a browser's or a tenant's included, read memory that is not its own. " +
				"That is a decision for whoever owns the machine's security.",
		}
	}
	if len(exposed) > 0 {
		c.Status = Note
		c.Found += " Not fully mitigated: " + strings.Join(exposed, ", ") + "."
		if c.Change == "" {
			c.Change, c.TradeOff = "Update the microcode and the kernel.", "Crossings may get dearer."
		}
	}
	if option, _ := e.bootOption("mitigations"); option == "off" {
		c.Status = Warn
		c.Found = "They were turned off at boot. " + c.Found
		c.Change = "Remove `mitigations=off` from the kernel command line, unless this machine runs only code that is trusted with all its memory."
		c.TradeOff = "Every crossing gets dearer. Compare the two boots with `ringtoll bench -o` and `ringtoll diff`."
	}
	return c
}
