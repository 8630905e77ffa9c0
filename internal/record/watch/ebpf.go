package watch

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/observe"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/observe/loader"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/observe/tracer"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

type ebpfSession struct {
	*follow.Follower
	objects watcherObjects
	target  target.Target
	ledger  *ledger
	// began is the start of the run on the programs' clock. It is set before any record is read.
	began int64
	// escort is nil unless the command was escorted. unarmed takes the processes that lack breakpoints.
	escort    *tracer.Tracer
	escorting atomic.Bool
	unarmed   chan int
	sawRecord bool
	// counted holds the crossings that came in records, and firsts those that the kernel goes on counting.
	counted map[rawEntry]int64
	firsts  map[uint64]rawEntry
}

// A rawEntry is an entry whose crossing has no name yet: an IRQ's is known only later.
type rawEntry struct {
	crossing       uint64
	rules, entered ruleSet
	thread         string
	trace          stacks.Trace
}

// EBPF starts to watch a target. Its errors are those of follow.Start.
func EBPF(t target.Target, options observe.Options, rules []scope.Scope) (Session, error) {
	spec, err := loadWatcher()
	if err != nil {
		return nil, err
	}
	return startEBPF(spec, t, options, rules)
}

func startEBPF(spec *ebpf.CollectionSpec, t target.Target, options observe.Options, rules []scope.Scope) (Session, error) {
	if err := configure(spec, rules); err != nil {
		return nil, err
	}
	s := &ebpfSession{target: t, ledger: newLedger(t, rules), counted: map[rawEntry]int64{}, firsts: map[uint64]rawEntry{}}
	s.ledger.wires, s.unarmed = newTripwires(rules, options, &s.objects), make(chan int, mostEvents)
	_, err := follow.Start(follow.Config{
		Spec: spec, Objects: &s.objects, Target: t, Options: options, Optional: follow.OptionalTracepoints(),
		Prepare: s.prepare, Launch: s.launch, Record: s.record, Mapped: s.mapped,
	})
	if err != nil {
		s.ledger.wires.resolver.Close()
		return nil, err
	}
	go s.armLate()
	return s, nil
}

func (s *ebpfSession) prepare(f *follow.Follower) error {
	s.Follower, s.ledger.resolver = f, f.Resolver
	if s.objects.OnFault != nil {
		for _, event := range []uint64{unix.PERF_COUNT_SW_PAGE_FAULTS_MIN, unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ} {
			if err := f.Programs.AttachSoftwareEvent(s.objects.OnFault, event, 1); err != nil {
				return err
			}
		}
	}
	if !s.target.Launched() {
		pids, _ := s.target.Processes() // the adoption reports a target that has gone
		for _, pid := range pids {
			s.ledger.wires.lay(pid, nil, inTime)
		}
	}
	if !s.target.Launched() || !s.holds() {
		s.begin()
	}
	return nil
}

func (s *ebpfSession) begin() {
	s.began = follow.Now()
	_ = s.objects.Began.Set(uint64(s.began)) // a write to mapped memory
	s.ledger.wires.begin()
}

func (s *ebpfSession) Outlived() bool { return s.HasTasks() }

func (s *ebpfSession) record(kind uint32, thread *follow.Thread, data []byte) {
	if s.target.Launched() && !s.sawRecord {
		s.ledger.first, s.sawRecord = s.PID, true
	}
	if watcherOwnRecord(kind) == watcherOwnRecordRECORD_NAMED {
		r := follow.As[watcherNamedRecord](data)
		if at := time.Duration(max(int64(r.Time)-s.began, 0)); r.Ended != 0 {
			s.ledger.ended(thread.Serial, at)
			if r.ProcessEnded != 0 {
				s.ledger.exited(thread.PID, thread.Name, syscall.WaitStatus(r.Status))
			}
		} else {
			s.ledger.named(thread.Serial, string(follow.CString(r.Name[:])), ruleSet(r.Rules), at)
		}
		return
	}
	r := follow.As[watcherCrossingRecord](data)
	e := rawEntry{r.Crossing, ruleSet(r.Rules), ruleSet(r.Entered), thread.Name, thread.Trace}
	if r.Tabled != 0 {
		s.firsts[r.Fingerprint] = e
	} else {
		s.counted[e] += int64(r.Count)
	}
}

func (s *ebpfSession) Stop(wanted scope.Wanted) (*scope.Run, error) {
	defer s.Close()
	s.Freeze()
	run := &scope.Run{Backend: profile.BackendEBPF, Duration: time.Duration(follow.Now() - s.began)}
	if s.escort != nil {
		s.escort.Stop()
		run.ExitStatus = s.escort.Report().ExitStatus
	}
	if s.target.Launched() {
		run.PID, run.ExitStatus = s.PID, cmp.Or(run.ExitStatus, s.Reap())
	}
	if err := errors.Join(s.Follower.Stop(), s.readTables()); err != nil {
		return nil, err
	}
	run.Losses = s.Losses()
	if n := loader.Value[uint64](s.objects.LostCrossings); n > 0 {
		run.Losses = append(run.Losses, fmt.Sprintf("a table in the kernel was full, and %s went uncounted", units.Plural(n, "crossing")))
	}
	s.ledger.close(run, wanted, int(loader.Value[uint64](s.objects.Execs)))
	run.Blind = blindSpots(s.ledger.rules, s.blindTo)
	run.Warnings = append(run.Warnings, s.Warnings()...)
	return run, nil
}

func (s *ebpfSession) readTables() error {
	irqs := follow.ReadIRQNames(s.objects.IrqNames)
	err := errors.Join(each(s.objects.Repeats, func(fingerprint, count *uint64) {
		// One without a record was being made as the run ended.
		if first, ok := s.firsts[*fingerprint]; ok {
			s.counted[first] += int64(*count)
		}
	}), each(s.objects.Tallies, func(key *watcherTallyKey, tally *watcherTally) {
		crossing := keyOf(key.Crossing, irqs)
		if crossing == goYield {
			crossing = switchAt(nil)
		}
		s.ledger.add(entry{rules: ruleSet(key.Rules), crossing: crossing, stackless: key.Stackless != 0}, int64(tally.Untraced))
	}))
	for e, count := range s.counted {
		crossing := keyOf(e.crossing, irqs)
		if crossing == goYield {
			crossing = switchAt(s.Resolver.Frames(e.trace.ID))
		}
		s.ledger.add(entry{rules: e.rules, crossing: crossing, thread: e.thread, trace: e.trace, early: ^e.entered}, count)
	}
	return err
}

func each[K, V any](table *ebpf.Map, visit func(*K, *V)) error {
	var key K
	var value V
	rows := table.Iterate()
	for rows.Next(&key, &value) {
		visit(&key, &value)
	}
	if err := rows.Err(); err != nil {
		return fmt.Errorf("reading the counts from the kernel: %w", err)
	}
	return nil
}
