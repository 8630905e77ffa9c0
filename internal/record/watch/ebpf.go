package watch

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/observe"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/observe/loader"
	"github.com/ringtoll/ringtoll/internal/observe/target"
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
	// counted holds the crossings that came in records, and firsts those that the kernel goes on counting.
	counted map[rawEntry]int64
	firsts  map[uint64]rawEntry
}

// A rawEntry is an entry whose crossing has no name yet: an IRQ's is known only later.
type rawEntry struct {
	crossing uint64
	rules    ruleSet
	thread   string
	trace    stacks.Trace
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
	s := &ebpfSession{target: t, ledger: newLedger(rules), counted: map[rawEntry]int64{}, firsts: map[uint64]rawEntry{}}
	_, err := follow.Start(follow.Config{
		Spec: spec, Objects: &s.objects, Target: t, Options: options, Optional: follow.OptionalTracepoints(),
		Prepare: s.prepare, Launch: s.launch, Record: s.record,
	})
	if err != nil {
		return nil, err
	}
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
	if s.target.Launched() && s.holds() {
		return nil
	}
	return s.begin()
}

func (s *ebpfSession) begin() error {
	s.began = follow.Now()
	return s.objects.Began.Set(uint64(s.began))
}

// holds reports whether the command is stopped for a moment as it starts, to lay tripwires. That
// takes ptrace, under which a program would not gain the privileges of its file.
func (s *ebpfSession) holds() bool {
	path, err := target.LookPath(s.target.Command[0])
	if err != nil || rulesThat(s.ledger.rules, namesFunction) == 0 {
		return false
	}
	info, err := os.Stat(path)
	_, noCapabilities := unix.Getxattr(path, "security.capability", nil)
	return err == nil && info.Mode()&(os.ModeSetuid|os.ModeSetgid) == 0 && noCapabilities != nil
}

func (s *ebpfSession) launch() (int, error) {
	if s.began != 0 {
		return target.Launch(s.target.Command, nil)
	}
	pid, err := target.Launch(s.target.Command, &syscall.SysProcAttr{Ptrace: true})
	if errors.Is(err, unix.EPERM) {
		if err := s.begin(); err != nil {
			return 0, err
		}
		return target.Launch(s.target.Command, nil)
	} else if err != nil {
		return 0, err
	}
	for errors.Is(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
	s.ledger.layTripwires(pid)
	err = s.begin()
	_ = unix.PtraceDetach(pid) // this fails only if it was killed, which its status will show
	return pid, err
}

func (s *ebpfSession) record(kind uint32, thread *follow.Thread, data []byte) {
	if watcherOwnRecord(kind) == watcherOwnRecordRECORD_NAMED {
		r := follow.As[watcherNamedRecord](data)
		if at := time.Duration(max(int64(r.Time)-s.began, 0)); r.Ended != 0 {
			s.ledger.ended(thread.Serial, at)
		} else {
			s.ledger.named(thread.Serial, string(follow.CString(r.Name[:])), ruleSet(r.Rules), at)
		}
		return
	}
	r := follow.As[watcherCrossingRecord](data)
	e := rawEntry{r.Crossing, ruleSet(r.Rules), thread.Name, thread.Trace}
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
	if s.target.Launched() {
		run.PID, run.ExitStatus = s.PID, s.Reap()
	}
	if err := errors.Join(s.Follower.Stop(), s.readTables()); err != nil {
		return nil, err
	}
	run.Losses = s.Losses()
	if n := loader.Value[uint64](s.objects.LostCrossings); n > 0 {
		run.Losses = append(run.Losses, fmt.Sprintf("a table in the kernel was full, and %s went uncounted", units.Plural(n, "crossing")))
	}
	if run.ExitStatus != nil && len(s.ledger.threads) > 0 {
		run.Warnings = append(run.Warnings, outlived)
	}
	run.Blind = blindSpots(s.ledger.rules, s.blindTo)
	s.ledger.close(run, wanted, int(loader.Value[uint64](s.objects.Execs)))
	run.Warnings = append(run.Warnings, s.Warnings()...)
	return run, nil
}

const outlived = "processes that the command started were still running when it ended, and were watched only until then"

func (s *ebpfSession) readTables() error {
	irqs := follow.ReadIRQNames(s.objects.IrqNames)
	err := errors.Join(each(s.objects.Repeats, func(fingerprint, count *uint64) {
		// One without a record was being made as the run ended.
		if first, ok := s.firsts[*fingerprint]; ok {
			s.counted[first] += int64(*count)
		}
	}), each(s.objects.Tallies, func(key *watcherTallyKey, tally *watcherTally) {
		s.ledger.add(entry{rules: ruleSet(key.Rules), crossing: keyOf(key.Crossing, irqs), stackless: key.Stackless != 0}, int64(tally.Untraced))
	}))
	for e, count := range s.counted {
		s.ledger.add(entry{rules: e.rules, crossing: keyOf(e.crossing, irqs), thread: e.thread, trace: e.trace}, count)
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
