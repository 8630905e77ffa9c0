package stream

import (
	"sync"
	"time"

	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/observe/tracer"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/event"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

type ptraceStream struct {
	Config
	tracer   *tracer.Tracer
	resolver *stacks.Resolver
	// begin runs at the first event, which comes a moment after the tracer's clock has started.
	begin      sync.Once
	catchingUp sync.WaitGroup
}

// StartPtrace traces with ptrace, which stops the target at every call, also those not shown.
func StartPtrace(config Config) (Stream, error) {
	s := &ptraceStream{Config: config}
	if config.Request.Stacks {
		s.resolver = config.Options.NewResolver()
	}
	hooks := tracer.Hooks{Begin: s.beginTask, Enter: s.enter, Exit: s.exit, Signal: s.signal}
	if config.Request.Exits {
		hooks.End = s.endTask
	}
	if config.Request.Faults {
		hooks.Fault = s.fault
	}
	var err error
	if s.tracer, err = tracer.Start(config.Target, s.resolver, hooks); err != nil {
		return nil, err
	}
	s.catchingUp.Go(s.catchUp)
	return s, nil
}

func (s *ptraceStream) Done() <-chan struct{} { return s.tracer.Done() }

func (s *ptraceStream) PID() (pid int) {
	s.tracer.Do(func() { pid = s.tracer.Report().PID })
	return pid
}

func (s *ptraceStream) HasTasks() bool {
	select {
	case <-s.tracer.Finished():
		return false
	default:
		return true
	}
}

func (s *ptraceStream) Stop() (Outcome, error) {
	s.tracer.Stop()
	s.catchingUp.Wait()
	report := s.tracer.Report()
	if s.resolver != nil {
		report.Warnings = append(report.Warnings, s.resolver.Warnings()...)
		s.resolver.Close()
	}
	return s.outcome(report.PID, report.ExitStatus, report.Warnings), nil
}

// catchUp prints the faults and losses of a target that has gone quiet.
func (s *ptraceStream) catchUp() {
	for {
		select {
		case <-s.Done():
			return
		case <-time.After(100 * time.Millisecond):
			s.tracer.Do(func() { s.Sink.Lost(0, 0) })
		}
	}
}

func (s *ptraceStream) beginTask(task *tracer.Task) {
	s.begin.Do(func() {
		s.Sink.Begin(time.Now(), func(id event.StackID) []profile.Frame { return s.resolver.Frames(stacks.ID(id)) })
	})
	task.Data = &callUnderWay{}
}

type callUnderWay struct {
	event.Call
	rooms rooms
}

func (s *ptraceStream) endTask(task *tracer.Task) {
	if task.IsLast() {
		s.Sink.Exit(&event.Exit{Event: eventOf(task, task.NowNS(), stacks.Trace{}), Status: task.Status})
	}
}

func eventOf(task *tracer.Task, timeNS int64, stack stacks.Trace) event.Event {
	return event.Event{PID: task.PID, TID: task.TID, Thread: task.Name, TimeNS: timeNS, Stack: event.StackID(stack.ID)}
}

// enter takes what the call may destroy. Everything else is left for those calls that are shown.
func (s *ptraceStream) enter(task *tracer.Task, c *tracer.Call) {
	if c.Data == nil {
		c.Data = s.Request.Signature(c.ABI, c.Name)
	}
	underWay := task.Data.(*callUnderWay)
	call := &underWay.Call
	if call.Signature = c.Data.(*event.Signature); call.Signature == nil {
		return
	}
	*call = event.Call{Event: eventOf(task, 0, task.Stack()), Signature: call.For(&c.Args), Args: c.Args}
	for _, i := range call.FDs {
		call.Descriptors[i], _ = task.Descriptor(int(int32(c.Args[i])))
	}
	fetcher{call}.atEntry(&underWay.rooms)
	if c.Launch && len(call.Fetches) > 0 {
		path, _ := target.LookPath(s.Target.Command[0]) // it has just been run
		call.Memory[0] = []byte(path)
	}
}

func (s *ptraceStream) exit(task *tracer.Task, c *tracer.Call) {
	underWay := task.Data.(*callUnderWay)
	call := &underWay.Call
	if call.Signature == nil {
		return
	}
	call.Event = eventOf(task, c.StartNS, stacks.Trace{ID: stacks.ID(call.Stack)})
	call.Ret, call.DurationNS, call.Unfinished, call.Inherited = c.Ret, c.EndNS-c.StartNS, !c.Returned, c.Inherited
	if !s.Request.Keeps(call) {
		return
	}
	fetcher{call}.atExit(&underWay.rooms)
	// A socket gets its endpoints within these calls.
	if call.Name == "connect" || call.Name == "bind" || call.Name == "listen" {
		if object, ok := task.Descriptor(int(int32(c.Args[0]))); ok {
			call.Descriptors[0] = object
		}
	}
	if call.ReturnsFD && call.Succeeded() {
		call.Descriptors[event.Result], _ = task.Descriptor(int(c.Ret))
	}
	if s.keepsPaths(call) {
		s.Sink.Call(call)
	}
}

func (s *ptraceStream) signal(task *tracer.Task, signal tracer.Signal) {
	if s.Request.Signals>>(signal.Number-1)&1 != 0 {
		s.Sink.Signal(&event.Signal{Event: eventOf(task, signal.TimeNS, task.Stack()), Number: signal.Number, Info: signal.Info})
	}
}

func (s *ptraceStream) fault(task *tracer.Task, f *tracer.Fault) {
	if f.Lost > 0 {
		s.Sink.Lost(f.TimeNS, f.Lost)
		return
	}
	s.Sink.Fault(&event.Fault{Event: eventOf(task, f.TimeNS, f.Trace), Address: f.Address, Major: f.Major})
}
