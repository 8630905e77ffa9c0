package ebpf

import (
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// threadRow turns the rows that sweep has given a thread into the profile's terms, and drops them.
func (s *session) threadRow(thread *follow.Thread, irqNames follow.IRQNames) profile.Thread {
	counts := countsOf(thread)
	row := profile.Thread{PID: thread.PID, TID: thread.TID, Name: thread.Name}
	row.Syscalls = s.syscallRows(counts)
	row.Interrupts, row.Signals = []profile.Interrupt{}, []profile.Signal{}
	if !s.follower.Programs.Lacks(ringTracepoint) {
		row.RingOps = []profile.RingOp{}
	}
	for _, event := range counts.events {
		kind, number := profilerEventKind(event.key.Event>>24), event.key.Event&0xffffff
		count := int64(event.row.Count)
		switch kind {
		case profilerEventKindEVENT_ERRNO:
		case profilerEventKindEVENT_SIGNAL:
			row.Signals = append(row.Signals, profile.Signal{Name: abi.SignalName(int(number)), Count: count})
		case profilerEventKindEVENT_RING_OP:
			row.RingOps = append(row.RingOps, profile.RingOp{Name: ringOpName(number), Count: count})
		default:
			// Several IRQs may share a name, so these are added and not appended.
			row.Add(&profile.Counts{Interrupts: []profile.Interrupt{
				{Name: irqNames.Name(follow.InterruptKind(kind-profilerEventKindEVENT_INTERRUPT), number), Count: count, NS: int64(event.row.Ns)},
			}})
		}
	}

	summary, accounting := &counts.summary, &counts.summary.Accounting
	row.Faults = &profile.Faults{Minor: int64(accounting.Minor), Major: int64(accounting.Major)}
	row.Switches = &profile.Switches{
		Voluntary: int64(accounting.Voluntary), Involuntary: int64(accounting.Involuntary), Migrations: int64(accounting.Migrations),
	}
	onCPU := max(0, int64(summary.LifeNs-summary.BlockedNs-summary.RunnableNs))
	observer := int64(summary.SamplingNs)
	for _, call := range row.Syscalls {
		observer += s.cost.whole(call.Count)
	}
	row.Time = &profile.Time{
		OnCPUNS: onCPU, BlockedNS: int64(summary.BlockedNs), RunnableNS: int64(summary.RunnableNs),
		ObserverNS: min(onCPU, observer),
	}
	counts.calls, counts.events = nil, nil
	return row
}

func (s *session) syscallRows(counts *threadCounts) []profile.Syscall {
	errnos := map[profilerCallKey]map[string]int64{}
	for _, event := range counts.events {
		if profilerEventKind(event.key.Event>>24) != profilerEventKindEVENT_ERRNO {
			continue
		}
		key := profilerCallKey{Serial: event.key.Serial, Nr: event.key.Nr, Abi: event.key.Event >> 12 & 0xfff}
		if errnos[key] == nil {
			errnos[key] = map[string]int64{}
		}
		errnos[key][abi.ErrnoName(int(event.key.Event&0xfff))] = int64(event.row.Count)
	}

	rows := profile.Counts{Syscalls: make([]profile.Syscall, 0, len(counts.calls))}
	for i := range counts.calls {
		call := &counts.calls[i]
		// A row exists a moment before its first call is counted.
		if call.row.Count > 0 {
			rows.Syscalls = append(rows.Syscalls, s.syscallRow(call.key, &call.row, errnos[call.key]))
		}
	}
	if live := counts.unfinished; live != nil {
		call := profilerCallRow{Count: 1, Unfinished: 1, Timed: 1, CpuNs: live.Facts.CpuNs, WaitNs: live.Facts.WaitNs, MaxNs: live.Duration}
		call.Latency[min(profile.LatencyBucket(int64(live.Duration)), len(call.Latency)-1)] = 1
		key := profilerCallKey{Nr: live.Nr, Abi: uint32(live.Abi)}
		rows.Add(&profile.Counts{Syscalls: []profile.Syscall{s.syscallRow(key, &call, nil)}})
	}
	if summary := &counts.summary; summary.OtherCalls > 0 {
		rows.Syscalls = append(rows.Syscalls, profile.Syscall{
			Name: profile.OtherSyscalls, Count: int64(summary.OtherCalls), Errors: int64(summary.OtherErrors),
		})
	}
	return rows.Syscalls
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
	for _, n := range buckets {
		row.Latency = append(row.Latency, int64(n))
	}
	return row
}
