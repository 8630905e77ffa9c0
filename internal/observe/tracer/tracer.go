// Package tracer follows a target with ptrace and calls back at each of its crossings.
//
// One locked thread does all the tracing, and the hooks run on it while the task waits. It lets go
// by ending: the kernel then detaches every task at once, without waking those that sleep in a
// call, just as it does when ringtoll is killed.
//
// Ptrace changes what a target sees: signals that it ignores are no longer dropped when sent, and
// so cut its calls short. The tracer hides that from the hooks, and from the target where it can.
package tracer

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// Hooks are called one at a time, with the Tracer's lock held, from before Start returns until
// Stop does. Any may be nil. What they are given is theirs only until they return, but for a Task,
// which lasts until End, and a Call, which lasts until Exit.
type Hooks struct {
	// Begin and End enclose all else about a task. End also comes, with Exited false, from Stop.
	Begin, End func(*Task)
	// Rename comes after a task's name has changed.
	Rename func(*Task)
	// Enter and Exit come in pairs, also for a call that never returns.
	Enter, Exit func(*Task, *Call)
	// Signal comes at each delivery of a signal that the task does not ignore.
	Signal func(*Task, Signal)
	// Fault comes a little after a page fault in user code, where perf events are allowed.
	// Task.Faults has the exact totals. One with Lost set can come after its task's End.
	Fault func(*Task, *Fault)
	// Glimpse comes now and then for a task that is running its own code, where perf events are allowed.
	Glimpse func(*Task, stacks.Trace)
	// Mapped comes when a task has a new program, or has mapped a file of code.
	Mapped func(*Task)
}

// A Tracer is one target under ptrace.
type Tracer struct {
	target      target.Target
	hooks       Hooks
	resolver    *stacks.Resolver
	descriptors *descriptor.Resolver
	started     time.Time
	thread      int

	done, finished chan struct{}
	markDone       func()
	// stop and rescan are requests to the tracing thread, which wake makes it notice.
	stop, rescan atomic.Bool

	mu        sync.Mutex
	tasks     map[int]*Task
	processes map[int]*process
	syscalls  map[syscallID]*Syscall
	sample    stacks.Sample
	stack     [16 << 10]byte
	samplers  []*sampler
	// parked is the command, if the caller has launched it.
	parked    int
	report    Report
	stopAsked bool // by Ctrl-Z
}

// A Report says how the tracing has gone so far.
type Report struct {
	// PID is the launched or attached process, and 0 for a cgroup.
	PID int
	// ExitStatus is set once a launched command has ended, as target.Status gives it.
	ExitStatus *int
	// Incomplete says that some crossings went unseen. Warnings then says why.
	Incomplete bool
	Warnings   []string
	// SeccompFilters is the most filters that one task ran under.
	SeccompFilters int
}

// Start launches or attaches to a target. With a nil resolver, tasks have no stacks. The resolver
// is then used under the Tracer's lock.
//
// A launched command that outlives Stop remains a child of ringtoll, for the caller to wait for.
func Start(what target.Target, resolver *stacks.Resolver, hooks Hooks) (*Tracer, error) {
	return start(what, 0, resolver, hooks)
}

// Escort is Start for a command that Park has launched.
func Escort(what target.Target, pid int, hooks Hooks) (*Tracer, error) {
	return start(what, pid, nil, hooks)
}

// Release lets go as soon as the hook that calls it has returned.
func (task *Task) Release() { task.tracer.stop.Store(true) }

