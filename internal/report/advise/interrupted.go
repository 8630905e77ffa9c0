package advise

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
)

const (
	minBusyNS       = 100e6
	maxSyscallShare = 0.1 // of a thread's CPU time
	// A thread is disturbed at this share of its CPU time, or at this many interrupts for each
	// second of it, which is five times the fastest tick.
	minInterruptShare = 0.05
	minInterruptRate  = 5000
)

// interrupted finds the thread that is busy in user space and loses most to interrupts.
func interrupted(a *analysis) {
	// The interrupts that unmapping or an interval timer brings are part of those findings.
	explained := map[string]bool{
		profile.InterruptTLBShootdown: a.reported("map-churn"),
		profile.InterruptCallFunction: a.reported("map-churn"),
		profile.InterruptTimer:        a.reported("signal-storm"),
	}
	var worst *profile.Thread
	var worstCount, worstNS int64
	for i := range a.Threads {
		t := &a.Threads[i]
		if t.Time == nil || t.Time.OnCPUNS < minBusyNS {
			continue
		}
		var count, ns int64
		calls, _ := t.Total(profile.KindSyscall)
		for _, row := range t.Interrupts {
			ownPackets := row.Name == profile.SoftIRQPrefix+"NET_RX" && row.Count <= 2*calls
			if !explained[row.Name] && !ownPackets {
				count, ns = count+row.Count, ns+row.NS
			}
		}
		// A thread that makes calls raises softirqs itself: sending on loopback runs the receiving too.
		onCPU := float64(t.Time.OnCPUNS)
		inUserSpace := toll.Of(&t.Counts, a.Prices).SyscallNS <= maxSyscallShare*(onCPU-float64(ns))
		// Brief interrupts mean little to a thread that enters the kernel as often by itself.
		often := float64(count)*1e9 >= minInterruptRate*onCPU && count > 2*calls
		disturbed := float64(ns) >= minInterruptShare*onCPU || often
		if disturbed && count >= minEvents && inUserSpace && ns >= worstNS {
			worst, worstCount, worstNS = t, count, ns
		}
	}
	if worst == nil {
		return
	}
	top := slices.MaxFunc(worst.Interrupts, func(x, y profile.Interrupt) int { return cmp.Compare(x.NS, y.NS) })
	r := report{
		topic: "interrupted",
		summary: fmt.Sprintf("%s took at least %s of the %s that thread %s ran; the costliest kind was %s",
			units.Plural(worstCount, "interrupt"), units.Duration(worstNS), units.Duration(worst.Time.OnCPUNS), worst.Name, top.Name),
	}
	if strings.HasPrefix(top.Name, profile.IRQPrefix) || strings.HasPrefix(top.Name, profile.SoftIRQPrefix+"NET") {
		r.topic = "interrupted/device"
	}
	a.report(r)
}
