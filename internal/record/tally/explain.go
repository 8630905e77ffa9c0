package tally

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
)

var collectsGarbage = regexp.MustCompile(`^(v8::internal::Heap::(CollectGarbage|PerformGarbageCollection)|gc_collect(_main|_region|_young|_full|_increment)?$|_PyGC_Collect|PyGC_Collect|` +
	`_Py_RunGC|runtime\.(gcAssistAlloc|gcDrain|gcStart|gcMarkTermination|stopTheWorld))`)

// explain finds a stall's largest part, and the place of that.
func (s *Sites) explain(st *stall) *profile.Stall {
	out := &profile.Stall{AtNS: st.TimeNS, NS: st.NS, PID: st.PID, TID: st.TID, Thread: st.Thread, Loop: st.Loop, Place: profile.PlaceOf(nil)}
	own := slices.DeleteFunc(slices.Clone(st.moments), func(m moment) bool { return m.tid != st.TID })
	seen := map[string]int64{}
	for _, m := range own {
		seen[m.state] += m.weightNS
	}
	running := max(st.NS-st.BlockedNS-st.RunnableNS, 0)
	kernel := int64(float64(running) * float64(seen[profile.CauseKernel]) / float64(max(seen[profile.CauseKernel]+seen[profile.CauseCPU], 1)))
	out.Parts = map[string]int64{
		profile.CauseCPU: running - kernel, profile.CauseKernel: kernel, profile.CauseBlocked: st.BlockedNS, profile.CauseRunnable: st.RunnableNS,
	}
	out.Cause = largestFirst(out.Parts)[0]
	// A thread that was preempted in its own code, or that waited in a fault, is placed by the rest.
	part := slices.DeleteFunc(slices.Clone(own), func(m moment) bool { return m.state != out.Cause })
	if len(part) == 0 {
		part = own
	}
	if m := s.heaviest(part); m != nil {
		names := s.places.name(m.place)
		out.Place, out.Language, out.Call, out.Reason = names.Place, names.language, m.call, m.reason
		if m.state == profile.CauseCPU {
			out.Place = calledPlace(names)
		}
		if m.waker.by != "" {
			out.WokenBy = new(s.places.waker(m.waker, wakerSum{1, m.endNS - m.startNS}))
		}
	}
	switch {
	case out.Cause == profile.CauseRunnable && 2*st.ThrottledNS >= st.RunnableNS:
		out.Reason = profile.ReasonQuota
	case out.Cause == profile.CauseKernel && (out.Call == "fork" || strings.HasPrefix(out.Call, "clone")):
		out.Reason = profile.ReasonFork
	case s.mostlyGarbage(part):
		out.Reason = profile.ReasonGarbage
	}
	out.Slices = s.slicesOf(st)
	return out
}

// calledPlace moves a stretch of native code from the small function that was inlined there to the
// one that was called, which is what a person would say was running.
func calledPlace(n *names) profile.Place {
	p := n.Place
	for _, f := range p.Stack[profile.OwnIndex(p.Stack):] {
		if f.IsScript() || f.Origin != profile.OriginOwn || n.language == "go" {
			break
		}
		if p.Function, p.File, p.Line = f.Function, f.File, f.Line; !f.Inlined {
			break
		}
	}
	return p
}

// heaviest returns the longest moment at the line that has the most time.
func (s *Sites) heaviest(moments []moment) (found *moment) {
	sums, byStack := map[string]int64{}, map[*place]int64{}
	line := func(m *moment) string {
		p := s.places.name(m.place)
		return fmt.Sprint(m.call, p.Function, p.File, p.Line)
	}
	for i := range moments {
		sums[line(&moments[i])] += moments[i].weightNS
		byStack[moments[i].place] += moments[i].weightNS
	}
	for i := range moments {
		m := &moments[i]
		if found == nil || cmp.Or(cmp.Compare(sums[line(m)], sums[line(found)]), cmp.Compare(byStack[m.place], byStack[found.place]), cmp.Compare(m.weightNS, found.weightNS)) > 0 {
			found = m
		}
	}
	return found
}

func (s *Sites) mostlyGarbage(moments []moment) bool {
	var balance int64
	for _, m := range moments {
		if slices.ContainsFunc(s.places.name(m.place).Stack, func(f profile.Frame) bool { return collectsGarbage.MatchString(f.Function) }) {
			balance += m.weightNS
		} else {
			balance -= m.weightNS
		}
	}
	return balance > 0
}

// slicesOf joins each thread's moments in one function, and keeps the longest.
func (s *Sites) slicesOf(st *stall) []profile.Slice {
	// Samples come a millisecond apart, and one may be missed.
	const gapNS = 2_500_000
	slices.SortFunc(st.moments, func(a, b moment) int { return cmp.Or(cmp.Compare(a.tid, b.tid), cmp.Compare(a.startNS, b.startNS)) })
	list := []profile.Slice{}
	for _, m := range st.moments {
		start, end, at := max(m.startNS, st.TimeNS), min(m.endNS, st.TimeNS+st.NS), s.places.name(m.place).Place
		if m.state == profile.CauseCPU {
			at = calledPlace(s.places.name(m.place))
		}
		if n := len(list); n > 0 && list[n-1].TID == m.tid {
			last := &list[n-1]
			if start = max(start, last.AtNS+last.NS); last.State == m.state && last.Call == m.call && last.Function == at.Function && start-last.AtNS-last.NS < gapNS {
				last.NS = max(last.NS, end-last.AtNS)
				continue
			}
		}
		if end > start {
			list = append(list, profile.Slice{AtNS: start, NS: end - start, PID: m.pid, TID: m.tid, Thread: m.thread, State: m.state, Call: m.call, Place: at})
		}
	}
	slices.SortStableFunc(list, func(a, b profile.Slice) int { return cmp.Compare(b.NS, a.NS) })
	list = slices.Clone(list[:min(len(list), slicesPerStall)])
	slices.SortStableFunc(list, func(a, b profile.Slice) int { return cmp.Compare(a.AtNS, b.AtNS) })
	return list
}