func start(what target.Target, parked int, resolver *stacks.Resolver, hooks Hooks) (*Tracer, error) {
	if err := target.CheckProc(); err != nil {
		return nil, err
	}
	t := &Tracer{
		target: what, parked: parked, hooks: hooks, resolver: resolver, descriptors: descriptor.NewResolver(),
		done: make(chan struct{}), finished: make(chan struct{}),
		tasks: map[int]*Task{}, processes: map[int]*process{},
		syscalls: map[syscallID]*Syscall{},
	}
	t.markDone = sync.OnceFunc(func() { close(t.done) })
	// Without a processor to spare, Go's monitor thread takes ours away at each wait, and never rests.
	if runtime.GOMAXPROCS(0) == 1 {
		runtime.GOMAXPROCS(2)
	}
	ready := make(chan error)
	onDoomedThread(func() { t.run(ready) })
	if err := <-ready; err != nil {
		t.Stop()
		return nil, err
	}
	if what.Cgroup != "" {
		go t.askForRescans()
	}
	return t, nil
}

// onDoomedThread starts f on a thread that ends when f returns.
func onDoomedThread(f func()) {
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			f()
			return
		}
		// Go never ends its first thread. Holding it makes the next goroutine take another.
		moved := make(chan struct{})
		onDoomedThread(func() { close(moved); f() })
		<-moved
		runtime.UnlockOSThread()
	}()
}

func (t *Tracer) run(ready chan<- error) {
	defer close(t.finished)
	defer t.markDone()
	t.thread = unix.Gettid()
	prepareSignals()

	t.mu.Lock()
	var err error
	if t.target.Launched() {
		err = t.launch()
	} else {
		err = t.attach()
	}
	t.mu.Unlock()
	if ready <- err; err == nil {
		t.follow()
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.prepareDetach(t.exposed())
	for _, s := range t.samplers {
		s.close()
	}
	for _, task := range t.tasks {
		task.readStat()
		t.end(task)
	}
}

func (t *Tracer) follow() {
	var w waiter // only this thread changes t.tasks, so it may read them without the lock
	for !t.stop.Load() {
		stops, err := w.next(t.tasks)
		t.mu.Lock()
		t.drainSamplers()
		for i := range stops {
			t.handle(&stops[i])
		}
		if t.resolver != nil {
			t.resolver.Tend()
		}
		if t.rescan.Load() {
			t.admitNewcomers()
			t.rescan.Store(false)
		}
		t.mu.Unlock()

		switch {
		case err == nil || errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.ECHILD) && t.target.Cgroup != "":
			_ = unix.Pause() // until a wake
		case errors.Is(err, unix.ECHILD):
			return
		default:
			t.Do(func() { t.miss("tracing ended early: wait4: %v", err) })
			return
		}
	}
}

// Done is closed once a launched command's first process has ended, or all of an attached
// process's tasks have, or Stop was called.
func (t *Tracer) Done() <-chan struct{} { return t.done }

// Finished is closed once no task is traced any more.
func (t *Tracer) Finished() <-chan struct{} { return t.finished }

// Stop lets go of the target, which runs on. It may be called more than once, but not by a hook.
func (t *Tracer) Stop() {
	t.stop.Store(true)
	// The kernel has detached the tasks by the time that the thread can no longer be signalled.
	t.wakeUntil(func() bool { return false })
	<-t.finished
}

// Do runs f while no hook runs, after the Fault hook has caught up. The target may have to wait for it.
func (t *Tracer) Do(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.drainSamplers()
	if t.resolver != nil && !isClosed(t.finished) {
		t.resolver.Tend()
	}
	f()
}

// Report may be called only within Do, or after Stop.
func (t *Tracer) Report() Report {
	report := t.report
	report.Warnings = slices.Clone(report.Warnings)
	return report
}

// Started returns the time from which those of events are counted.
func (t *Tracer) Started() time.Time { return t.started }

func (t *Tracer) now() int64 { return int64(time.Since(t.started)) }

const maxWarnings = 20

func (t *Tracer) warn(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if len(t.report.Warnings) < maxWarnings && !slices.Contains(t.report.Warnings, text) {
		t.report.Warnings = append(t.report.Warnings, text)
	}
}

// miss is warn for something that leaves a total short.
func (t *Tracer) miss(format string, args ...any) {
	t.report.Incomplete = true
	t.warn(format, args...)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
