package stream

//go:generate sh ../../observe/follow/bpf2go.sh -no-global-types -type own_record -type call -type plan -type source -type call_record -type piece_record -type trap_record -type named_record -type pending_record stream bpf/stream.c

import (
	"errors"
	"slices"
	"syscall"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/observe/loader"
	"github.com/ringtoll/ringtoll/internal/observe/tracer"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/event"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// An ebpfStream's fields belong to the follower's callbacks until it stops.
type ebpfStream struct {
	Config
	follower   *follow.Follower
	objects    streamObjects
	signatures map[callID]*event.Signature
	call       event.Call
	begun      bool
	// lastUnwanted is the key that the kernel was last told to drop.
	lastUnwanted uint64
	// lost is how many of the kernel's losses the printer has been told of.
	lost, lostAtTick uint64
	// lastNS is when the last event ended, and busy says that one came since the last tick.
	lastNS int64
	busy   bool
	// lastExits has the processes that ended last, of which several threads may tell.
	lastExits [32]uint32
	exits     int
}

type callID struct {
	abi uint8
	nr  int32
}

// pieces holds what a thread has sent ahead of its next call.
type pieces struct {
	memory      [event.MaxFetches][]byte
	descriptors [6]descriptor.Object
}

// StartEBPF traces with eBPF, which filters in the kernel. An error that means that eBPF cannot be
// used is a *loader.Unavailable.
func StartEBPF(config Config) (Stream, error) {
	s := &ebpfStream{Config: config, signatures: map[callID]*event.Signature{}}
	spec, err := loadStream()
	if err != nil {
		return nil, err
	}
	if err := s.configure(spec); err != nil {
		return nil, err
	}
	_, err = follow.Start(follow.Config{
		Spec: spec, Objects: &s.objects, Target: config.Target, Options: config.Options, Prepare: s.prepare, Record: s.record, Tick: s.tick,
		Launch: config.Launch,
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *ebpfStream) configure(spec *ebpf.CollectionSpec) error {
	var specs streamSpecs
	if err := spec.Assign(&specs); err != nil {
		return err
	}
	f := s.Request
	if f.Signals == 0 {
		loader.Omit(specs.OnSignal)
	}
	if !f.Faults {
		loader.Omit(specs.OnMinorFault)
		loader.Omit(specs.OnMajorFault)
	}
	return errors.Join(
		setPlans(&specs, &f),
		specs.WithExits.Set(f.Exits),
		specs.SlowerThanNs.Set(uint64(f.SlowerThan)),
		specs.ShownSignals.Set(f.Signals),
		specs.OnlyFailed.Set(f.Failed),
		specs.OnlySuccessful.Set(f.Successful),
		specs.WithStacks.Set(f.Stacks),
		specs.ByPath.Set(f.KeepsPaths != nil))
}

func (s *ebpfStream) prepare(f *follow.Follower) error {
	s.follower = f
	if !s.Request.Faults {
		return nil
	}
	return errors.Join(
		f.Programs.AttachSoftwareEvent(s.objects.OnMinorFault, unix.PERF_COUNT_SW_PAGE_FAULTS_MIN, 1),
		f.Programs.AttachSoftwareEvent(s.objects.OnMajorFault, unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1))
}

func (s *ebpfStream) Done() <-chan struct{} { return s.follower.Done() }

func (s *ebpfStream) PID() int { return s.follower.PID }

func (s *ebpfStream) HasTasks() bool { return s.follower.HasTasks() }

func (s *ebpfStream) Stop() (Outcome, error) {
	f := s.follower
	defer f.Close()
	f.Freeze()
	end, status := follow.Now(), f.Reap()
	pending, err := loader.Iterate(s.objects.ListPending)
	if err = errors.Join(err, f.Stop()); err == nil {
		s.noteLost(loader.Value[uint64](s.objects.LostEvents))
		s.printPending(pending, end)
	}
	warnings := f.Losses()
	if s.Request.Stacks {
		warnings = append(warnings, f.Warnings()...)
	}
	return s.outcome(f.PID, status, warnings), err
}

func piecesOf(thread *follow.Thread) *pieces {
	if thread.Data == nil {
		thread.Data = &pieces{}
	}
	return thread.Data.(*pieces)
}

func (s *ebpfStream) record(kind uint32, thread *follow.Thread, data []byte) {
	switch streamOwnRecord(kind) {
	case streamOwnRecordRECORD_PIECE:
		record := follow.As[streamPieceRecord](data)
		kept := &piecesOf(thread).memory[record.Head.Detail]
		if *kept == nil {
			*kept = []byte{}
		}
		if record.Continues == 0 {
			*kept = (*kept)[:0]
		}
		*kept = append(*kept, data[unsafe.Sizeof(*record):][:record.Size]...)
	case streamOwnRecordRECORD_NAMED:
		record := follow.As[streamNamedRecord](data)
		piecesOf(thread).descriptors[record.Head.Detail] = thread.Descriptor(int(record.Fd))
	case streamOwnRecordRECORD_CALL:
		s.printCall(thread, follow.As[streamCallRecord](data))
	case streamOwnRecordRECORD_SIGNAL:
		record := follow.As[streamTrapRecord](data)
		signal := &event.Signal{Event: s.trap(thread, record), Number: int(record.Head.Detail)}
		if record.HasInfo != 0 {
			signal.Info = record.Info[:]
		}
		s.Sink.Signal(signal)
	case streamOwnRecordRECORD_EXIT:
		s.printExit(thread, follow.As[streamTrapRecord](data))
	case streamOwnRecordRECORD_FAULT:
		record := follow.As[streamTrapRecord](data)
		s.Sink.Fault(&event.Fault{Event: s.trap(thread, record), Address: record.Address, Major: record.Head.Detail != 0})
	}
}

func (s *ebpfStream) printExit(thread *follow.Thread, record *streamTrapRecord) {
	if slices.Contains(s.lastExits[:], record.Head.Process) {
		return
	}
	s.lastExits[s.exits%len(s.lastExits)] = record.Head.Process
	s.exits++
	exit := &event.Exit{Event: s.trap(thread, record), Status: syscall.WaitStatus(record.Head.Detail)}
	exit.TID = exit.PID
	s.Sink.Exit(exit)
}

// tick reports a loss after which the target has gone quiet.
func (s *ebpfStream) tick() {
	if !s.busy {
		s.noteLost(s.lostAtTick)
		s.Sink.Lost(s.lastNS, 0)
	}
	// The records from before these losses are read by the next tick.
	s.busy, s.lostAtTick = false, loader.Value[uint64](s.objects.LostEvents)
}

// noteLost precedes every use of the printer.
func (s *ebpfStream) noteLost(total uint64) {
	if !s.begun {
		s.Sink.Begin(s.follower.Started, func(id event.StackID) []profile.Frame { return s.follower.Resolver.Frames(stacks.ID(id)) })
		s.begun = true
	}
	if total > s.lost {
		s.Sink.Lost(s.lastNS, int64(total-s.lost))
		s.lost = total
	}
}

func (s *ebpfStream) event(thread *follow.Thread, time uint64, hasStack bool) event.Event {
	e := event.Event{PID: thread.PID, TID: thread.TID, Thread: thread.Name, TimeNS: int64(time) - s.follower.StartedNS}
	if hasStack {
		e.Stack = event.StackID(thread.Trace.ID)
	}
	s.lastNS, s.busy = e.TimeNS, true
	return e
}

func (s *ebpfStream) trap(thread *follow.Thread, record *streamTrapRecord) event.Event {
	s.noteLost(record.LostBefore)
	return s.event(thread, record.Time, record.HasStack != 0)
}

// decode returns nil for a call that is not shown.
func (s *ebpfStream) decode(thread *follow.Thread, from *streamCall) *event.Call {
	id := callID{from.Abi, from.Nr}
	signature, known := s.signatures[id]
	if !known {
		name := abi.Name(abi.ABI(from.Abi), int(from.Nr))
		// A program can make up any number of numbers.
		if signature = s.Request.Signature(abi.ABI(from.Abi), name); !isUnnamed(name) {
			s.signatures[id] = signature
		}
	}
	if signature == nil {
		return nil
	}
	c := &s.call
	*c = event.Call{
		Event: s.event(thread, from.EnteredAt, from.HasStack != 0), Signature: signature.For(&from.Args), Args: from.Args,
		Ret: from.Result, DurationNS: int64(from.Duration), Unfinished: from.Unfinished != 0, Inherited: from.Inherited != 0,
	}
	s.lastNS += c.DurationNS
	for i := range c.Fetches {
		if from.Pieces>>i&1 != 0 {
			c.Memory[i] = piecesOf(thread).memory[i]
		}
	}
	return c
}

func (s *ebpfStream) printCall(thread *follow.Thread, record *streamCallRecord) {
	s.noteLost(record.LostBefore)
	c := s.decode(thread, &record.Call)
	if c == nil {
		return
	}
	for _, i := range c.FDs {
		switch {
		case record.Call.Descriptors>>i&1 == 0:
		case len(c.FDs) > 1 || c.ReturnsFD:
			c.Descriptors[i] = piecesOf(thread).descriptors[i]
		default:
			c.Descriptors[i] = thread.Descriptor(int(int32(c.Args[i])))
		}
	}
	if record.Call.Descriptors>>event.Result&1 != 0 {
		c.Descriptors[event.Result] = thread.Descriptor(int(c.Ret))
	}
	if s.keepsPaths(c) {
		s.Sink.Call(c)
	} else if key := record.UnwantedKey; key != 0 && key != s.lastUnwanted {
		s.lastUnwanted = key
		_ = s.objects.Unwanted.Put(key, uint8(1)) // without it, such calls are dropped here
	}
}

// printPending prints the calls that were under way at the end, the oldest first. Their threads
// are most likely still in them, so memory and descriptors can be read from outside.
func (s *ebpfStream) printPending(data []byte, end int64) {
	records := slices.Collect(slices.Chunk(data, int(unsafe.Sizeof(streamPendingRecord{}))))
	began := func(data []byte) int64 { return int64(follow.As[streamPendingRecord](data).Call.EnteredAt) }
	slices.SortFunc(records, func(a, b []byte) int { return int(began(a) - began(b)) })
	descriptors := descriptor.NewResolver()
	for _, data := range records {
		record, thread := follow.As[streamPendingRecord](data), s.follower.ThreadOf(data)
		c := s.decode(thread, &record.Call)
		if c == nil {
			continue
		}
		if c.Unfinished, c.Ret, c.DurationNS = true, 0, max(0, end-began(data)); !s.Request.Keeps(c) {
			continue
		}
		for i, f := range c.Fetches {
			if f.Early && record.Entry.Taken>>i&1 != 0 {
				c.Memory[i] = record.Entry.Bytes[i][:record.Entry.Sizes[i]]
			} else if c.Memory[i] == nil {
				c.Memory[i] = fetcher{c}.fetch(&f, unbounded)
			}
		}
		for _, i := range c.FDs {
			c.Descriptors[i], _ = descriptors.Lookup(c.TID, int(int32(c.Args[i])))
		}
		if s.Request.Stacks {
			c.Stack = event.StackID(thread.Space().Unwind(&stacks.Sample{
				Regs: stacks.RegsFromWords(record.Registers[:]), Compat: record.Compat != 0, InSyscall: true, Memory: tracer.Memory(c.TID), TID: c.TID,
			}).ID)
		}
		if s.keepsPaths(c) {
			s.Sink.Call(c)
		}
	}
}
