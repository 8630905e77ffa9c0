package ebpf

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"

	"github.com/ringtoll/ringtoll/internal/observe/follow"
)

// threadCounts is what is known of one thread, in the kernel's terms.
type threadCounts struct {
	summary profilerSummaryRecord
	// unfinished is the call that the thread was in when the recording ended.
	unfinished *profilerLiveSummary

	calls  []entry[profilerCallKey, profilerCallRow]
	events []entry[profilerEventKey, profilerEventRow]
}

type entry[K, V any] struct {
	key K
	row V
}

func countsOf(thread *follow.Thread) *threadCounts {
	if thread.Data == nil {
		thread.Data = &threadCounts{}
	}
	return thread.Data.(*threadCounts)
}

func (s *session) noteSummary(thread *follow.Thread, summary *profilerSummaryRecord) *threadCounts {
	counts := countsOf(thread)
	before := counts.summary
	counts.summary = *summary
	// The iterator reads a running thread without a lock, and may have been a little ahead.
	counts.summary.BlockedNs = max(summary.BlockedNs, before.BlockedNs)
	counts.summary.RunnableNs = max(summary.RunnableNs, before.RunnableNs)
	s.seccompFilters = max(s.seccompFilters, int(summary.SeccompFilters))
	return counts
}

func (s *session) threadEnded(thread *follow.Thread) { s.ended = append(s.ended, thread) }

// sweep moves the rows of the ended threads from the kernel's tables into the tally. It also
// copies those of the given live ones.
func (s *session) sweep(live map[uint32]*follow.Thread) error {
	ended := make(map[uint32]*follow.Thread, len(s.ended))
	for _, thread := range s.ended {
		ended[thread.Serial] = thread
	}
	owner := func(serial uint32) (counts *threadCounts, hasEnded bool) {
		if thread := ended[serial]; thread != nil {
			return countsOf(thread), true
		} else if thread := live[serial]; thread != nil {
			return countsOf(thread), false
		}
		return nil, false
	}
	err := errors.Join(
		scan(s.objects.Calls, func(key profilerCallKey, row *profilerCallRow) bool {
			counts, hasEnded := owner(key.Serial)
			if counts != nil {
				counts.calls = append(counts.calls, entry[profilerCallKey, profilerCallRow]{key, *row})
			}
			return hasEnded
		}),
		scan(s.objects.Events, func(key profilerEventKey, row *profilerEventRow) bool {
			counts, hasEnded := owner(key.Serial)
			if counts != nil {
				counts.events = append(counts.events, entry[profilerEventKey, profilerEventRow]{key, *row})
			}
			return hasEnded
		}),
		scanHot(&s.objects, func(hot *profilerHotRow) {
			if counts, _ := owner(hot.Key.Serial); counts != nil {
				counts.addHot(hot)
			}
		}))
	if err != nil {
		return fmt.Errorf("reading the kernel's tables: %w", err)
	}
	names := follow.ReadIRQNames(s.objects.IrqNames)
	for _, thread := range s.ended {
		row := s.threadRow(thread, names)
		row.Exited = true
		s.threads.Ended(row)
	}
	s.ended = nil
	return nil
}

const rowsPerBatch = 512

// scan shows visit every row of a table, and deletes those for which it returns true.
func scan[K, V any](table *ebpf.Map, visit func(K, *V) bool) error {
	keys, rows := make([]K, rowsPerBatch), make([]V, rowsPerBatch)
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
	_, err := table.BatchDelete(doomed, nil)
	return err
}
