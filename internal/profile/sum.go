package profile

import (
	"cmp"
	"slices"
)

// Add adds other to c, and shares no memory with it afterwards. A figure that either has seen is seen.
func (c *Counts) Add(other *Counts) {
	c.Syscalls = mergeRows(c.Syscalls, other.Syscalls,
		func(r *Syscall) rowKey { return rowKey{r.Name, r.ABI} }, (*Syscall).add)
	c.Interrupts = mergeRows(c.Interrupts, other.Interrupts,
		func(r *Interrupt) rowKey { return rowKey{r.Name} },
		func(a, b *Interrupt) { *a = Interrupt{b.Name, a.Count + b.Count, a.NS + b.NS} })
	c.Signals = mergeRows(c.Signals, other.Signals,
		func(r *Signal) rowKey { return rowKey{r.Name} },
		func(a, b *Signal) { *a = Signal{b.Name, a.Count + b.Count} })
	c.RingOps = mergeRows(c.RingOps, other.RingOps,
		func(r *RingOp) rowKey { return rowKey{r.Name} },
		func(a, b *RingOp) { *a = RingOp{b.Name, a.Count + b.Count} })
	c.Faults = combine(c.Faults, other.Faults, func(a, b Faults) Faults {
		return Faults{a.Minor + b.Minor, a.Major + b.Major}
	})
	c.Switches = combine(c.Switches, other.Switches, func(a, b Switches) Switches {
		return Switches{a.Voluntary + b.Voluntary, a.Involuntary + b.Involuntary, a.Migrations + b.Migrations}
	})
	c.Time = combine(c.Time, other.Time, func(a, b Time) Time {
		return Time{a.OnCPUNS + b.OnCPUNS, a.BlockedNS + b.BlockedNS, a.RunnableNS + b.RunnableNS, a.HeldNS + b.HeldNS, a.ObserverNS + b.ObserverNS}
	})
	c.Replies = combine(c.Replies, other.Replies, func(a, b int64) int64 { return a + b })
}

func (s *Syscall) add(other *Syscall) {
	s.Name, s.ABI = other.Name, other.ABI
	s.Count += other.Count
	s.Errors += other.Errors
	s.Restarts += other.Restarts
	s.Unfinished += other.Unfinished
	s.Bytes += other.Bytes
	sum := func(a, b int64) int64 { return a + b }
	s.CPUNS = combine(s.CPUNS, other.CPUNS, sum)
	s.WaitNS = combine(s.WaitNS, other.WaitNS, sum)
	s.MaxNS = combine(s.MaxNS, other.MaxNS, func(a, b int64) int64 { return max(a, b) })
	for name, n := range other.Errnos {
		if s.Errnos == nil {
			s.Errnos = map[string]int64{}
		}
		s.Errnos[name] += n
	}
	for i, n := range other.Latency {
		if i == len(s.Latency) {
			s.Latency = append(s.Latency, 0)
		}
		s.Latency[i] += n
	}
}

type rowKey [2]string

func mergeRows[T any](into, from []T, key func(*T) rowKey, add func(a, b *T)) []T {
	if into == nil && from != nil {
		into = make([]T, 0, len(from))
	}
	// For a few rows, a search is quicker than an index.
	const few = 16
	var index map[rowKey]int
	if len(from) > few {
		index = make(map[rowKey]int, len(into))
		for i := range slices.Backward(into) {
			index[key(&into[i])] = i
		}
	}
	for i := range from {
		wanted := key(&from[i])
		at, known := index[wanted]
		for j := 0; index == nil && !known && j < len(into); j++ {
			at, known = j, key(&into[j]) == wanted
		}
		if !known {
			if at, into = len(into), append(into, *new(T)); index != nil {
				index[wanted] = at
			}
		}
		add(&into[at], &from[i])
	}
	return into
}

func combine[T any](a, b *T, with func(a, b T) T) *T {
	if b == nil {
		return a
	}
	if a == nil {
		a = new(T)
	}
	*a = with(*a, *b)
	return a
}

// Sort puts each list in order of falling count, then of name.
func (c *Counts) Sort() {
	sortRows(c.Syscalls, func(r Syscall) (int64, string) { return r.Count, r.Name + " " + r.ABI })
	sortRows(c.Interrupts, func(r Interrupt) (int64, string) { return r.Count, r.Name })
	sortRows(c.Signals, func(r Signal) (int64, string) { return r.Count, r.Name })
	sortRows(c.RingOps, func(r RingOp) (int64, string) { return r.Count, r.Name })
}

func sortRows[T any](rows []T, key func(T) (int64, string)) {
	slices.SortFunc(rows, func(a, b T) int {
		countA, nameA := key(a)
		countB, nameB := key(b)
		return cmp.Or(cmp.Compare(countB, countA), cmp.Compare(nameA, nameB))
	})
}
