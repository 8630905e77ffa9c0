package ebpf

import (
	"math/bits"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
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
	}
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
	}
	if record.HasDescriptor != 0 {
		call.Object = thread.Descriptor(int(call.Args[abi.OperandsOf(abi.Name(call.ABI, call.Nr)).FD]))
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
		call.InterruptedBy = bits.TrailingZeros64(record.Signals) + 1
	}
	s.sites.AddCall(&call)
}

// noteLive takes what the iterator says of the live threads. At the end of the recording, the
// calls that they are in count as unfinished.
func (s *session) noteLive(listing []byte, atEnd bool) {
	descriptors := descriptor.NewResolver()
	const size = int(unsafe.Sizeof(profilerLiveSummary{}))
	for ; len(listing) >= size; listing = listing[size:] {
		live := follow.As[profilerLiveSummary](listing)
		// An unknown thread has just ended, or has records that are still to be read.
		if s.follower.Threads()[live.Summary.Head.Serial] == nil {
			continue
		}
		thread := s.follower.ThreadOf(listing)
		counts := s.noteSummary(thread, (*profilerSummaryRecord)(&live.Summary))
		if atEnd && live.InCall != 0 {
			counts.unfinished = live
			s.addUnfinished(thread, live, descriptors)
		}
	}
}

func (s *session) addUnfinished(thread *follow.Thread, live *profilerLiveSummary, descriptors *descriptor.Resolver) {
	call := tally.Call{
		Event: s.event(thread, uint64(follow.Now())-live.Duration, 1, false),
		ABI:   abi.ABI(live.Abi), Nr: int(live.Nr), Args: live.Args, Unfinished: true,
		Timed: true, CPUNS: int64(live.Facts.CpuNs), WaitNS: int64(live.Facts.WaitNs), Blocks: int64(live.Facts.Blocks),
	}
	if fd := abi.OperandsOf(abi.Name(call.ABI, call.Nr)).FD; fd >= 0 {
		call.Object, _ = descriptors.Lookup(thread.TID, int(int32(call.Args[fd])))
	}
	// Only the stack of a thread that sleeps holds still, and eBPF cannot read another task's memory.
	if live.Blocked != 0 {
		sample := stacks.Sample{Regs: stacks.RegsFromWords(live.Registers[:]), Compat: live.Compat != 0, InSyscall: true}
		if memory, err := os.Open("/proc/" + strconv.Itoa(thread.TID) + "/mem"); err == nil {
			defer memory.Close()
			sample.Memory = memory
		}
		call.Trace = thread.Space().Unwind(&sample)
	}
	s.sites.AddCall(&call)
}
