package advise

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

// A Verdict says where most of the busy time goes. Summary stands by itself, and names the place.
// It quotes paths and symbols, which are untrusted.
type Verdict struct {
	Summary string `json:"summary"`
	profile.Place
}

const (
	// mostlyIdleShare is the busy time, as a share of the recording, below which the target is called idle.
	mostlyIdleShare = 0.1
	// spreadShare is the share of a kind of time below which no line stands for it.
	spreadShare = 0.15
)

// HeldNS returns the part of the threads' waiting in which they were owed something, and false if
// the recording cannot tell that from idleness.
func HeldNS(p *profile.Profile) (ns float64, seen bool) {
	if p.Stalls == nil || p.Totals.Time == nil {
		return 0, false
	}
	if p.Target.Host {
		return float64(p.Totals.Time.HeldNS), true // most processes have no sites
	}
	return min(sitesOf(p).heldUp().heldNS()+unseenReplyNS(p), float64(p.Totals.Time.BlockedNS)), true
}

// unseenReplyNS is the waiting for peers that no site shows, because the runtime's poller did it, as
// Go's does. Only time in which the target did not run or wait for a CPU counts.
func unseenReplyNS(p *profile.Profile) (ns float64) {
	for i := range p.Peers {
		ns += float64(p.Peers[i].WaitNS)
	}
	ns = min(ns, float64(p.DurationNS-p.Totals.Time.OnCPUNS-p.Totals.Time.RunnableNS))
	return max(ns-sitesOf(p).heldUp(profile.ReasonReply).heldNS(), 0)
}

// VerdictOf says where the target's busy time goes, and what the recording could not see.
func VerdictOf(p *profile.Profile) Verdict {
	a := newAnalysis(p)
	v := a.verdict()
	if v.Stack == nil {
		v.Stack = []profile.Frame{}
	}
	return v
}

func (a *analysis) verdict() Verdict {
	split := toll.SplitOf(&a.Totals, a.Prices)
	switch {
	case split == nil:
		return a.countsOnly()
	case a.Target.Host:
		return a.busiestProcess()
	}
	// A parent that waits for a child of the target adds nothing to the child's own time.
	held := a.all.heldUp().where(func(s *profile.Site) bool { return s.Reason != profile.ReasonChild || !a.followsChildren() })
	type part struct {
		ns      float64
		explain func() Verdict
	}
	parts := []part{
		{split.UserNS, a.inUserCode},
		{split.KernelNS, a.inKernel},
		{min(held.heldNS()+unseenReplyNS(a.Profile), split.WaitingNS), func() Verdict { return a.heldUpAt(held) }},
		{split.RunnableNS, a.withoutCPU},
	}
	var busyNS float64
	for _, p := range parts {
		busyNS += p.ns
	}
	if busyNS <= 0 {
		return Verdict{Summary: "No thread ran. " + a.hangHint()}
	}
	largest := slices.MaxFunc(parts, func(x, y part) int { return cmp.Compare(x.ns, y.ns) })
	v := largest.explain()
	v.Summary = fmt.Sprintf("~%s of the busy time (%s) %s.", units.Percent(largest.ns/busyNS), units.Duration(busyNS), v.Summary)
	if share := busyNS / float64(max(a.DurationNS, 1)); share < mostlyIdleShare && a.Stalls != nil {
		v.Summary = fmt.Sprintf("Busy for %s of the run. %s", units.Percent(share), v.Summary)
		if len(a.Unanswered) > 0 {
			v.Summary = a.hangHint() + " " + v.Summary
		} else if !a.serves() && a.Target.ExitStatus == nil {
			v.Summary += " " + a.hangHint()
		}
	}
	if a.Stalls == nil {
		v.Summary += " This profile cannot tell idle from held up, and has no peers or stalls: record it again to see them."
	} else if len(a.Stalls) > 0 && a.serves() {
		worst := &a.Stalls[0]
		v.Summary += fmt.Sprintf(" The worst of %s took %s, %s%s.", units.Plural(stallCount(a.Profile), "stall"), units.Duration(worst.NS),
			StallCause(worst), after(" at ", Where(worst.Place)))
	}
	return v
}

