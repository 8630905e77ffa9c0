// Package doctor says whether a host is fit for a hot thread, and what to change. It changes nothing.
//
// Every check is a pure function of a /proc and /sys tree and of Observations, which hold the few
// things that only a running kernel can tell. So each can be tested from a saved tree.
package doctor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// A Status is a check's verdict.
type Status string

// The verdicts. Note is for what matters only to some programs, or is a price worth paying.
const (
	OK      Status = "ok"
	Note    Status = "note"
	Warn    Status = "warn"
	Unknown Status = "unknown"
)

// A Check is one finding. One that advises a change always gives its trade-off.
type Check struct {
	Name     string `json:"name"`
	Status   Status `json:"status"`
	Found    string `json:"found"`
	Cost     string `json:"cost"`
	Change   string `json:"change"`
	TradeOff string `json:"trade_off"`
}

// A Report holds every check, always in the same order.
type Report struct {
	Host profile.Host `json:"host"`
	PID  int          `json:"pid,omitempty"`
	// CPUs are those examined as a hot thread's, and Why says how they were chosen.
	CPUs   host.CPUs `json:"cpus"`
	Why    string    `json:"cpus_chosen"`
	Checks []Check   `json:"checks"`
}

// A Subject is what the user asked about. Both fields are optional.
type Subject struct {
	PID  int
	CPUs host.CPUs
}

// An inspection is what the checks look at.
type inspection struct {
	host.Tree
	Observations
	pid  int
	cpus host.CPUs
	// unfit is the verdict on a CPU that is not set apart: a warning only if it was meant to be.
	unfit Status
}

var checks = []struct {
	name string
	run  func(*inspection) Check
}{
	{"clocksource", clocksource},
	{"kpti", kpti},
	{"mitigations", mitigations},
	{"hypervisor", hypervisor},
	{"seccomp", seccomp},
	{"audit", audit},
	{"isolcpus", isolcpus},
	{"nohz_full", nohzFull},
	{"rcu_nocbs", rcuNocbs},
	{"smt", smt},
	{"governor", governor},
	{"irqs", irqs},
	{"ksoftirqd", ksoftirqd},
	{"softirq-budget", softirqBudget},
	{"huge-pages", hugePages},
	{"time-slice", timeSlice},
	{"throttling", throttling},
	{"signal-stack", signalStack},
	{"io_uring", ioUring},
	{"backend-ebpf", backendEBPF},
	{"backend-ptrace", backendPtrace},
}

// Examine runs every check.
func Examine(tree host.Tree, subject Subject, seen Observations) *Report {
	report := &Report{Host: tree.Describe(), PID: subject.PID}
	e := &inspection{Tree: tree, Observations: seen, pid: subject.PID}
	e.cpus, report.Why, e.unfit = hotCPUs(tree, subject)
	report.CPUs = e.cpus
	for _, check := range checks {
		result := check.run(e)
		result.Name = check.name
		report.Checks = append(report.Checks, result)
	}
	return report
}

// hotCPUs chooses the CPUs to judge.
func hotCPUs(tree host.Tree, subject Subject) (cpus host.CPUs, why string, unfit Status) {
	if len(subject.CPUs) > 0 {
		return subject.CPUs, "as given", Warn
	}
	if subject.PID != 0 {
		if cpus := pinnedCPUs(tree, subject.PID); len(cpus) > 0 {
			return cpus, "where the process has pinned threads", Warn
		}
	}
	if cpus := union(isolatedCPUs(tree), tree.CPUs(host.CPUDir+"nohz_full")); len(cpus) > 0 {
		return cpus, "set apart on this host", Warn
	}
	online := tree.Online()
	if len(online) == 0 {
		online = host.CPUs{0}
	}
	return online[len(online)-1:], "an example: name your hot thread's with --cpu", Note
}

// pinnedCPUs returns the CPUs of the threads that may run on only one.
func pinnedCPUs(tree host.Tree, pid int) (cpus host.CPUs) {
	tasks := fmt.Sprintf("/proc/%d/task/", pid)
	for _, tid := range tree.Names(tasks) {
		if allowed, _ := host.ParseCPUs(tree.Field(tasks+tid+"/status", "Cpus_allowed_list")); len(allowed) == 1 {
			cpus = union(cpus, allowed)
		}
	}
	return cpus
}

func union(a, b host.CPUs) host.CPUs {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// proc returns the path of one of the subject's files, or of ringtoll's own without a subject.
func (e *inspection) proc(file string) string {
	if e.pid == 0 {
		return "/proc/self/" + file
	}
	return "/proc/" + strconv.Itoa(e.pid) + "/" + file
}

func (e *inspection) who() string {
	if e.pid == 0 {
		return "this process"
	}
	return "process " + strconv.Itoa(e.pid)
}

// bootOption returns the last value of a kernel option, which is the one that counts.
func (e *inspection) bootOption(name string) (value string, found bool) {
	for _, word := range strings.Fields(e.Text("/proc/cmdline")) {
		if word == "--" { // the rest is for init
			break
		}
		// The kernel takes a dash and an underscore for the same.
		if key, v, _ := strings.Cut(word, "="); strings.ReplaceAll(key, "-", "_") == name {
			value, found = strings.Trim(v, `"`), true
		}
	}
	return value, found
}

// price returns a row's measured price.
func (e *inspection) price(row string) (float64, bool) {
	if e.Prices == nil {
		return 0, false
	}
	result, ok := e.Prices.Find(row)
	return result.NS, ok
}

// measured fills a sentence with the prices of rows, or is empty if one is missing.
func (e *inspection) measured(format string, rows ...string) string {
	var prices []any
	for _, row := range rows {
		ns, ok := e.price(row)
		if !ok {
			return ""
		}
		prices = append(prices, units.Duration(ns))
	}
	return fmt.Sprintf(format, prices...)
}

// sentences joins those that are not empty.
func sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " ")
}

// cpuNames writes "CPU 1" or "CPUs 2-3".
func cpuNames(cpus host.CPUs) string {
	if len(cpus) == 1 {
		return "CPU " + cpus.String()
	}
	return "CPUs " + cpus.String()
}

func cannotTell(why string) Check { return Check{Status: Unknown, Found: why} }

// writeTo is the command that puts a value into a file of /proc or /sys.
func writeTo(path string, value any) string {
	return fmt.Sprintf("`echo %v | sudo tee %s`", value, path)
}
