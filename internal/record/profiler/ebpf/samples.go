package ebpf

import (
	"iter"
	"math/bits"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/record/tally"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

func (s *session) record(kind uint32, thread *follow.Thread, data []byte) {
	switch profilerOwnRecord(kind) {
	case profilerOwnRecordRECORD_CALL:
		s.addCall(thread, follow.As[profilerCallRecord](data))
	case profilerOwnRecordRECORD_FAULT:
		trap := follow.As[profilerTrapRecord](data)
		s.sites.AddFault(&tally.Fault{
			Event:   s.event(thread, trap.Time, trap.Weight, trap.HasStack != 0),
			Address: trap.Address, Major: trap.Major != 0, WaitNS: int64(trap.WaitNs), FileBacked: trap.FileBacked != 0,
		})
	case profilerOwnRecordRECORD_SIGNAL:
		trap := follow.As[profilerTrapRecord](data)
		s.sites.AddSignal(&tally.Signal{
			Event:  s.event(thread, trap.Time, trap.Weight, trap.HasStack != 0),
			Number: int(trap.Signal), Code: int(trap.Code),
		})
	case profilerOwnRecordRECORD_SUMMARY:
		s.noteSummary(thread, follow.As[profilerSummaryRecord](data))
	case profilerOwnRecordRECORD_CALL_ROW:
		sent := follow.As[profilerCallRowRecord](data)
		countsOf(thread).setCall(sent.Key, sent.Row)
	case profilerOwnRecordRECORD_EVENT_ROW:
		sent := follow.As[profilerEventRowRecord](data)
		countsOf(thread).setEvent(sent.Key, eventRow{sent.Row.Count, sent.Row.Ns})
	case profilerOwnRecordRECORD_CPU:
		s.addSample(thread, follow.As[profilerCpuRecord](data))
	case profilerOwnRecordRECORD_WAKE:
		if woken := s.follower.Threads()[follow.Detail(data)]; woken != nil {
			countsOf(woken).waker = thread.Trace
		}
	case profilerOwnRecordRECORD_TURN:
		s.addTurn(thread, follow.As[profilerTurnRecord](data))
	}
}

func (s *session) addSample(thread *follow.Thread, record *profilerCpuRecord) {
	const addressBytes = 8
	s.sites.AddSample(&tally.Sample{
		Event: s.event(thread, record.Time, record.Weight, record.HasStack != 0), NS: int64(record.Weight) * int64(samplePeriod),
		Kernel: record.KernelFrames[:min(int(record.Head.Detail)/addressBytes, len(record.KernelFrames))],
		InCall: record.Nr >= 0, ABI: abi.ABI(record.Abi), Nr: int(record.Nr),
	})
}

func (s *session) addTurn(thread *follow.Thread, record *profilerTurnRecord) {
	turn := tally.Turn{
		Event: s.event(thread, record.Began, 1, false), Loop: record.Head.Detail != 0,
		NS: int64(record.Ended - record.Began), BlockedNS: int64(record.BlockedNs), RunnableNS: int64(record.RunnableNs),
	}
	if 4*turn.RunnableNS > turn.NS { // or else that cannot be its largest part
		turn.ThrottledNS = s.throttledSince(turn.TimeNS)
	}
	s.sites.AddTurn(&turn)
}

var wakers = map[profilerWaker]string{
	profilerWakerWAKER_THREAD: profile.ByThread, profilerWakerWAKER_TIMER: profile.ByTimer, profilerWakerWAKER_INTERRUPT: profile.ByInterrupt,
}

func (s *session) event(thread *follow.Thread, time uint64, weight uint32, hasStack bool) tally.Event {
	event := tally.Event{
		PID: thread.PID, TID: thread.TID, Thread: thread.Name,
		TimeNS: int64(time) - s.follower.StartedNS, Weight: int64(weight),
	}
	if hasStack {
		event.Trace = thread.Trace
	}
	return event
}

func (s *session) addCall(thread *follow.Thread, record *profilerCallRecord) {
	facts := &record.Facts
	call := tally.Call{
		Event: s.event(thread, record.Time, facts.Weight, record.HasStack != 0),
		ABI:   abi.ABI(record.Abi), Nr: int(record.Nr), Args: record.Args,
		Ret: facts.Result, Unfinished: facts.Unfinished != 0,
		Timed: true, CPUNS: s.cost.corrected(facts.CpuNs, 1), WaitNS: int64(facts.WaitNs), Blocks: int64(facts.Blocks),
		Pointed: record.Pointed, Forwarded: facts.Forwarded != 0, Repeated: facts.Repeated != 0, Filtered: record.Filtered != 0,
		RunnableNS: int64(facts.RunnableNs), Held: facts.Held != 0, Owed: facts.Owed != 0, SleptDeeply: facts.SleptDeeply != 0,
		Outbound: facts.Outbound != 0, Wake: tally.Wake{By: wakers[profilerWaker(record.Wake.By)]},
	}
	if call.Wake.By == profile.ByThread {
		if call.Wake.Thread = string(follow.CString(record.Wake.Name[:])); record.Wake.HasStack != 0 {
			call.Wake.Trace = countsOf(thread).waker
		}
	}
	if record.HasDescriptor != 0 {
		call.Object = thread.Descriptor(int(call.Args[abi.OperandsOf(abi.Name(call.ABI, call.Nr)).FD]))
	}
	if call.Outbound {
		s.listeners.ask(call.Object, thread.PID)
	}
	switch size := record.PathSize; {
	case size < 0:
		call.Path = profile.UnreadablePath
	case size == int64(len(record.Path)):
		call.Path = string(record.Path[:size-1]) + "..."
	case size > 0:
		call.Path = string(record.Path[:size-1])
	}
	if record.Signals != 0 && (abi.IsRestart(call.Ret) || call.Ret == -int64(unix.EINTR)) {
		call.InterruptedBy, call.ForbidsRestart = bits.TrailingZeros64(record.Signals)+1, record.ForbidsRestart != 0
	}
	s.sites.AddCall(&call)
}

// liveSummaries yields the records of the iterator list_threads, each with its bytes.
func liveSummaries(listing []byte) iter.Seq2[*profilerLiveSummary, []byte] {
	const size = int(unsafe.Sizeof(profilerLiveSummary{}))
	return func(yield func(*profilerLiveSummary, []byte) bool) {
		for len(listing) >= size && yield(follow.As[profilerLiveSummary](listing), listing) {
			listing = listing[size:]
		}
	}
}

// noteLive takes what the iterator says of the live threads. At the end of the recording, the
// calls that they are in count as unfinished.
func (s *session) noteLive(listing []byte, atEnd bool) {
	descriptors := descriptor.NewResolver()
	for live, raw := range liveSummaries(listing) {
		// An unknown thread has just ended, or has records that are still to be read.
		if s.follower.Threads()[live.Summary.Head.Serial] == nil {
			continue
		}
		thread := s.follower.ThreadOf(raw)
		counts := s.noteSummary(thread, (*profilerSummaryRecord)(&live.Summary))
		if atEnd && live.InCall != 0 {
			counts.unfinished = live
			if s.isWatched(thread.PID) {
				s.addUnfinished(thread, live, descriptors)
			}
		}
	}
}

func (s *session) addUnfinished(thread *follow.Thread, live *profilerLiveSummary, descriptors *descriptor.Resolver) {
	call := tally.Call{
		Event: s.event(thread, uint64(follow.Now())-live.Duration, 1, false),
		ABI:   abi.ABI(live.Abi), Nr: int(live.Nr), Args: live.Args, Unfinished: true,
		Timed: true, CPUNS: int64(live.Facts.CpuNs), WaitNS: int64(live.Facts.WaitNs), Blocks: int64(live.Facts.Blocks),
		Held: live.Facts.Held != 0, Owed: live.Facts.Owed != 0, SleptDeeply: live.Facts.SleptDeeply != 0,
	}
	if fd := abi.OperandsOf(abi.Name(call.ABI, call.Nr)).FD; fd >= 0 {
		call.Object, _ = descriptors.Lookup(thread.TID, int(int32(call.Args[fd])))
	}
	call.Trace = countsOf(thread).sleepsAt
	s.sites.AddCall(&call)
}

// unwindSleepers takes the stacks of the threads that are blocked in a call, before they move on.
// Only those hold still, and eBPF cannot read another task's memory.
func (s *session) unwindSleepers(listing []byte) {
	for live := range liveSummaries(listing) {
		thread := s.follower.Threads()[live.Summary.Head.Serial]
		if thread == nil || live.InCall == 0 || live.Blocked == 0 || !s.isWatched(thread.PID) {
			continue
		}
		sample := stacks.Sample{Regs: stacks.RegsFromWords(live.Registers[:]), Compat: live.Compat != 0, InSyscall: true, TID: thread.TID}
		memory, err := os.Open(proc.Live.Task(thread.TID).Path("mem"))
		if err == nil {
			sample.Memory = memory
		}
		countsOf(thread).sleepsAt = thread.Space().Unwind(&sample)
		memory.Close()
	}
}