// hangHint stands in for calling the target idle: a goroutine, a task or a promise can hang while no thread does.
func (a *analysis) hangHint() string {
	command := "`ringtoll why -p PID`"
	if a.Target.PID != 0 {
		command = fmt.Sprintf("`ringtoll why -p %d`", a.Target.PID)
	}
	if text := a.unanswered(); text != "" {
		return text + ": " + command + " says whether it is stuck."
	}
	return "If it should be at work, " + command + " says what it waits for."
}

// serves reports whether the target answers requests, so that someone waits while it stalls.
func (a *analysis) serves() bool { return a.replies() > 0 }

// followsChildren reports whether the target has more than one process.
func (a *analysis) followsChildren() bool {
	return slices.ContainsFunc(a.Threads, func(t profile.Thread) bool { return t.PID != a.Threads[0].PID })
}

// countsOnly is the verdict where there are no times.
func (a *analysis) countsOnly() Verdict {
	const unseen = "Where the time goes was not seen: as root, eBPF adds CPU time, waits, peers and stalls."
	lines := a.all.calls().foreground().byCall()
	if len(lines) == 0 {
		return Verdict{Summary: unseen}
	}
	top := lines[0]
	return Verdict{fmt.Sprintf("%s%s of the syscalls are %s%s. %s", top.tilde(), units.Percent(top.count()/a.all.calls().count()),
		top[0].Name, after(" at ", Where(top[0].Place())), unseen), top[0].Place()}
}

func (a *analysis) busiestProcess() Verdict {
	processes := toll.Processes(a.Profile)
	if len(processes) == 0 {
		return Verdict{Summary: "No process ran."}
	}
	name := func(p *toll.Process) string {
		if p.PID == 0 {
			return p.Name + " (many that ended)"
		}
		return fmt.Sprintf("%s (pid %d%s)", p.Name, p.PID, after(", container ", p.Container))
	}
	top := &processes[0]
	busiest := slices.MaxFunc(processes, func(x, y toll.Process) int { return cmp.Compare(profile.Value(x.OnCPUNS), profile.Value(y.OnCPUNS)) })
	cores := func(ns int64) float64 { return float64(ns) / float64(max(a.DurationNS, 1)) }
	summary := fmt.Sprintf("%s uses the most CPU, %s of a core", name(&busiest), units.Percent(cores(profile.Value(busiest.OnCPUNS))))
	if t := a.Totals.Time; t.RunnableNS >= t.OnCPUNS/2 && cores(t.RunnableNS) >= mostlyIdleShare {
		summary += fmt.Sprintf(", and threads waited %s for a CPU", units.Duration(t.RunnableNS))
	}
	summary += fmt.Sprintf(". %s pays ~%s of the host's toll", name(top), units.Percent(float64(top.TollNS)/max(toll.Of(&a.Totals, a.Prices).NS(), 1)))
	held := slices.MaxFunc(processes, func(x, y toll.Process) int { return cmp.Compare(profile.Value(x.HeldNS), profile.Value(y.HeldNS)) })
	if ns := profile.Value(held.HeldNS); ns > 0 {
		summary += fmt.Sprintf(", and %s is held up longest, for %s", name(&held), units.Duration(ns))
	}
	return Verdict{Summary: summary + ". `ringtoll profile -p PID` gives all of one's lines."}
}

// HotFunctions sums the samples of user code by the user's function, the largest first. Each has the
// place of its largest stack. The Go runtime's background is one.
func HotFunctions(p *profile.Profile) []profile.Hotspot {
	var list []profile.Hotspot
	indexes := map[[2]string]int{}
	for _, spot := range slices.SortedStableFunc(slices.Values(p.CPU), moreNS) {
		if spot.Background {
			spot.Place = profile.Place{Function: profile.BackgroundLabel}
		}
		key := [2]string{spot.Function, spot.File}
		if at, known := indexes[key]; known {
			list[at].NS += spot.NS
			continue
		}
		spot.Threads = nil
		indexes[key], list = len(list), append(list, spot)
	}
	slices.SortStableFunc(list, moreNS)
	// An interrupt that falls due within a call's last instructions is taken in the caller, so
	// samples overstate the user code of a program that makes many.
	var sampledNS float64
	for _, spot := range list {
		sampledNS += float64(spot.NS)
	}
	if split := toll.SplitOf(&p.Totals, p.Prices); split != nil && sampledNS > split.UserNS {
		for i := range list {
			list[i].NS = int64(float64(list[i].NS) * split.UserNS / sampledNS)
		}
	}
	return list
}

