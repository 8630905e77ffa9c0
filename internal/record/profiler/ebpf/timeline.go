package ebpf

import (
	"cmp"
	"slices"
	"time"
	"unsafe"

	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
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
		s.lookForQuotas()
		s.markThrottle()
		s.tend()
	}
	if len(s.stranded) > 0 && now.Sub(s.swept) >= sweepInterval {
		s.fail(s.sweep(nil))
		s.swept = time.Now()
	}
}

func (s *session) fail(err error) { s.sweepError = cmp.Or(s.sweepError, err) }

func (s *session) tend() {
	// What is alive may itself fill the resolver, and must not be read again and again.
	const renewalRest = time.Minute
	switch {
	case s.target.Host && !s.sites.Live:
		s.watchCostliest()
	case s.sites.Live && s.follower.Resolver.Crowded() && time.Since(s.renewed) > renewalRest:
		s.sites.Settle()
		s.follower.Renew()
		for _, thread := range s.follower.Threads() {
			countsOf(thread).waker = stacks.Trace{}
		}
		s.renewed = time.Now()
	}
}

// lookForQuotas reads the cgroups of a few processes, which the map's order picks at random.
func (s *session) lookForQuotas() {
	const few = 4
	looked := map[int]bool{}
	for _, thread := range s.follower.Threads() {
		if !looked[thread.PID] && s.isWatched(thread.PID) {
			s.throttle.Look(thread.PID)
		}
		if looked[thread.PID] = true; len(looked) == few {
			return
		}
	}
}

// A throttleMark is how long a quota had held the target back by some time.
type throttleMark struct{ atNS, throttledNS int64 }

func (s *session) markThrottle() {
	const kept = 100
	if ns, _ := s.throttle.Since(); ns != nil {
		s.throttleMarks = append(s.throttleMarks[max(len(s.throttleMarks)+1-kept, 0):], throttleMark{follow.Now() - s.follower.StartedNS, *ns})
	}
}

func (s *session) throttledSince(atNS int64) int64 {
	now, _ := s.throttle.Since()
	for _, mark := range slices.Backward(s.throttleMarks) {
		if mark.atNS <= atNS {
			return profile.Value(now) - mark.throttledNS
		}
	}
	return profile.Value(now)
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
