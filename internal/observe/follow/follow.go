// Package follow runs a set of BPF programs on a target, and keeps track of its threads, their
// code and their descriptors.
//
// The programs are built on the headers in bpf/, of which probe.c is the smallest use. They write
// records to one ring. A single goroutine reads it, handles the records that the headers define,
// and hands the others to the caller, so callbacks need no locks.
package follow

//go:generate sh bpf2go.sh -no-global-types -type record_kind -type record_head -type descriptor_record -type mapping_record -type mapping_kind -type content_record -type process_facts -type python_facts -type python_code_record -type python_frame -type stack_record -type goroutine_record -type call_role probe bpf/probe.c

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/cilium/ebpf"

	"github.com/ringtoll/ringtoll/internal/observe"
	"github.com/ringtoll/ringtoll/internal/observe/loader"
	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// A Config says what to run, on what, and who takes the results.
type Config struct {
	// Spec's tp_btf programs are all attached. Its iterators and perf_event programs are only loaded.
	Spec *ebpf.CollectionSpec
	// Objects points to the struct that bpf2go generated for Spec. It is filled before Prepare runs.
	Objects any
	Target  target.Target
	Options observe.Options
	// Optional lists the tracepoints to do without on a kernel that lacks them. See loader.Set.Lacks.
	Optional []string

	// Prepare runs once the hooks are attached and before any task is followed, on a locked thread.
	Prepare func(*Follower) error
	// Samples says that a reader which falls behind makes the result less exact, so it should go first.
	Samples bool
	// Launch, if it is not nil, starts the command in place of target.Launch, on the same thread.
	Launch func() (pid int, err error)
	// Record takes each of the program's own records, head included. It must not keep data.
	Record func(kind uint32, thread *Thread, data []byte)
	// Ended runs when a thread has ended or left the cgroup. It may be nil, as may the others.
	Ended func(*Thread)
	// Mapped runs when a thread's process has mapped a file of code.
	Mapped func(*Thread)
	// Tick runs after each batch of records, and about a hundred times a second.
	Tick func()
}

// A Follower is a set of programs at work on a target.
type Follower struct {
	Programs *loader.Set
	Resolver *stacks.Resolver
	// Started is when following began, and StartedNS the same on the programs' clock.
	Started   time.Time
	StartedNS int64
	// PID is the launched command or the attached process, and 0 for a cgroup.
	PID int

	config Config
	shared probeObjects // what the headers define, and so every program has
	ring   *ring

	threads   map[uint32]*Thread
	processes map[uint32]*process

	// factsSerial numbers what the hooks are told of processes, and lastExec is when one last began a program.
	factsSerial uint32
	lastExec    time.Time
	// lastManaged is when a runtime was last found whose names must be read from its memory.
	lastManaged time.Time
	watched     []int
	requests    chan func()
	reading     sync.WaitGroup
	readError   error
	done        chan struct{}
	finish      func()
}

// Start loads and attaches the programs, then launches or adopts the target. An error that means
// that eBPF cannot be used here at all is an *loader.Unavailable.
func Start(config Config) (*Follower, error) {
	f := &Follower{
		config:    config,
		threads:   map[uint32]*Thread{},
		processes: map[uint32]*process{},
		requests:  make(chan func(), 1),
		done:      make(chan struct{}),
	}
	f.finish = sync.OnceFunc(func() { close(f.done) })
	if err := f.load(); err != nil {
		return nil, err
	}
	f.Resolver = config.Options.NewResolver()
	if config.Target.Launched() {
		program, _ := target.LookPath(config.Target.Command[0]) // the launch says what is wrong
		f.Resolver.Warm(program)
	}
	if err := f.begin(); err != nil {
		f.Close()
		return nil, err
	}
	// A running target's mappings come from /proc, and must be read before it can end.
	if !config.Target.Launched() {
		f.CatchUp()
	}
	f.reading.Go(f.read)
	return f, nil
}

