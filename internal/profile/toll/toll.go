// Package toll turns counts into CPU time at the prices of the machine that they were made on.
//
// The hooks miss the way into and out of the kernel, which is most of a cheap call's cost, so
// each call is charged the price of an empty one beside the time seen inside it. Nothing marks
// the end of a fault, so a fault is charged its price alone. Switches and signals add nothing:
// their work is mostly done within the syscalls and interrupts that are already counted.
package toll

import "github.com/ringtoll/ringtoll/internal/profile"

// A Toll is CPU time spent on crossings. Only InterruptNS is measured outright.
type Toll struct {
	SyscallNS, FaultNS, InterruptNS float64
	// Partial is true when the backend could not see some of the time, so that this is a lower bound.
	Partial bool
}

// Of returns the toll of one thread's counts, or of all of them.
func Of(c *profile.Counts, prices profile.Prices) Toll {
	t := Toll{Partial: c.Syscalls == nil || c.Faults == nil || c.Interrupts == nil}
	for i := range c.Syscalls {
		t.SyscallNS += Syscall(&c.Syscalls[i], prices)
		t.Partial = t.Partial || c.Syscalls[i].CPUNS == nil
	}
	faults, _ := c.Total(profile.KindFault)
	t.FaultNS = float64(faults) * prices.FaultNS
	for _, row := range c.Interrupts {
		t.InterruptNS += float64(row.NS)
	}
	return t
}

// NS returns the whole toll.
func (t Toll) NS() float64 { return t.SyscallNS + t.FaultNS + t.InterruptNS }

// Syscall returns the toll of one row of calls.
func Syscall(row *profile.Syscall, prices profile.Prices) float64 {
	return float64(row.Count)*prices.SyscallNS + float64(profile.Value(row.CPUNS))
}

// Site returns the toll of one site.
func Site(site *profile.Site, prices profile.Prices) float64 {
	switch site.Kind {
	case profile.KindSyscall:
		return float64(site.Count)*prices.SyscallNS + float64(profile.Value(site.CPUNS))
	case profile.KindFault:
		return float64(site.Count) * prices.FaultNS
	case profile.KindInterrupt:
		return float64(profile.Value(site.CPUNS))
	}
	return 0
}

// A Split divides the threads' time. Its parts add up to all of it.
type Split struct {
	UserNS     float64 `json:"user_ns"`
	KernelNS   float64 `json:"kernel_ns"`
	WaitingNS  float64 `json:"waiting_ns"`
	RunnableNS float64 `json:"runnable_ns"`
	ObserverNS float64 `json:"observer_ns"`
}

// SplitOf returns nil when the backend could not see time.
func SplitOf(c *profile.Counts, prices profile.Prices) *Split {
	if c.Time == nil {
		return nil
	}
	observer := min(c.Time.ObserverNS, c.Time.OnCPUNS)
	own := float64(c.Time.OnCPUNS - observer)
	// Prices are estimates, and must not claim more than the threads really ran for.
	kernel := min(Of(c, prices).NS(), own)
	return &Split{own - kernel, kernel, float64(c.Time.BlockedNS), float64(c.Time.RunnableNS), float64(observer)}
}

// NS returns the sum of the parts.
func (s *Split) NS() float64 {
	return s.UserNS + s.KernelNS + s.WaitingNS + s.RunnableNS + s.ObserverNS
}
