package ebpf

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// threadCounts is what is known of one thread, in the kernel's terms.
type threadCounts struct {
	summary *profilerSummaryRecord
	// unfinished is the call that the thread was in when the recording ended.
	unfinished *profilerLiveSummary
	// calls and events hold the rows that it has sent as it ends, or for a moment those of a scan.
	calls  map[profilerCallKey]*profilerCallRow
	events map[profilerEventKey]eventRow
	// waker is the stack of the thread that woke it last.
	waker stacks.Trace
	// sleepsAt is the stack of its unfinished call.
	sleepsAt stacks.Trace
}

type eventRow struct{ count, ns uint64 }

func countsOf(thread *follow.Thread) *threadCounts {
	if thread.Data == nil {
		thread.Data = &threadCounts{}
	}
	return thread.Data.(*threadCounts)
}

func (c *threadCounts) setCall(key profilerCallKey, row profilerCallRow) {
	if c.calls == nil {
		c.calls = map[profilerCallKey]*profilerCallRow{}
	}
	c.calls[key] = &row
}

func (c *threadCounts) setEvent(key profilerEventKey, row eventRow) {
	if c.events == nil {
		c.events = map[profilerEventKey]eventRow{}
	}
	c.events[key] = row
}

func (s *session) noteSummary(thread *follow.Thread, summary *profilerSummaryRecord) *threadCounts {
	counts := countsOf(thread)
	if counts.summary == nil {
		counts.summary = &profilerSummaryRecord{}
	}
	blocked, runnable := counts.summary.BlockedNs, counts.summary.RunnableNs
	*counts.summary = *summary
	// The iterator reads a running thread without a lock, and may have been a little ahead.
	counts.summary.BlockedNs, counts.summary.RunnableNs = max(summary.BlockedNs, blocked), max(summary.RunnableNs, runnable)
	s.seccompFilters = max(s.seccompFilters, int(summary.SeccompFilters))
	return counts
}

func (s *session) threadEnded(thread *follow.Thread) {
	if summary := countsOf(thread).summary; summary == nil || summary.Head.Detail == 0 {
		s.stranded = append(s.stranded, thread)
		return
	}
	s.retire(thread)
}

func (s *session) retire(thread *follow.Thread) {
	row := s.threadRow(thread)
	row.Exited = true
	s.threads.Ended(row)
}

// sweep takes the rows that ended threads had no room to send out of the kernel's tables. It also
// copies those of the given live ones.
func (s *session) sweep(live map[uint32]*follow.Thread) error {
	stranded := make(map[uint32]*follow.Thread, len(s.stranded))
	for _, thread := range s.stranded {
		stranded[thread.Serial] = thread
	}
	owner := func(serial uint32) *threadCounts {
		if thread := cmp.Or(stranded[serial], live[serial]); thread != nil {
			return countsOf(thread)
		}
		return &threadCounts{}
	}
	err := errors.Join(
		scan(s.objects.Summaries, func(serial uint32, summary *profilerSummaryRecord) bool {
			if stranded[serial] != nil {
				s.noteSummary(stranded[serial], summary)
			}
			return stranded[serial] != nil
		}),
		scan(s.objects.Calls, func(key profilerCallKey, row *profilerCallRow) bool {
			owner(key.Serial).setCall(key, *row)
			return stranded[key.Serial] != nil
		}),
		scan(s.objects.Events, func(key profilerEventKey, event *profilerLinkedEvent) bool {
			owner(key.Serial).setEvent(key, eventRow{event.Row.Count, event.Row.Ns})
			return stranded[key.Serial] != nil
		}))
	if err != nil {
		return fmt.Errorf("reading the kernel's tables: %w", err)
	}
	for _, thread := range s.stranded {
		s.retire(thread)
	}
	s.stranded = nil
	return nil
}

// A batch must have room for the fullest bucket of a table.
const batchBytes, fewestRows = 128 << 10, 32

// scan shows visit every row of a table, and deletes those for which it returns true.
func scan[K, V any](table *ebpf.Map, visit func(K, *V) bool) error {
	batch := min(max(batchBytes/table.ValueSize(), fewestRows), table.MaxEntries())
	keys, rows := make([]K, batch), make([]V, batch)
	var cursor ebpf.MapBatchCursor
	var doomed []K
	for last := false; !last; {
		n, err := table.BatchLookup(&cursor, keys, rows, nil)
		if last = errors.Is(err, ebpf.ErrKeyNotExist); err != nil && !last {
			return err
		}
		for i := range n {
			if visit(keys[i], &rows[i]) {
				doomed = append(doomed, keys[i])
			}
		}
	}
	if len(doomed) == 0 {
		return nil
	}
	// The kernel may have dropped a row of an LRU table meanwhile.
	if _, err := table.BatchDelete(doomed, nil); !errors.Is(err, ebpf.ErrKeyNotExist) {
		return err
	}
	return nil
}
