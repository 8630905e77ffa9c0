// Package ebpf is the backend that counts in the kernel and samples stacks.
//
// Totals live in kernel tables, with a row for each thread and call, so they are exact however far
// behind the reader is. Only the sites depend on samples, which bpf/sampler.h chooses.
package ebpf

//go:generate sh ../../../observe/follow/bpf2go.sh -type own_record -type event_kind -type crossing -type shape_flag -type call_record -type trap_record -type summary_record -type call_row_record -type event_row_record -type cpu_record -type turn_record -type waker -type wait_kind profiler bpf/profiler.c

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/observe"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/observe/loader"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/live"
	"github.com/ringtoll/ringtoll/internal/record/tally"
)

// A session's fields below follower belong to the follower's callbacks until it stops.
type session struct {
	mutex    sync.Mutex // orders Snapshot and Stop
	stopped  atomic.Bool
	target   target.Target
	follower *follow.Follower
	objects  profilerObjects

	cost          hookCost
	notes         []string
	sites         *tally.Sites
	threads       tally.Threads
	timeline      tally.Timeline
	throttle      *target.Throttle
	throttleMarks []throttleMark
	listeners     listeners
	cgroups       cgroupNames
	irqNames      follow.IRQNames
	samplesCPU    bool
	// watched are the processes of a host that have had stacks, and kernelSamples what chooses them.
	watched       []int
	kernelSamples map[int]int

	// stranded holds the ended threads whose rows are still in the kernel's tables.
	stranded               []*follow.Thread
	swept, marked, renewed time.Time
	seccompFilters         int
	sweepError             error
}

// Start begins recording. An error that means that eBPF cannot be used is a *loader.Unavailable.
func Start(t target.Target, options observe.Options) (live.Session, error) {
	spec, err := loadProfiler()
	if err != nil {
		return nil, err
	}
	return start(spec, t, options)
}

func start(spec *ebpf.CollectionSpec, t target.Target, options observe.Options) (live.Session, error) {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, fmt.Errorf("counting CPUs: %w", err)
	}
	var specs profilerSpecs
	if err := spec.Assign(&specs); err != nil {
		return nil, err
	}
	specs.CpuStates.MaxEntries = uint32(cpus)
	// One reader serves all CPUs, so on a large host each of them samples less.
	sampleGap := uint64(time.Millisecond) * uint64(max(1, cpus/4))
	stall := cmp.Or(options.Stall, tally.DefaultStall)
	err = errors.Join(
		specs.SampleGapNs.Set(sampleGap),
		specs.SamplePeriodNs.Set(uint64(samplePeriod)),
		specs.SampleStride.Set(uint32(max(1, cpus/4))),
		specs.StallNs.Set(uint64(stall)),
		specs.Log2Of.Set(log2Table(specs.Log2Of.Size())),
		specs.Shapes.Set(follow.CallTable(shapeOf)))
	if err != nil {
		return nil, err
	}

	s := &session{target: t, threads: tally.Threads{Live: options.Live, Host: t.Host}, kernelSamples: map[int]int{}}
	s.listeners.names = map[string]string{}
	unobserved := timeEmptyCall(nil)
	_, err = follow.Start(follow.Config{
		Spec: spec, Objects: &s.objects, Target: t, Options: options, Optional: optionalTracepoints(), Samples: true,
		Prepare: func(f *follow.Follower) error {
			s.follower, s.sites = f, tally.NewSites(f.Resolver)
			s.sites.Live, s.sites.StallNS = options.Live, int64(stall)
			return s.prepare(f, unobserved)
		},
		Record: s.record, Ended: s.threadEnded, Tick: s.tick,
	})
	if err != nil {
		return nil, err
	}
	if !t.Launched() {
		s.follower.Do(func() { s.fail(s.markOldRequests()) })
	}
	return s, nil
}

func (s *session) prepare(f *follow.Follower, unobservedNS int64) error {
	s.throttle = s.target.WatchThrottle()
	s.notes = s.lackingNotes()
	err := f.Programs.AttachSoftwareEvent(s.objects.OnMinorFault, unix.PERF_COUNT_SW_PAGE_FAULTS_MIN, 1)
	if err == nil {
		err = f.Programs.AttachSoftwareEvent(s.objects.OnMajorFault, unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1)
	}
	if err != nil {
		s.notes = append(s.notes, fmt.Sprintf("faults have totals but no lines (%v)", err))
	}
	if s.cost, err = calibrate(&s.objects, unobservedNS); err != nil {
		return err
	}
	if err := s.objects.Peers.Put(&profilerPeerKey{}, &profilerPeer{}); err != nil {
		return err
	}
	if err := f.Programs.AttachSoftwareEvent(s.objects.OnCpuSample, unix.PERF_COUNT_SW_CPU_CLOCK, uint64(samplePeriod)); err != nil {
		s.notes = append(s.notes, fmt.Sprintf("the CPU is not sampled (%v)", err))
		return nil
	}
	s.samplesCPU = true
	return s.objects.MaySkipTiming.Set(uint32(1))
}

// samplePeriod is a little under a millisecond, and no multiple of the periods that programs choose.
const samplePeriod = 977 * time.Microsecond

func log2Table(size uint32) []uint8 {
	table := make([]uint8, size)
	for ns := range table {
		table[ns] = uint8(profile.LatencyBucket(int64(ns)))
	}
	return table
}

func (s *session) Done() <-chan struct{} { return s.follower.Done() }

var errStopped = errors.New("the recording has ended")

func (s *session) Snapshot() (p *profile.Profile, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.stopped.Load() {
		return nil, errStopped
	}
	s.follower.Do(func() {
		var live []byte
		if live, err = loader.Iterate(s.objects.ListThreads); err == nil {
			s.noteLive(live, false)
			p, err = s.assemble(follow.Now())
		}
	})
	return p, err
}

func (s *session) Stop() (*profile.Profile, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.stopped.Swap(true) {
		return nil, errStopped
	}
	defer s.follower.Close()

	s.follower.Freeze()
	end := follow.Now()
	status := s.follower.Reap()
	// While the hooks are attached, a thread is either listed here or reports its own end.
	live, err := loader.Iterate(s.objects.ListThreads)
	var unanswered []profile.Unanswered
	s.follower.Do(func() {
		s.unwindSleepers(live)
		unanswered = listUnanswered(s.follower.Threads(), s.isWatched)
	})
	if err = errors.Join(err, s.follower.Stop()); err != nil {
		return nil, err
	}
	s.listeners.working.Wait()
	s.noteLive(live, true)
	s.markTimeline(end)
	p, err := s.assemble(end)
	if err == nil {
		p.Target.ExitStatus, p.Unanswered = status, unanswered
	}
	return p, err
}
