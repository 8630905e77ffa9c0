package tally

import (
	"slices"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// A Timeline turns running totals into counts for each stretch of time. Its zero value is ready for use.
type Timeline struct {
	// marks hold running totals. The last is replaced until it stands for 1<<halvings calls of Mark.
	marks    []profile.Interval
	halvings int
	inLast   int
}

// Mark records the totals at a time since the start. It ignores a time that is no later than the last.
func (t *Timeline) Mark(elapsedNS int64, cumulative profile.Interval) {
	if elapsedNS <= 0 || len(t.marks) > 0 && elapsedNS <= t.marks[len(t.marks)-1].EndNS {
		return
	}
	cumulative = since(cumulative, profile.Interval{})
	cumulative.EndNS = elapsedNS
	if len(t.marks) > 0 && t.inLast < 1<<t.halvings {
		t.marks[len(t.marks)-1] = cumulative
		t.inLast++
		return
	}
	if len(t.marks) == profile.MaxIntervals {
		for i := range len(t.marks) / 2 {
			t.marks[i] = t.marks[2*i+1]
		}
		t.marks = t.marks[:len(t.marks)/2]
		t.halvings++
	}
	t.marks, t.inLast = append(t.marks, cumulative), 1
}

// LimitSyscalls takes back the calls that were booked in advance and never made.
func (t *Timeline) LimitSyscalls(total int64) {
	for i := range t.marks {
		t.marks[i].Syscalls = min(t.marks[i].Syscalls, total)
	}
}

// List returns the intervals, in memory that the caller owns.
func (t *Timeline) List() []profile.Interval {
	list := slices.Clone(t.marks)
	var before profile.Interval
	for i, mark := range t.marks {
		list[i], before = since(mark, before), mark
	}
	return list
}

// since returns what was counted after before, in new memory.
func since(now, before profile.Interval) profile.Interval {
	now.Syscalls -= before.Syscalls
	now.Faults -= before.Faults
	now.Signals -= before.Signals
	if now.Interrupts != nil {
		now.Interrupts = new(*now.Interrupts - profile.Value(before.Interrupts))
	}
	if now.Switches != nil {
		now.Switches = new(*now.Switches - profile.Value(before.Switches))
	}
	return now
}
