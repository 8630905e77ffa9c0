package ebpf

import (
	"unsafe"

	"github.com/ringtoll/ringtoll/internal/observe/loader"
)

// scanHot shows visit every hot row that has been given out: see bpf/state.h.
func scanHot(objects *profilerObjects, visit func(*profilerHotRow)) error {
	table := objects.HotRows
	memory, err := table.Memory()
	if err != nil {
		return err
	}
	var hot profilerHotRow
	raw := unsafe.Slice((*byte)(unsafe.Pointer(&hot)), unsafe.Sizeof(hot))
	for i := range min(loader.Value[uint32](objects.LastHotRow), table.MaxEntries()-1) {
		if _, err := memory.ReadAt(raw, int64(i+1)*int64(len(raw))); err != nil {
			return err
		}
		visit(&hot)
	}
	return nil
}

// addHot adds a hot row to the ordinary row that it continues.
func (c *threadCounts) addHot(hot *profilerHotRow) {
	for i := range c.calls {
		if c.calls[i].key != hot.Key {
			continue
		}
		row, more := &c.calls[i].row, &hot.Row
		row.Count += more.Count
		row.Timed += more.Timed
		row.CpuNs += more.CpuNs
		row.WaitNs += more.WaitNs
		row.MaxNs = max(row.MaxNs, more.MaxNs)
		row.Bytes += more.Bytes
		row.Errors += more.Errors
		row.Restarts += more.Restarts
		row.Unfinished += more.Unfinished
		for bucket, calls := range more.Latency {
			row.Latency[bucket] += calls
		}
	}
}
