package ebpf

import (
	"cmp"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// threadRow turns a thread's rows into the profile's terms.
func (s *session) threadRow(thread *follow.Thread) profile.Thread {
	counts := countsOf(thread)
	summary := cmp.Or(counts.summary, &profilerSummaryRecord{})
	row := profile.Thread{PID: thread.PID, TID: thread.TID, Name: thread.Name, Process: thread.ProcessName(), Cgroup: s.cgroups.path(summary.Cgroup)}
	var untimed int64
	row.Syscalls, untimed = s.syscallRows(counts, summary)
	s.addEvents(&row.Counts, counts, summary)

	accounting := &summary.Accounting
	row.Faults = &profile.Faults{Minor: int64(accounting.Minor), Major: int64(accounting.Major)}
	row.Switches = &profile.Switches{
		Voluntary: int64(accounting.Voluntary), Involuntary: int64(accounting.Involuntary), Migrations: int64(accounting.Migrations),
	}
	row.Replies = new(int64(summary.Replies))
	onCPU := max(0, int64(summary.LifeNs-summary.BlockedNs-summary.RunnableNs))
	calls, _ := row.Total(profile.KindSyscall)
	row.Time = &profile.Time{
		OnCPUNS: onCPU, BlockedNS: int64(summary.BlockedNs), RunnableNS: int64(summary.RunnableNs), HeldNS: int64(min(summary.HeldNs, summary.BlockedNs)),
		ObserverNS: min(onCPU, int64(summary.SamplingNs)+s.cost.whole(calls-untimed, untimed)),
	}
	limitCPU(row.Syscalls, onCPU)
	return row
}

// limitCPU keeps the estimates for a thread's calls within the time that it ran for.
func limitCPU(calls []profile.Syscall, onCPUNS int64) {
	var sum int64
	for i := range calls {
		sum += profile.Value(calls[i].CPUNS)
	}
	for i := 0; sum > onCPUNS && i < len(calls); i++ {
		if ns := calls[i].CPUNS; ns != nil {
			*ns = int64(float64(*ns) * float64(onCPUNS) / float64(sum))
		}
	}
}

// The fields of an event, as EVENT in bpf/state.h packs them.
const (
	eventKindShift, eventNumberMask = 24, 1<<24 - 1
	errnoABIShift, errnoMask        = 12, 1<<12 - 1
)

func (s *session) addEvents(row *profile.Counts, counts *threadCounts, summary *profilerSummaryRecord) {
	row.Signals = []profile.Signal{}
	if s.countsRingOperations() {
		row.RingOps = []profile.RingOp{}
	}
	interrupts := []profile.Interrupt{}
	interrupt := func(kind follow.InterruptKind, number uint32, count, ns uint64) {
		if _, named := s.irqNames[number]; count > 0 && kind == follow.InterruptIRQ && !named {
			s.irqNames = follow.ReadIRQNames(s.objects.IrqNames)
		}
		if count > 0 {
			interrupts = append(interrupts, profile.Interrupt{Name: s.irqNames.Name(kind, number), Count: int64(count), NS: int64(ns)})
		}
	}
	for key, event := range counts.events {
		switch number := key.Event & eventNumberMask; profilerEventKind(key.Event >> eventKindShift) {
		case profilerEventKindEVENT_ERRNO:
		case profilerEventKindEVENT_SIGNAL:
			row.Signals = append(row.Signals, profile.Signal{Name: abi.SignalName(int(number)), Count: int64(event.count)})
		case profilerEventKindEVENT_RING_OP:
			row.RingOps = append(row.RingOps, profile.RingOp{Name: ringOpName(number), Count: int64(event.count)})
		case profilerEventKindEVENT_IRQ:
			interrupt(follow.InterruptIRQ, number, event.count, event.ns)
		}
	}
	for kind, sum := range summary.Interrupts.Hard {
		interrupt(follow.InterruptKind(kind), 0, sum.Count, sum.Ns)
	}
	for vector, sum := range summary.Interrupts.Soft {
		interrupt(follow.InterruptSoftIRQ, uint32(vector), sum.Count, sum.Ns)
	}
	// Several IRQs may share a name, so these are added and not appended.
	row.Add(&profile.Counts{Interrupts: interrupts})
}

// syscallRows also returns how many of the calls went untimed.
func (s *session) syscallRows(counts *threadCounts, summary *profilerSummaryRecord) (_ []profile.Syscall, untimed int64) {
	errnos := map[profilerCallKey]map[string]int64{}
	fail := func(key profilerCallKey, errno uint32, count uint64) {
		if errnos[key] == nil {
			errnos[key] = map[string]int64{}
		}
		errnos[key][abi.ErrnoName(int(errno))] += int64(count)
	}
	for key, event := range counts.events {
		if profilerEventKind(key.Event>>eventKindShift) == profilerEventKindEVENT_ERRNO {
			fail(profilerCallKey{Serial: key.Serial, Nr: key.Nr, Abi: key.Event >> errnoABIShift & errnoMask}, key.Event&errnoMask, event.count)
		}
	}
	rows := profile.Counts{Syscalls: make([]profile.Syscall, 0, len(counts.calls))}
	for key, stored := range counts.calls {
		call := *stored
		for _, quick := range summary.Quick {
			if quick.Slot != 0 && quick.Nr == key.Nr && abi.ABI(key.Abi) == abi.Native {
				call.Count, call.Bytes, call.Errors = call.Count+quick.Count, call.Bytes+quick.Bytes, call.Errors+quick.Errors
				untimed += int64(quick.Count)
				takeBack(&call, call.StoodFor-min(quick.Count, call.StoodFor), uint64(quick.CpuNs))
				if quick.Errors > 0 {
					fail(key, uint32(quick.Errno), quick.Errors)
				}
			}
		}
		// A row exists a moment before its first call is counted.
		if call.Count > 0 {
			rows.Syscalls = append(rows.Syscalls, s.syscallRow(key, &call, errnos[key]))
		}
	}
	if live := counts.unfinished; live != nil {
		call := profilerCallRow{Count: 1, Unfinished: 1, Timed: 1, CpuNs: live.Facts.CpuNs, WaitNs: live.Facts.WaitNs, MaxNs: live.Duration}
		call.Latency[min(profile.LatencyBucket(int64(live.Duration)), len(call.Latency)-1)] = 1
		key := profilerCallKey{Nr: live.Nr, Abi: uint32(live.Abi)}
		rows.Add(&profile.Counts{Syscalls: []profile.Syscall{s.syscallRow(key, &call, nil)}})
	}
	if summary.OtherCalls > 0 {
		rows.Syscalls = append(rows.Syscalls, profile.Syscall{Name: profile.OtherSyscalls, Count: int64(summary.OtherCalls), Errors: int64(summary.OtherErrors)})
	}
	return rows.Syscalls, untimed
}

// takeBack removes the times that were booked for calls which have not been made.
func takeBack(call *profilerCallRow, unmade, eachNS uint64) {
	call.Timed, call.CpuNs = call.Timed-unmade, call.CpuNs-min(unmade*eachNS, call.CpuNs)
	first := profile.LatencyBucket(int64(eachNS))
	for i := range call.Latency {
		bucket := &call.Latency[(first+i)%len(call.Latency)]
		taken := min(unmade, *bucket)
		*bucket, unmade = *bucket-taken, unmade-taken
	}
}

func (s *session) syscallRow(key profilerCallKey, call *profilerCallRow, errnos map[string]int64) profile.Syscall {
	convention := abi.ABI(key.Abi)
	row := profile.Syscall{
		Name:  abi.Name(convention, int(key.Nr)),
		Count: int64(call.Count), Errors: int64(call.Errors), Restarts: int64(call.Restarts), Errnos: errnos,
		Unfinished: int64(call.Unfinished), Bytes: int64(call.Bytes),
		CPUNS: new(s.cost.corrected(call.CpuNs, call.Timed)), WaitNS: new(int64(call.WaitNs)), MaxNS: new(int64(call.MaxNs)),
	}
	if convention != abi.Native {
		row.ABI = convention.String()
	}
	buckets := call.Latency[:]
	for len(buckets) > 0 && buckets[len(buckets)-1] == 0 {
		buckets = buckets[:len(buckets)-1]
	}
	row.Latency = make([]int64, len(buckets))
	for i, n := range buckets {
		row.Latency[i] = int64(n)
	}
	return row
}
