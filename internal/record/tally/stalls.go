package tally

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// DefaultStall is the shortest stall that is kept, unless the user says otherwise.
const DefaultStall = 10 * time.Millisecond

// A Turn is a long stretch of one thread's work, between two idle waits. TimeNS is its start.
type Turn struct {
	Event
	NS, BlockedNS, RunnableNS int64
	// Loop says that the thread runs an event loop.
	Loop bool
	// ThrottledNS is how long a CPU quota held the target back at about that time.
	ThrottledNS int64
}

// A moment is something that a thread was seen to do: a sample of the CPU, or a call that was held
// up or took long. weightNS is the time that it stands for.
type moment struct {
	startNS, endNS, weightNS int64
	pid, tid                 int
	thread                   string
	state, call, reason      string
	place                    *place
	waker                    wakerKey
}

const (
	// A stall is explained from the last so many moments of all threads, and keeps at most so many.
	recentMoments, momentsPerStall = 8192, 1024
	slicesPerStall                 = 120
)

// stalls keeps the longest.
type stalls struct {
	recent []moment // a ring
	next   int
	top    []*stall
	counts map[int]profile.StallCount
	// lastSingle is when each thread last had a stall of one wait, so that its turn is not counted again.
	lastSingle map[int]int64
}

type stall struct {
	Turn
	moments  []moment
	finished *profile.Stall
}

func (st *stalls) remember(m moment) {
	if len(st.recent) < recentMoments {
		st.recent = append(st.recent, m)
		return
	}
	st.recent[st.next], st.next = m, (st.next+1)%recentMoments
}

// noteCall remembers a call for the stalls around it. A long held-up wait is a stall by itself.
func (s *Sites) noteCall(t *callType, c *Call, at *place, held bool, reason string) {
	const leastNS = 50_000
	// A call waits first, and is then runnable. Its work is left to the samples, unless that is long.
	m := moment{c.TimeNS, c.TimeNS + c.WaitNS, c.WaitNS * c.Weight, c.PID, c.TID, c.Thread, profile.CauseBlocked, t.name, reason, at, s.wakerOf(t, c)}
	if held && m.weightNS >= leastNS {
		s.stalls.remember(m)
	}
	m.reason, m.waker = "", wakerKey{}
	if c.RunnableNS*c.Weight >= leastNS {
		m.startNS, m.endNS, m.weightNS, m.state = m.endNS, m.endNS+c.RunnableNS, c.RunnableNS*c.Weight, profile.CauseRunnable
		s.stalls.remember(m)
	}
	if held && c.WaitNS >= s.StallNS && s.StallNS > 0 {
		s.stalls.add(Turn{Event: c.Event, NS: c.WaitNS, BlockedNS: c.WaitNS}, true)
		const mostThreads = 4096
		if len(s.stalls.lastSingle) >= mostThreads {
			clear(s.stalls.lastSingle)
		}
		s.stalls.lastSingle[c.TID] = c.TimeNS
	}
}

// AddTurn takes a turn that is long enough to be a stall, after all that happened within it.
func (s *Sites) AddTurn(turn *Turn) {
	st := &s.stalls
	single, had := st.lastSingle[turn.TID]
	st.top = slices.DeleteFunc(st.top, func(o *stall) bool { return o.TID == turn.TID && o.TimeNS >= turn.TimeNS })
	st.add(*turn, !had || single < turn.TimeNS)
}

func (st *stalls) add(turn Turn, counted bool) {
	if bucket := profile.LatencyBucket(turn.NS-1) + 1; counted {
		st.counts[bucket] = profile.StallCount{UpToNS: 1 << bucket, Count: st.counts[bucket].Count + 1, NS: st.counts[bucket].NS + turn.NS}
	}
	if len(st.top) == profile.MaxStalls && st.top[len(st.top)-1].NS >= turn.NS {
		return
	}
	var own, others []moment
	for i := range st.recent {
		switch m := &st.recent[i]; {
		case m.endNS <= turn.TimeNS || m.startNS >= turn.TimeNS+turn.NS:
		case m.tid == turn.TID:
			own = append(own, *m)
		default:
			others = append(others, *m)
		}
	}
	at, _ := slices.BinarySearchFunc(st.top, turn.NS, func(o *stall, ns int64) int { return cmp.Compare(ns, o.NS) })
	st.top = slices.Insert(st.top, at, &stall{Turn: turn, moments: append(thin(own), thin(others)...)})
	st.top = st.top[:min(len(st.top), profile.MaxStalls)]
}

// thin keeps the long moments, and of the rest an even share that stands for all.
func thin(moments []moment) []moment {
	const most = momentsPerStall / 2
	if len(moments) <= most {
		return moments
	}
	var all, carried int64
	for i := range moments {
		all += moments[i].weightNS
	}
	var kept []moment
	for _, m := range moments {
		if carried += m.weightNS; carried > all/most {
			m.endNS, m.weightNS, carried = max(m.endNS, m.startNS+carried), carried, 0
			kept = append(kept, m)
		}
	}
	return kept
}

// Stalls returns the longest, and the count of all.
func (s *Sites) Stalls() (list []profile.Stall, counts []profile.StallCount) {
	list = []profile.Stall{}
	for _, st := range s.stalls.top {
		if st.finished == nil {
			st.finished, st.moments = s.explain(st), nil
		}
		copied := *st.finished
		if copied.Slices = slices.Clone(copied.Slices); copied.WokenBy != nil {
			copied.WokenBy = new(*copied.WokenBy)
		}
		list = append(list, copied)
	}
	for _, bucket := range slices.Sorted(maps.Keys(s.stalls.counts)) {
		counts = append(counts, s.stalls.counts[bucket])
	}
	return list, counts
}
