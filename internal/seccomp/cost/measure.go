package cost

import (
	"errors"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/sandbox"
)

// Batches are short so that most escape interruption, and many so that their median is steady.
const (
	batchCalls = 250
	batches    = 151
)

// allowAll is cached for every call, and so costs what any cached call does.
var allowAll = filter.Program{{Op: filter.Return, K: uint32(filter.Allow)}}

// Rehearsal returns a filter that allows everything, after taking the path that p takes for one
// call. Any harmless call then pays what that one would, which could not itself be made safely.
func Rehearsal(p filter.Program, call filter.Call) filter.Program {
	p = slices.Clone(p)
	for i, in := range p {
		switch in.Op {
		case filter.LoadWord: // the kernel caches no path with a constant load
			p[i] = bpf.RawInstruction{Op: filter.LoadConstant, K: call.Word(filter.Word(in.K / 4))}
		case filter.Return, filter.ReturnA:
			p[i] = allowAll[0]
		case unix.BPF_ALU | unix.BPF_DIV | unix.BPF_X: // a zero would kill the thread
			p[i] = bpf.RawInstruction{Op: unix.BPF_ALU | unix.BPF_DIV, K: 1}
		}
	}
	return p
}

// chain returns a filter that allows everything after about n comparisons in a row.
func chain(n int) filter.Program {
	p := filter.Program{{Op: filter.LoadConstant}}
	n = min(n, filter.MaxInstructions-3)
	for i := range n {
		p = append(p, bpf.RawInstruction{Op: filter.JumpEqual, K: uint32(i + 1), Jt: uint8(min(n-i, 255))})
	}
	return append(p, allowAll[0], allowAll[0])
}

// Measure returns the nanoseconds that an empty call takes with no filter, and those that each of
// some filters adds. The filters must allow everything. Each gets a thread, and the threads take
// turns on one CPU, so that drift in the machine's speed cancels.
func Measure(filters []filter.Program) (bare float64, added []float64, err error) {
	var allowed, one unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) == nil {
		for cpu := 0; one.Count() == 0; cpu++ {
			if allowed.IsSet(cpu) {
				one.Set(cpu)
			}
		}
	}
	var timers []chan float64
	for _, program := range append([]filter.Program{nil}, filters...) {
		timer, failed := make(chan float64), make(chan error)
		defer close(timer)
		go timeBatches(program, &one, timer, failed)
		err = errors.Join(err, <-failed)
		timers = append(timers, timer)
	}
	if err != nil {
		return 0, nil, err
	}
	samples := make([][]float64, len(timers))
	for round := range batches {
		for i, timer := range timers {
			timer <- 0
			ns := <-timer
			if i > 0 {
				ns -= samples[0][round]
			}
			samples[i] = append(samples[i], ns)
		}
	}
	medians := make([]float64, len(samples))
	for i, s := range samples {
		slices.Sort(s)
		medians[i] = max(s[len(s)/2], 0)
	}
	return medians[0], medians[1:], nil
}

// timeBatches answers each request on timer with the time of one call.
func timeBatches(program filter.Program, cpu *unix.CPUSet, timer chan float64, failed chan<- error) {
	runtime.LockOSThread()            // for good, so that the filter ends with the thread
	_ = unix.SchedSetaffinity(0, cpu) // unpinned is only noisier
	var err error
	if program != nil {
		err = sandbox.FilterThread(program)
	}
	failed <- err
	for range timer {
		start := time.Now()
		for range batchCalls {
			_, _, _ = syscall.RawSyscall(unix.SYS_GETPPID, 0, 0, 0)
		}
		timer <- float64(time.Since(start)) / batchCalls
	}
}