func (f *Follower) begin() (err error) {
	// The programs know the thread that launches the command by its id.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	if f.ring, err = openRing(f.shared.Records); err != nil {
		return fmt.Errorf("mapping the eBPF ring: %w", err)
	}
	f.Watch(nil)
	// With no target set yet, this only tells the programs who we are.
	if _, err := loader.Iterate(f.shared.FollowAdopt); err != nil {
		return err
	}
	if err := f.announce(); err != nil {
		return err
	}
	if err := f.Programs.Attach(); err != nil {
		return err
	}
	if f.config.Prepare != nil {
		if err := f.config.Prepare(f); err != nil {
			return err
		}
	}
	f.Started, f.StartedNS = time.Now(), Now()
	if f.config.Target.Launched() {
		return f.launch()
	}
	return f.adopt()
}

// announce reads a running target's code before its first stack can come.
func (f *Follower) announce() error {
	if f.config.Target.Launched() || f.config.Target.Host {
		return nil
	}
	err := errors.Join(f.shared.Announcing.Set(uint32(1)), f.visitTasks(), f.shared.Announcing.Set(uint32(0)))
	f.CatchUp()
	return err
}

func (f *Follower) visitTasks() error {
	for _, pid := range f.config.Target.PIDs() {
		if err := f.shared.TargetPid.Set(uint32(pid)); err != nil {
			return err
		}
		if _, err := loader.Iterate(f.shared.FollowAdopt); err != nil {
			return err
		}
	}
	return nil
}

func (f *Follower) launch() (err error) {
	launching := f.shared.Launching
	if err := launching.Set(uint32(1)); err != nil {
		return err
	}
	if f.config.Launch != nil {
		f.PID, err = f.config.Launch()
	} else {
		f.PID, err = target.Launch(f.config.Target.Command, nil)
	}
	if err != nil {
		return err
	}
	go func() {
		<-target.Ended(f.PID)
		f.finish()
	}()
	return launching.Set(uint32(0))
}

// adoptionPasses bounds the search for tasks that were forked while their parents were being adopted.
const adoptionPasses = 3

func (f *Follower) adopt() error {
	f.PID = f.config.Target.PID
	if err := f.shared.Adopting.Set(uint32(1)); err != nil {
		return err
	}
	var adopted uint32
	for range adoptionPasses {
		before := adopted
		if err := f.visitTasks(); err != nil {
			return err
		}
		if adopted = loader.Value[uint32](f.shared.LastSerial); adopted == before {
			break
		}
	}
	if adopted == 0 && f.PID != 0 && loader.Value[uint64](f.shared.LostTasks) == 0 {
		return fmt.Errorf("process %d ended before it could be observed", f.PID)
	}
	return nil
}

// Done is closed once the target has ended, as live.Session describes.
func (f *Follower) Done() <-chan struct{} { return f.done }

// HasTasks reports whether any task of the target is still running.
func (f *Follower) HasTasks() bool { return loader.Value[int64](f.shared.LiveTasks) > 0 }

// Reap returns the status of a launched command that has ended, and nil otherwise. Call it once.
func (f *Follower) Reap() *int {
	if !f.config.Target.Launched() {
		return nil
	}
	var status syscall.WaitStatus
	if pid, _ := syscall.Wait4(f.PID, &status, syscall.WNOHANG, nil); pid != f.PID {
		return nil
	}
	return new(target.Status(status))
}

// Stop detaches the hooks and handles the records that are left. The maps can still be read, and
// from now on the callbacks' data belongs to the caller. Call it once, and not during Do.
func (f *Follower) Stop() error {
	f.Freeze()
	f.Programs.Detach()
	f.requests <- nil
	f.reading.Wait()
	return f.readError
}

// Close releases everything. It follows Stop.
func (f *Follower) Close() {
	f.Freeze()
	if f.ring != nil {
		f.ring.close()
	}
	f.Programs.Close()
	f.Resolver.Close()
}
