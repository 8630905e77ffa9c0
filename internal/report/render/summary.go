package render

import (
	"fmt"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

// A statement is one labelled sentence of the summary.
type statement struct {
	Label     string `json:"label"`
	Text      string `json:"text"`
	IsWarning bool   `json:"warning"`
}

func headline(p *profile.Profile) string {
	name := p.Target.Name
	if p.Target.PID != 0 && !p.Target.Launched {
		name += fmt.Sprintf(" (pid %d)", p.Target.PID)
	}
	threads, processes := 0, map[int]bool{}
	for i := range p.Threads {
		threads += max(1, p.Threads[i].Merged)
		processes[p.Threads[i].PID] = true
	}
	tasks := units.Plural(threads, "thread")
	// Merged rows have no pid, so with them the number of processes is unknown.
	if len(processes) > 1 && !processes[0] {
		tasks += " in " + units.Plural(len(processes), "process")
	}
	status := ""
	if s := p.Target.ExitStatus; s != nil && *s != 0 {
		status = fmt.Sprintf("exit status %d", *s)
	}
	return name + ": " + listed(", ", units.Duration(p.DurationNS), tasks, status, "recorded with "+p.Backend)
}

func (s scale) summary() []statement {
	var all []statement
	say := func(label, text string, isWarning bool) {
		if text != "" {
			all = append(all, statement{label, text, isWarning})
		}
	}
	if !s.p.Complete {
		say("Warning", "This profile is incomplete: totals may be short.", true)
	}
	for _, warning := range s.p.Warnings {
		say("Warning", warning, true)
	}
	say("Time", s.timeSplit(), false)
	say("Idle", s.idle(), false)
	say("Toll", s.wholeToll(), false)
	say("Prices", listed("; ", prices(s.p.Prices), s.observer()), false)
	if throttled := profile.Value(s.p.ThrottledNS); throttled > 0 {
		quota := "the cgroup's CPU quota"
		if s.p.QuotaCPUs > 0 {
			quota = "the cgroup's quota of " + units.Short(s.p.QuotaCPUs) + " CPUs"
		}
		say("Quota", quota+" held it back for "+units.Duration(throttled), true)
	}
	if s.per > 0 {
		say("Per", "times are for one of "+units.Plural(s.per, "request")+", but for the longest call", false)
	}
	if s.p.Backend == profile.BackendPtrace {
		say("Unseen", "ptrace counts exactly but slows the program, so there are no times, rates, switches or interrupts.", false)
	}
	return all
}

func (s scale) timeSplit() string {
	split := toll.SplitOf(&s.p.Totals, s.p.Prices)
	if split == nil || split.NS() <= 0 {
		return ""
	}
	waiting := "waiting " + s.time(split.WaitingNS)
	if heldNS, seen := advise.HeldNS(s.p); seen {
		waiting = "held up " + about(true, s.time(heldNS))
	}
	return fmt.Sprintf("user code %s, kernel %s, %s, runnable %s", about(true, s.time(split.UserNS)),
		about(true, s.time(split.KernelNS)), waiting, s.time(split.RunnableNS))
}

// idle folds all the waits for new work into one statement.
func (s scale) idle() string {
	heldNS, seen := advise.HeldNS(s.p)
	if !seen || float64(s.p.Totals.Time.BlockedNS) <= heldNS {
		return ""
	}
	byCall := map[string]int64{}
	for i := range s.p.Sites {
		if site := &s.p.Sites[i]; site.Kind == profile.KindSyscall && profile.Value(site.WaitNS) > site.HeldNS {
			byCall[site.Name] += *site.WaitNS - site.HeldNS
		}
	}
	const mostCalls = 3
	text := about(true, s.time(float64(s.p.Totals.Time.BlockedNS)-heldNS)) + " waiting for new work"
	if len(byCall) > 0 {
		text += ", in " + firstOf(byCount(byCall), mostCalls)
	}
	return text
}

func (s scale) observer() string {
	if t := s.p.Totals.Time; t != nil && t.ObserverNS > 0 {
		return "left out: " + s.toll(float64(t.ObserverNS)) + " in ringtoll's own hooks"
	}
	return ""
}

func (s scale) wholeToll() string {
	t := toll.Of(&s.p.Totals, s.p.Prices)
	if t.NS() <= 0 {
		return ""
	}
	whole := s.toll(t.NS())
	if s.p.Timed() {
		whole = about(true, units.Percent(t.NS()/float64(s.p.DurationNS))) + " of a core"
	}
	if split := toll.SplitOf(&s.p.Totals, s.p.Prices); split != nil && split.KernelNS > 0 {
		whole += ", " + about(true, units.Percent(split.KernelNS/(split.KernelNS+split.UserNS))) + " of CPU used"
	}
	if t.Partial {
		whole = "at least " + whole
	}
	part := func(what, figure string) string {
		if figure == "" || figure == "0" {
			return ""
		}
		return what + " " + figure
	}
	return whole + ": " + listed(", ", part("syscalls", s.toll(t.SyscallNS)), part("faults", s.toll(t.FaultNS)),
		part("interrupts", s.time(t.InterruptNS)))
}

func prices(p profile.Prices) string {
	price := func(ns float64, what string) string {
		if ns <= 0 {
			return ""
		}
		return what + " " + units.Duration(ns)
	}
	known := listed(", ", price(p.SyscallNS, "empty syscall"), price(p.FaultNS, "page fault"))
	if known == "" {
		return "not measured, so the toll leaves out the way into and out of the kernel"
	}
	return known
}
