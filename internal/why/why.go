// Package why explains what a live process is waiting for, from the outside.
//
// It takes two looks through /proc, a moment apart. The first finds what each thread waits on and
// who holds that, and goes on to the holders' processes. The second shows who has run in between,
// which tells spinning from starved, stuck from busy, and a deadlock from a passing cycle.
// Nothing is attached to, stopped or signalled, and memory is only read. A running thread has no
// stack to read, so Options.Sample opens a perf clock event on it.
package why

import (
	"fmt"
	"slices"
	"time"

	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// DefaultTimeLimit leaves room to answer within a second.
const DefaultTimeLimit = 750 * time.Millisecond

// namingTime is added to it once a running thread is sampled, whose stacks are named last.
const namingTime = 2 * time.Second

const (
	// window is the time between the two looks at the target. It spans two periods of a usual CPU quota.
	window = 200 * time.Millisecond
	// shortestWindow is that time for a process that was reached late.
	shortestWindow = 50 * time.Millisecond

	// fewestProcesses are searched and followed even past the time limit: the start of a chain is the answer.
	fewestProcesses    = 4
	maxProcesses       = 64
	maxHoldersFollowed = 8
	maxMembers         = 32
	maxChain           = 16
)

// Options adjust an investigation.
type Options struct {
	// TimeLimit is when to stop reading stacks and searching other processes, and say so.
	TimeLimit time.Duration
	// All lists every member of a poll or epoll set.
	All bool
	// Sample lets the kernel's clock note where the target's running threads are.
	Sample bool
	// DebugDirs are searched for separate debug files.
	DebugDirs []string
}

// investigation is the state of one call of Explain.
type investigation struct {
	Options
	fs       proc.FS
	deadline time.Time
	target   *process

	processes map[int]*process // nil for one that could not be read
	loaded    []*process
	host      host
	// unwinder is nil once it has been abandoned for lack of time.
	unwinder *stacks.Resolver
	notes    []string
	backlogs []backlog
	samplers []sampler
	// lateLook is when goroutines, backlogs or samplers were last begun. They need a whole window too.
	lateLook time.Time
}

// Explain reports on the process pid, or on the process that has a thread of that id.
func Explain(pid int, options Options) (*Report, error) {
	q := newInquiry(proc.Live, options)
	defer q.close()
	if err := q.firstLook(pid); err != nil {
		return nil, err
	}
	latest := q.loaded[len(q.loaded)-1]
	time.Sleep(max(time.Until(q.target.seen.Add(window)), time.Until(latest.seen.Add(shortestWindow)), time.Until(q.lateLook.Add(window))))
	return q.secondLook()
}

func newInquiry(fs proc.FS, options Options) *investigation {
	return &investigation{
		Options: options, fs: fs, deadline: time.Now().Add(options.TimeLimit),
		processes: map[int]*process{}, host: newHost(), unwinder: stacks.New(stacks.Options{DebugDirs: options.DebugDirs}),
	}
}

func (q *investigation) firstLook(pid int) error {
	status, err := q.fs.Process(pid).Status()
	if err != nil {
		return unreadable(q.fs, pid, err)
	}
	if status.Process != pid {
		q.note("%d is a thread of pid %d, so this report is on that process.", pid, status.Process)
	}
	if q.target, err = q.load(status.Process); err != nil {
		return unreadable(q.fs, pid, err)
	}
	if q.Sample {
		q.startSampling(q.target)
	}
	if len(q.samplers) > 0 && q.TimeLimit == DefaultTimeLimit {
		q.deadline = q.deadline.Add(namingTime)
	}
	if q.findBacklogs(q.target); len(q.backlogs)+len(q.samplers) > 0 {
		q.lateLook = time.Now()
	}
	q.follow(q.target)
	return nil
}

func (q *investigation) secondLook() (*Report, error) {
	for _, p := range q.loaded {
		p.lookAgain(q.fs)
	}
	if len(q.target.threads) == 0 {
		return nil, fmt.Errorf("pid %d (%s) exited while ringtoll was looking at it", q.target.pid, q.target.name)
	}
	q.judge()
	q.placeRunningThreads()
	q.stopSampling()
	return q.report(q.findDeadlocks()), nil
}

// follow loads the processes that p waits for, depth first so that the limits cut off the chains
// that matter least.
func (q *investigation) follow(p *process) {
	for _, t := range mostTellingFirst(slices.Concat(p.threads, p.goroutines)) {
		if t.State == Idle && (p != q.target || t.Goroutine != 0) && len(p.threads) > 1 {
			continue
		}
		for _, holder := range t.Wait.Holders[:min(len(t.Wait.Holders), maxHoldersFollowed)] {
			if _, tried := q.processes[holder.PID]; tried {
				continue
			}
			if len(q.loaded) == maxProcesses {
				q.note("Chains were followed through %d processes and no further.", maxProcesses)
				return
			}
			if len(q.loaded) >= fewestProcesses && q.outOfTime("chains were not followed to their end") {
				return
			}
			if other, err := q.load(holder.PID); err == nil {
				q.follow(other)
			}
		}
	}
}

func (q *investigation) close() {
	q.stopSampling()
	if q.unwinder != nil {
		q.unwinder.Close()
	}
	for _, p := range q.loaded {
		p.image.close()
	}
}

// note adds a line to the report, once.
func (q *investigation) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(q.notes, text) {
		q.notes = append(q.notes, text)
	}
}

// outOfTime reports whether the time limit has passed, and if so notes what that has cost.
func (q *investigation) outOfTime(consequence string) bool {
	if time.Now().Before(q.deadline) {
		return false
	}
	q.note("Time ran out, so %s. Allow more with --time-limit 10s.", consequence)
	return true
}