func moreNS(x, y profile.Hotspot) int { return cmp.Compare(y.NS, x.NS) }

func (a *analysis) inUserCode() Verdict {
	hot := HotFunctions(a.Profile)
	if len(hot) == 0 {
		return Verdict{Summary: "is user code, of which there are no samples"}
	}
	var all float64
	for _, spot := range hot {
		all += float64(spot.NS)
	}
	return Verdict{"is user code" + shareAt(float64(hot[0].NS)/max(all, 1), after("in ", Where(hot[0].Place))), hot[0].Place}
}

// shareAt says how much of a kind of time its largest line has.
func shareAt(share float64, what string) string {
	switch {
	case what == "":
		return ""
	case share < spreadShare:
		return fmt.Sprintf(", spread thin: the most, ~%s of it, %s", units.Percent(share), what)
	}
	return fmt.Sprintf(", ~%s of it %s", units.Percent(min(share, 1)), what)
}

func (a *analysis) inKernel() Verdict {
	lines := slices.Concat(a.all.calls(), a.all.of(profile.KindFault)).byCall()
	if len(lines) == 0 {
		return Verdict{Summary: "is in the kernel"}
	}
	top := slices.MaxFunc(lines, func(x, y sites) int { return cmp.Compare(a.cost(x), a.cost(y)) })
	what := "in " + top[0].Name
	if top[0].Kind == profile.KindFault {
		what = "in page faults"
	}
	areas := map[string]int64{}
	for _, s := range top {
		for _, area := range s.Inside {
			areas[area.Area] += area.NS
		}
	}
	if area, _ := commonest(areas); area != "" && area != profile.AreaOther {
		what += " (" + area + " code)"
	}
	place := top[0].Place()
	if top[0].Background {
		what, place = what+" for the Go runtime's upkeep", profile.Place{}
	}
	share := a.cost(top) / max(toll.Of(&a.Totals, a.Prices).NS(), 1)
	return Verdict{"is in the kernel" + shareAt(share, what+after(" at ", Where(place))), place}
}

func (a *analysis) heldUpAt(held sites) Verdict {
	var top sites
	if len(held) > 0 {
		top = held.byCall().mostHeld()
	}
	// An event loop waits for every reply at one line, so the peer's own line says more.
	if len(a.Peers) > 0 && held.heldUp(profile.ReasonReply).heldNS()+unseenReplyNS(a.Profile) >= top.heldNS() {
		peer := &a.Peers[0]
		return Verdict{fmt.Sprintf("is held up, most by replies from %s, which take %s each%s", PeerName(peer), units.Duration(peer.P50NS),
			after(", asked for at ", Where(peer.Place))), peer.Place}
	}
	if len(top) == 0 {
		return Verdict{Summary: "is held up"}
	}
	longest := top.longestHeld()
	what := after("by ", ReasonName(longest.Reason)) + " in " + longest.Name + after(" at ", Where(longest.Place()))
	if longest.Reason == "" {
		what = what[1:]
	}
	return Verdict{"is held up" + shareAt(top.heldNS()/max(held.heldNS()+unseenReplyNS(a.Profile), 1), what), longest.Place()}
}

func (a *analysis) withoutCPU() Verdict {
	v := Verdict{Summary: "is spent waiting for a CPU"}
	if profile.Value(a.ThrottledNS) > 0 {
		v.Summary += ", under " + a.quota()
	}
	// What runs once there is a CPU is still worth knowing.
	running := a.inKernel()
	if split := toll.SplitOf(&a.Totals, a.Prices); split.UserNS >= split.KernelNS {
		running = a.inUserCode()
	}
	return Verdict{v.Summary + ". Most of the CPU time " + running.Summary, running.Place}
}

// quota names the CPU quota, with its size if that is known.
func (a *analysis) quota() string {
	if a.QuotaCPUs <= 0 {
		return "the cgroup's CPU quota"
	}
	return "the cgroup's quota of " + units.Short(a.QuotaCPUs) + " CPUs"
}
