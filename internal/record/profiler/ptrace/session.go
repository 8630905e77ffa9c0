// Package ptrace is the backend that needs no privileges.
//
// It counts every call and signal, each with its stack, and takes faults from the kernel's
// accounting. Ptrace stops a task twice for each call, which makes its times and switches those of
// the tracing and not of the program, so they are left null, as are interrupts.
package ptrace

import (
	"slices"
	"sync"
	"time"

	"github.com/ringtoll/ringtoll/internal/observe"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/observe/tracer"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/live"
	"github.com/ringtoll/ringtoll/internal/record/tally"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

const (
	markEvery = 100 * time.Millisecond
	// faultReadsPerMark bounds what a mark costs. With more threads than this, each is read in turn.
	faultReadsPerMark = 128
)

// A session's state belongs to the tracer's hooks, and to functions that its Do runs.
type session struct {
	target   target.Target
	tracer   *tracer.Tracer
	resolver *stacks.Resolver
	throttle *target.Throttle
	stop     func() (*profile.Profile, error)

	live     map[*tracer.Task]*thread
	ended    tally.Threads
	sites    *tally.Sites
	timeline tally.Timeline
	running  profile.Interval
	usesRing bool
	final    bool
	duration time.Duration
}

// Start launches or attaches to a target. A launched command that outlives Stop remains a child
// of ringtoll, for the caller to wait for.
func Start(what target.Target, options observe.Options) (live.Session, error) {
	resolver := options.NewResolver()
	s := &session{target: what, resolver: resolver, sites: tally.NewSites(resolver), live: map[*tracer.Task]*thread{}}
	s.ended.Live, s.sites.Live = options.Live, options.Live
	s.throttle = what.WatchThrottle()
	var err error
	s.tracer, err = tracer.Start(what, resolver, tracer.Hooks{
		Begin: s.begin, End: s.end, Enter: s.enter, Exit: s.exit, Signal: s.signal, Fault: s.fault,
	})
	if err != nil {
		resolver.Close()
		return nil, err
	}
	s.stop = sync.OnceValues(s.finish)
	go s.keepTimeline()
	return s, nil
}

func (s *session) Watch(...int)                    {}
func (s *session) Done() <-chan struct{}           { return s.tracer.Done() }
func (s *session) Stop() (*profile.Profile, error) { return s.stop() }

func (s *session) Snapshot() (p *profile.Profile, err error) {
	s.tracer.Do(func() {
		if !s.final {
			s.duration = time.Since(s.tracer.Started())
		}
		p = s.profile()
	})
	return p, nil
}

func (s *session) finish() (p *profile.Profile, err error) {
	s.tracer.Stop()
	s.tracer.Do(func() {
		s.final, s.duration = true, time.Since(s.tracer.Started())
		p = s.profile()
		s.resolver.Close()
	})
	return p, nil
}

func (s *session) keepTimeline() {
	ticker := time.NewTicker(markEvery)
	defer ticker.Stop()
	for {
		select {
		case <-s.Done():
			return
		case <-ticker.C:
			s.tracer.Do(s.mark)
		}
	}
}

func (s *session) mark() {
	if s.sites.Live && !s.final && s.resolver.Crowded() {
		s.sites.Settle()
		s.tracer.Renew()
		for _, t := range s.live {
			t.call.Trace = stacks.Trace{}
		}
	}
	reads := 0
	for task, t := range s.live {
		if reads++; reads > faultReadsPerMark {
			break
		} else if reads == 1 {
			s.throttle.Look(task.PID)
		}
		s.readFaults(task, t)
	}
	s.timeline.Mark(int64(time.Since(s.tracer.Started())), s.running)
}

func (s *session) profile() *profile.Profile {
	report := s.tracer.Report()
	p := &profile.Profile{
		Backend: profile.BackendPtrace,
		Target: profile.Target{
			Name: s.target.Name, PID: report.PID, Launched: s.target.Launched(),
			ExitStatus: report.ExitStatus, SeccompFilters: report.SeccompFilters,
		},
		Started: s.tracer.Started(), DurationNS: int64(s.duration), Complete: !report.Incomplete,
	}
	p.ThrottledNS, p.QuotaCPUs = s.throttle.Since()
	live := make([]profile.Thread, 0, len(s.live))
	for task, t := range s.live {
		live = append(live, s.row(task, t))
	}
	slices.SortFunc(live, func(a, b profile.Thread) int { return a.TID - b.TID })
	p.Threads, p.Totals = s.ended.List(live)
	p.Totals.Add(&profile.Counts{Syscalls: []profile.Syscall{}, Signals: []profile.Signal{}, Faults: &profile.Faults{}})
	p.Sites = s.sites.List()
	if s.final {
		s.timeline.Mark(p.DurationNS, s.running)
	}
	p.Timeline = s.timeline.List()

	p.Warnings = append([]string{}, slices.Concat(report.Warnings, s.ended.Warnings(), s.sites.Warnings(), s.resolver.Warnings())...)
	if s.usesRing {
		p.Warnings = append(p.Warnings, "the target uses io_uring, whose operations ptrace cannot see; --backend ebpf counts them")
	}
	return p
}
