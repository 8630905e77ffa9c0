package doctor

import (
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
)

// seccompFilters returns the most filters on any of the subject's threads: each has its own.
func (e *inspection) seccompFilters() (filters int64, ssbd, known bool) {
	paths := []string{e.proc("status")}
	for _, tid := range e.Names(e.proc("task")) {
		paths = append(paths, e.proc("task/"+tid+"/status"))
	}
	for _, path := range paths {
		mode, ok := e.IntField(path, "Seccomp")
		known = known || ok
		if mode != 0 {
			count, _ := e.IntField(path, "Seccomp_filters") // since Linux 5.9
			filters = max(filters, count, 1)
			ssbd = ssbd || strings.Contains(e.Field(path, "Speculation_Store_Bypass"), "force mitigated")
		}
	}
	return filters, ssbd, known
}

func seccomp(e *inspection) Check {
	filters, ssbd, known := e.seccompFilters()
	if !known {
		return cannotTell("The status of " + e.who() + " says nothing of seccomp.")
	}
	if filters == 0 {
		return Check{Status: OK, Found: "No filter is on " + e.who() + "."}
	}
	prices := e.measured("An empty call of %s costs %s when so allowed, and %s under an argument test.",
		"syscall/getppid", "syscall/seccomp-cached", "syscall/seccomp-args")
	if mode, _ := e.IntField("/proc/self/status", "Seccomp"); mode != 0 { // no call of ours goes unfiltered
		prices = e.measured("An empty call costs %s when so allowed, and %s under an argument test.",
			"syscall/seccomp-cached", "syscall/seccomp-args")
	}
	c := Check{
		Status: Note, Found: "There is seccomp on " + e.who() + ": " + units.Plural(filters, "filter") + ".",
		Cost:     sentences("Since Linux 5.11 a call that is allowed whatever its arguments runs no filter, and pays only a fixed entry cost.", prices),
		Change:   "Keep the filter. Allow the hottest calls without testing their arguments: `ringtoll seccomp cost` prices a profile.",
		TradeOff: "Each argument test that goes allows more of that call.",
	}
	if ssbd && strings.Contains(e.Text(vulnerabilities+"spec_store_bypass"), "seccomp") {
		c.Status = Warn
		c.Found += " This kernel ties a speculation mitigation, SSBD, to seccomp."
		c.Cost = "SSBD slows all of the process's code, in user space too. That is usually far more than the filter costs."
		c.Change = "Keep the filter. Add `SECCOMP_FILTER_FLAG_SPEC_ALLOW` to the profile's flags, or boot with " +
			"`spec_store_bypass_disable=prctl spectre_v2_user=prctl`, the default since Linux 5.16."
		c.TradeOff = "A process that runs untrusted code inside itself, as a browser does, must then ask for the mitigation."
	}
	return c
}
