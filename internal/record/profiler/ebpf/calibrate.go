package ebpf

import (
	"errors"
	"fmt"
	"math"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/observe/loader"
)

// hookCost is what the hooks add to one call.
type hookCost struct {
	insideNS int64 // between their two readings of the clock
	// timedNS is the whole for a call that they time, and untimedNS for one that they only count.
	timedNS, untimedNS int64
}

// whole is what the hooks added to some calls, without their samples.
func (c hookCost) whole(timed, untimed int64) int64 { return timed*c.timedNS + untimed*c.untimedNS }

// corrected takes the hooks' share out of the CPU time of some timed calls.
func (c hookCost) corrected(cpuNS, calls uint64) int64 {
	return max(0, int64(cpuNS)-int64(calls)*c.insideNS)
}

const (
	calibrationBatches = 24
	callsPerBatch      = 64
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
	if _, err := loader.Iterate(objects.Calibrate); err != nil {
		return hookCost{}, err
	}
	cost := hookCost{insideNS: math.MaxInt64}
	key := profilerCallKey{Nr: unix.SYS_GETPPID, Abi: uint32(abi.Native)}
	var row profilerCallRow
	timedNS := timeEmptyCall(func() {
		before := row.CpuNs
		if objects.Calls.Lookup(key, &row) == nil {
			cost.insideNS = min(cost.insideNS, int64(row.CpuNs-before)/callsPerBatch)
		}
	})
	seen := row.Count
	err := objects.MaySkipTiming.Set(uint32(1))
	untimedNS := timeEmptyCall(nil)
	if _, stopErr := loader.Iterate(objects.Calibrate); err != nil || stopErr != nil {
		return hookCost{}, errors.Join(err, stopErr)
	}
	if seen != calibrationBatches*callsPerBatch {
		return hookCost{}, &loader.Unavailable{
			Reason: fmt.Sprintf("the eBPF hooks saw %d of %d test calls", seen, calibrationBatches*callsPerBatch),
			Remedy: "use a kernel built with CONFIG_FTRACE_SYSCALLS",
		}
	}
	cost.timedNS, cost.untimedNS = max(cost.insideNS, timedNS-unobservedNS), max(0, untimedNS-unobservedNS)
	return cost, forgetCalibration(objects)
}

func forgetCalibration(objects *profilerObjects) error {
	return errors.Join(
		scan(objects.Calls, func(profilerCallKey, *profilerCallRow) bool { return true }),
		scan(objects.Events, func(profilerEventKey, *profilerLinkedEvent) bool { return true }),
		objects.MaySkipTiming.Set(uint32(0)), setSamplers(objects, new(profilerCpuState)))
}

func setSamplers(objects *profilerObjects, state *profilerCpuState) (err error) {
	table := objects.CpuStates
	for cpu := range table.MaxEntries() {
		err = errors.Join(err, table.Put(cpu, state))
	}
	return err
}
