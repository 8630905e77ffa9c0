package ebpf

import (
	"errors"
	"fmt"
	"math"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/observe/loader"
)

// hookCost is what the hooks add to one call.
type hookCost struct {
	insideNS int64 // between their two readings of the clock
	// watchedNS is the whole while the hooks still look at each call's callers, and laterNS after that.
	watchedNS, laterNS int64
}

// callsWatched is CALLS_WATCHED_FOR_CALLERS of bpf/syscalls.h.
const callsWatched = 1 << 20

// whole is what the hooks added to one thread's calls of one name, without their samples.
func (c hookCost) whole(calls int64) int64 {
	return min(calls, callsWatched)*c.watchedNS + max(0, calls-callsWatched)*c.laterNS
}

// corrected takes the hooks' share out of the CPU time of some timed calls.
func (c hookCost) corrected(cpuNS, calls uint64) int64 {
	return max(0, int64(cpuNS)-int64(calls)*c.insideNS)
}

const (
	calibrationBatches = 24
	callsPerBatch      = 64
	firstHotRow        = uint32(1)
)

// timeEmptyCall returns the time of a call in the fastest batch, as noise only ever adds.
func timeEmptyCall(afterBatch func()) int64 {
	best := int64(math.MaxInt64)
	for range calibrationBatches {
		start := follow.Now()
		for range callsPerBatch {
			unix.Getppid()
		}
		best = min(best, (follow.Now()-start)/callsPerBatch)
		if afterBatch != nil {
			afterBatch()
		}
	}
	return best
}

// calibrate has the hooks watch the calling thread make empty calls. What they measure inside such
// a call is their own cost, as the price of an empty call already covers the little that it does.
func calibrate(objects *profilerObjects, unobservedNS int64) (hookCost, error) {
	// As in a long run, the sampler skips nearly every call. What samples cost is measured apart.
	var longRun profilerCpuState
	longRun.Totals[profilerCrossingCROSSING_SYSCALL] = 1 << 40
	if err := setSamplers(objects, &longRun); err != nil {
		return hookCost{}, err
	}
	if _, err := loader.Iterate(objects.Calibrate); err != nil {
		return hookCost{}, err
	}
	cost := hookCost{insideNS: math.MaxInt64}
	timeEmptyCall(nil) // which earns the call the first hot row
	table := objects.HotRows
	var hot profilerHotRow
	err := table.Lookup(firstHotRow, &hot)
	earlier := hot.Row.Count
	observedNS := timeEmptyCall(func() {
		before := hot.Row.CpuNs
		if table.Lookup(firstHotRow, &hot) == nil {
			cost.insideNS = min(cost.insideNS, int64(hot.Row.CpuNs-before)/callsPerBatch)
		}
	})
	seen := hot.Row.Count - earlier
	hot.Row.Count = callsWatched
	err = errors.Join(err, table.Put(firstHotRow, &hot))
	laterNS := timeEmptyCall(nil)
	if _, stopErr := loader.Iterate(objects.Calibrate); err != nil || stopErr != nil {
		return hookCost{}, errors.Join(err, stopErr)
	}
	if seen != calibrationBatches*callsPerBatch {
		return hookCost{}, &loader.Unavailable{
			Reason: fmt.Sprintf("the eBPF hooks saw %d of %d test calls", seen, calibrationBatches*callsPerBatch),
			Remedy: "use a kernel built with CONFIG_FTRACE_SYSCALLS",
		}
	}
	cost.watchedNS = max(cost.insideNS, observedNS-unobservedNS)
	cost.laterNS = max(cost.insideNS, laterNS-unobservedNS)
	return cost, forgetCalibration(objects)
}

func forgetCalibration(objects *profilerObjects) error {
	return errors.Join(
		scan(objects.Calls, func(profilerCallKey, *profilerCallRow) bool { return true }),
		scan(objects.Events, func(profilerEventKey, *profilerEventRow) bool { return true }),
		setSamplers(objects, new(profilerCpuState)))
}

func setSamplers(objects *profilerObjects, state *profilerCpuState) (err error) {
	table := objects.CpuStates
	for cpu := range table.MaxEntries() {
		err = errors.Join(err, table.Put(cpu, state))
	}
	return err
}
