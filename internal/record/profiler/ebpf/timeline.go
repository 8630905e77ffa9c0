package ebpf

import (
	"time"
	"unsafe"

	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/profile"
)

const (
	markInterval = 100 * time.Millisecond
	// Sweeps bound the rows that ended threads hold in the kernel's tables.
	sweepInterval = 250 * time.Millisecond
)

func (s *session) tick() {
	if s.stopped.Load() {
		return
	}
	now := time.Now()
	if now.Sub(s.marked) >= markInterval && now.Sub(s.follower.Started) >= markInterval {
		s.marked = now
		s.markTimeline(follow.Now())
		for _, thread := range s.follower.Threads() { // one at random
			s.throttle.Look(thread.PID)
			break
		}
	}
	if len(s.ended) > 0 && now.Sub(s.swept) >= sweepInterval && s.sweepError == nil {
		s.sweepError = s.sweep(nil)
		s.swept = time.Now()
	}
}

func (s *session) markTimeline(now int64) {
	totals, _ := s.crossings()
	s.timeline.Mark(now-s.follower.StartedNS, profile.Interval{
		Syscalls:   totals[profilerCrossingCROSSING_SYSCALL],
		Faults:     totals[profilerCrossingCROSSING_FAULT],
		Interrupts: &totals[profilerCrossingCROSSING_INTERRUPT],
		Switches:   &totals[profilerCrossingCROSSING_SWITCH],
		Signals:    totals[profilerCrossingCROSSING_SIGNAL],
	})
}

type byCrossing [profilerCrossingCROSSINGS]int64

// crossings sums over the CPUs how many of each kind there were, and how many the sampler skipped.
func (s *session) crossings() (totals, skipped byCrossing) {
	table := s.objects.CpuStates
	memory, err := table.Memory()
	if err != nil {
		s.sweepError = err
		return totals, skipped
	}
	var head [2]byCrossing // the first two members of struct cpu_state
	raw := unsafe.Slice((*byte)(unsafe.Pointer(&head)), unsafe.Sizeof(head))
	for cpu := range int64(table.MaxEntries()) {
		if _, err := memory.ReadAt(raw, cpu*int64(table.ValueSize())); err != nil {
			s.sweepError = err
		}
		for kind := range totals {
			totals[kind] += head[0][kind]
			skipped[kind] += head[1][kind]
		}
	}
	return totals, skipped
}
