package watch

import (
	"time"

	"github.com/ringtoll/ringtoll/internal/base/glob"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/observe"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/observe/tracer"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

var (
	minorFault = scope.Key{Kind: scope.Faults, Name: scope.Minor}
	majorFault = scope.Key{Kind: scope.Faults, Name: scope.Major}
)

type ptraceSession struct {
	*tracer.Tracer
	target target.Target
	ledger *ledger
	began  time.Time
	tasks  map[*tracer.Task]*tracedTask
	execs  int

	faultRules, functionRules ruleSet
}

type tracedTask struct {
	name  string
	named ruleSet
	// execing says that it is in an exec, whose faults are settled when that returns.
	execing bool
	// accounted are the faults that the kernel had counted at the last look, and sampled those
	// that have come with a stack since.
	accounted, sampled profile.Faults
	nextGlimpse        time.Duration
}

// Ptrace starts to watch a target without privileges. It sees syscalls, signals and faults.
func Ptrace(t target.Target, options observe.Options, rules []scope.Scope) (Session, error) {
	s := &ptraceSession{
		target: t, ledger: newLedger(t, rules), tasks: map[*tracer.Task]*tracedTask{},
		faultRules: watching(rules, scope.Key{Kind: scope.Faults}), functionRules: rulesThat(rules, namesFunction),
	}
	s.ledger.resolver, s.ledger.wires = options.NewResolver(), newTripwires(rules, options, nil)
	hooks := tracer.Hooks{Begin: s.begin, End: s.end, Rename: s.rename, Enter: s.enter, Exit: s.exit, Signal: s.signal}
	if s.faultRules != 0 {
		hooks.Fault = s.fault
	}
	if s.functionRules != 0 {
		hooks.Mapped, hooks.Glimpse = s.mapped, s.glimpse
	}
	var err error
	if s.Tracer, err = tracer.Start(t, s.ledger.resolver, hooks); err != nil {
		s.ledger.resolver.Close()
		s.ledger.wires.stop()
		return nil, err
	}
	go s.settleWhileWarming()
	return s, nil
}

func (s *ptraceSession) now() time.Duration { return time.Since(s.began) }

func (s *ptraceSession) begin(task *tracer.Task) {
	first := s.began.IsZero()
	if first && s.target.Launched() {
		s.ledger.first = task.PID
		s.ledger.wires.lay(task.PID, s.namedRules, atStart)
	}
	if first {
		s.began = time.Now()
		s.ledger.wires.begin()
	}
	s.tasks[task] = &tracedTask{}
	s.takeName(task)
	if !s.target.Launched() && task.TID == task.PID {
		s.mapped(task)
	}
}

func (s *ptraceSession) mapped(task *tracer.Task) { s.ledger.wires.lay(task.PID, s.namedRules, inTime) }

func (s *ptraceSession) namedRules(tid int) ruleSet {
	for task, t := range s.tasks {
		if task.TID == tid {
			return t.named
		}
	}
	return 0
}

func (s *ptraceSession) glimpse(task *tracer.Task, trace stacks.Trace) {
	if s.tasks[task] != nil {
		s.ledger.add(entry{rules: s.inScope(task) & s.functionRules, crossing: glimpse, trace: trace}, 1)
	}
}

func (s *ptraceSession) Outlived() bool { return !isClosed(s.Finished()) }

// rename first settles the faults of the old name: a thread that another one names may have
// made no call since it took them.
func (s *ptraceSession) rename(task *tracer.Task) {
	if !s.tasks[task].execing {
		s.settleFaults(task, nil)
	}
	s.takeName(task)
}

func (s *ptraceSession) takeName(task *tracer.Task) {
	t := s.tasks[task]
	t.name = task.Name
	t.named = rulesThat(s.ledger.rules, func(r *scope.Scope) bool { return glob.Match(r.ThreadPattern(), task.Name) })
	s.ledger.named(task, task.Name, t.named, s.now())
	s.ledger.wires.leave(task.TID)
	if t.named&rulesThat(s.ledger.rules, func(r *scope.Scope) bool { return r.In != "" && r.Thread != "" }) != 0 {
		s.mapped(task)
	}
}

func (s *ptraceSession) end(task *tracer.Task) {
	s.settleFaults(task, nil)
	s.ledger.ended(task, s.now())
	s.ledger.wires.leave(task.TID)
	if task.IsLast() {
		s.ledger.exited(task.PID, task.Name, task.Status)
	}
	delete(s.tasks, task)
}

func (s *ptraceSession) inScope(task *tracer.Task) ruleSet {
	now := s.now()
	return s.tasks[task].named & rulesThat(s.ledger.rules, func(r *scope.Scope) bool { return now >= r.After })
}

// add asks the tripwires about a crossing whose stack will not tell. A fault's often does not: its
// copy is short, and a burst of them outruns the reader.
func (s *ptraceSession) add(e entry, count int64) {
	if count > 0 && e.rules&s.functionRules != 0 && (e.trace.ID == 0 || e.trace.Truncated || e.trace.Guessed) {
		_, entered := s.ledger.wires.entered()
		e.early = ^entered
	}
	s.ledger.add(e, count)
}

func (s *ptraceSession) enter(task *tracer.Task, call *tracer.Call) {
	s.settleFaults(task, nil)
	crossing := scope.Key{Kind: scope.Syscalls, Name: call.Name}
	if call.Data == nil {
		call.Data = watching(s.ledger.rules, crossing)
	}
	t, seen := s.tasks[task], s.inScope(task)
	t.execing = isExec(call)
	rules := seen & call.Data.(ruleSet)
	if call.Inherited {
		rules = 0 // it was made before the run
	}
	if rules != 0 {
		s.add(entry{rules: rules, crossing: crossing, thread: task.Name, trace: task.Stack(), stackless: call.Launch}, 1)
	}
	if now := s.now(); seen&s.functionRules&^rules != 0 && now >= t.nextGlimpse {
		t.nextGlimpse = now + time.Millisecond
		s.ledger.add(entry{rules: seen & s.functionRules, crossing: glimpse, trace: task.Stack()}, 1)
	}
}

func isExec(call *tracer.Call) bool { return call.Name == "execve" || call.Name == "execveat" }

func (s *ptraceSession) exit(task *tracer.Task, call *tracer.Call) {
	s.tasks[task].execing = false
	if isExec(call) && call.Returned && call.Ret == 0 {
		s.execs++
	}
	s.settleFaults(task, call)
}

func (s *ptraceSession) signal(task *tracer.Task, signal tracer.Signal) {
	crossing := scope.Key{Kind: scope.Signals, Name: abi.SignalName(signal.Number)}
	if rules := s.inScope(task) & watching(s.ledger.rules, crossing); rules != 0 {
		s.add(entry{rules: rules, crossing: crossing, thread: task.Name, trace: task.Stack()}, 1)
	}
}

func (s *ptraceSession) fault(task *tracer.Task, fault *tracer.Fault) {
	t := s.tasks[task]
	if t == nil || fault.Lost > 0 {
		return // the kernel's accounting has it
	}
	crossing, sampled := minorFault, &t.sampled.Minor
	if fault.Major {
		crossing, sampled = majorFault, &t.sampled.Major
	}
	*sampled++
	s.add(entry{rules: s.inScope(task) & s.faultRules, crossing: crossing, thread: task.Name, trace: fault.Trace}, 1)
}

// settleFaults counts the faults that the kernel has accounted and that came with no stack. They
// were taken in the call that is returning, if there is one.
func (s *ptraceSession) settleFaults(task *tracer.Task, returning *tracer.Call) {
	if s.faultRules == 0 {
		return
	}
	t, faults := s.tasks[task], task.Faults()
	minor, major := faults.Minor-t.accounted.Minor-t.sampled.Minor, faults.Major-t.accounted.Major-t.sampled.Major
	t.accounted, t.sampled = faults, profile.Faults{}
	if minor <= 0 && major <= 0 {
		return
	}
	e := entry{rules: s.inScope(task) & s.faultRules, thread: t.name}
	if returning != nil {
		if e.stackless = !returning.Returned; returning.Returned {
			e.trace = task.Stack()
			e.stackless = e.trace.ID == 0 && returning.Ret == 0 && isExec(returning)
		}
	}
	for crossing, count := range map[scope.Key]int64{minorFault: minor, majorFault: major} {
		e.crossing = crossing
		s.add(e, count)
	}
}

// settleWhileWarming keeps the faults of a warm-up out of what follows, for a thread that makes
// no call at which they would be settled. Any that are settled late count as after it.
func (s *ptraceSession) settleWhileWarming() {
	const interval = 5 * time.Millisecond
	var longest time.Duration
	for i := range s.ledger.rules {
		if s.faultRules.has(i) {
			longest = max(longest, s.ledger.rules[i].After)
		}
	}
	for warming := longest > 0; warming; {
		select {
		case <-s.Done():
			return
		case <-time.After(interval):
		}
		s.Do(func() {
			if warming = s.now() < longest; !warming {
				return
			}
			for task := range s.tasks {
				// For a rule that is past its warm-up, the stacks that are still to come will tell more.
				if s.inScope(task)&s.faultRules == 0 {
					s.settleFaults(task, nil)
				}
			}
		})
	}
}

func (s *ptraceSession) Stop(wanted scope.Wanted) (*scope.Run, error) {
	defer s.ledger.resolver.Close()
	s.Tracer.Stop()
	report := s.Report()
	run := &scope.Run{Backend: profile.BackendPtrace, Duration: s.now(), Warnings: report.Warnings}
	if s.target.Launched() {
		run.PID, run.ExitStatus = report.PID, report.ExitStatus
	}
	if report.Incomplete {
		run.Losses, run.Warnings = report.Warnings, nil
	}
	run.Blind = blindSpots(s.ledger.rules, func(key scope.Key) string {
		if key.Kind == scope.Syscalls || key.Kind == scope.Signals || key.Kind == scope.Faults {
			return ""
		}
		return "ptrace cannot count " + string(key.Kind) + "; run as root, or with CAP_BPF and CAP_PERFMON, for eBPF"
	})
	s.ledger.close(run, wanted, s.execs)
	run.Warnings = append(run.Warnings, s.ledger.resolver.Warnings()...)
	return run, nil
}
