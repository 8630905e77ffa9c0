package why

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

const (
	maxSampled     = 4
	samplePeriod   = 5 * time.Millisecond
	sampledStack   = 8 << 10
	sampleRingSize = 128 << 10 // once it is full, the kernel drops further samples
)

// A sampler has the kernel's clock note where a running thread is.
type sampler struct {
	thread *Thread
	ring   []byte
}

// sampledRegisters returns perf's mask of four registers, and the DWARF numbers of the two that
// are not the stack pointer and the pc.
func sampledRegisters() (mask uint64, first, second int) {
	if runtime.GOARCH == "arm64" {
		return 0xf << 29, 29, 30 // x29, x30, sp, pc
	}
	return 7<<6 | 1<<22, 6, 14 // rbp, rsp, rip, r14
}

func (q *investigation) startSampling(p *process) {
	for _, t := range p.threads {
		if t.State != Running || len(q.samplers) == maxSampled || p.image.memory == nil {
			continue
		}
		ring, err := openClock(t.TID)
		if err != nil {
			if !errors.Is(err, unix.ESRCH) {
				q.note("Running threads cannot be sampled (%v); that takes CAP_PERFMON.", err)
			}
			return
		}
		q.samplers = append(q.samplers, sampler{t, ring})
	}
}

// openClock returns the mapping of an event, which lasts as long as that does.
func openClock(tid int) ([]byte, error) {
	mask, _, _ := sampledRegisters()
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Sample: uint64(samplePeriod), Sample_type: unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
		Sample_regs_user: mask, Sample_stack_user: sampledStack,
	}
	fd, err := unix.PerfEventOpen(&attr, tid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if errors.Is(err, unix.EACCES) { // its owner may still sample user code
		attr.Bits = unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv
		fd, err = unix.PerfEventOpen(&attr, tid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	}
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return unix.Mmap(fd, 0, unix.Getpagesize()+sampleRingSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

// samples copies the ring's records. Nothing is consumed, so it never wraps.
func (s sampler) samples() (samples []stacks.Sample) {
	const header, registers, stackSize, stack = 8, 16, 48, 56
	native, m := binary.NativeEndian, &s.thread.process.image
	head := atomic.LoadUint64(&(*unix.PerfEventMmapPage)(unsafe.Pointer(&s.ring[0])).Data_head)
	data := s.ring[unix.Getpagesize():][:min(head, sampleRingSize)]
	for len(data) >= header {
		size := int(native.Uint16(data[6:]))
		if size < header || size > len(data) {
			break
		}
		record := data[:size]
		if data = data[size:]; native.Uint32(record) != unix.PERF_RECORD_SAMPLE || size < stack+sampledStack+8 {
			continue
		}
		_, first, second := sampledRegisters()
		values := decodeIntegers(record[registers:stackSize], 8)
		if runtime.GOARCH != "arm64" {
			values = []uint64{values[0], values[3], values[1], values[2]}
		}
		sample := stacks.Sample{Regs: stacks.Regs{SP: values[2], PC: values[3]}, Compat: m.narrow, Memory: m.memory, TID: s.thread.TID}
		sample.Regs.Set(first, values[0])
		sample.Regs.Set(second, values[1])
		sample.Stack = slices.Clone(record[stack:][:min(native.Uint64(record[stack+sampledStack:]), sampledStack)])
		samples = append(samples, sample)
	}
	return samples
}

// placeRunningThreads gives each sampled thread a stack from the function that it was in most often.
func (q *investigation) placeRunningThreads() {
	for _, s := range q.samplers {
		t := s.thread
		if t.Wait.Kind != kindCPU {
			continue
		}
		found := q.unwind(t.process, s.samples(), false).stacks
		functions, places := map[string]int{}, map[string]int{}
		for _, stack := range found {
			place := profile.PlaceOf(stack.frames)
			functions[place.Function]++
			places[fmt.Sprint(place.Function, place.Line)]++
		}
		best := 0
		for _, stack := range found {
			place := profile.PlaceOf(stack.frames)
			if score := functions[place.Function]*len(found) + places[fmt.Sprint(place.Function, place.Line)]; score > best && len(stack.frames) > 0 {
				best, t.Stack, t.stackID = score, stack.frames, stack.id
			}
		}
		if best > 0 {
			function := profile.PlaceOf(t.Stack).Function
			t.Wait.Text += fmt.Sprintf(", and %d of %d samples found it in %s%s", functions[function], len(found), function, t.line())
		}
	}
}

func (q *investigation) stopSampling() {
	for _, s := range q.samplers {
		_ = unix.Munmap(s.ring) // it is mapped
	}
	q.samplers = nil
}
