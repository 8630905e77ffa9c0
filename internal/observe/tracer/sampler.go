package tracer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/stacks"
)

// A Fault is one page fault in user code.
type Fault struct {
	Address uint64
	Major   bool
	// TimeNS is when the tracer learned of it.
	TimeNS int64
	Trace  stacks.Trace
	// Lost, if not 0, makes this stand for so many faults that came too fast to be sampled.
	// The other fields are then a guess: those of the fault before them.
	Lost int64
}

const (
	sampledStackBytes = 8 << 10
	// The rings count against the user's locked memory, which the target's io_uring needs too.
	allRingsBytes = 2 << 20
	leastRingSize = 32 << 10
	// There are two events for each CPU and each thread that was there before the attach.
	mostEvents = 4096
)

// glimpsePeriod is the CPU time between two looks at a task that is running its own code.
const glimpsePeriod = 5 * time.Millisecond

// A sampler reads from perf events what ptrace itself does not see: page faults, or glimpses.
type sampler struct {
	kinds  []uint64
	period uint64
	hook   func(*Task, *Fault)
	tracer *Tracer
	rings  []*sampleRing
	major  map[uint64]bool // by event id
	// closing is an eventfd that ends the goroutine which waits for the rings to fill.
	closing int
	record  []byte
}

// A sampleRing takes the samples of one CPU.
type sampleRing struct {
	events   []int
	mapping  []byte
	control  *unix.PerfEventMmapPage
	reported int64
	last     Fault
	lastTask *Task
}

func (t *Tracer) startSamplers(tids []int) {
	if len(tids) == 0 {
		return
	}
	if t.hooks.Fault != nil {
		faults := &sampler{kinds: []uint64{unix.PERF_COUNT_SW_PAGE_FAULTS_MIN, unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ}, period: 1, hook: t.hooks.Fault}
		if err := faults.start(t, tids); err != nil {
			t.warn("faults have totals but no lines: %v", err)
		}
	}
	if t.hooks.Glimpse != nil {
		glimpses := &sampler{kinds: []uint64{unix.PERF_COUNT_SW_CPU_CLOCK}, period: uint64(glimpsePeriod), hook: func(task *Task, f *Fault) {
			if f.Lost == 0 {
				t.hooks.Glimpse(task, f.Trace)
			}
		}}
		_ = glimpses.start(t, tids) // without them, less is seen
	}
}

func (t *Tracer) drainSamplers() {
	for _, s := range t.samplers {
		s.drain()
	}
}

func (s *sampler) start(t *Tracer, tids []int) error {
	s.tracer, s.major = t, map[uint64]bool{}
	if err := s.open(tids); err != nil {
		s.release()
		return err
	}
	t.samplers = append(t.samplers, s)
	waits := []unix.PollFd{{Fd: int32(s.closing), Events: unix.POLLIN}}
	for _, ring := range s.rings {
		waits = append(waits, unix.PollFd{Fd: int32(ring.events[0]), Events: unix.POLLIN})
	}
	go s.drainWhenFull(waits)
	return nil
}

// onlineCPUs are all those that the target could move to, whatever ringtoll's own affinity.
func onlineCPUs() (cpus []int, err error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	stat, err := proc.Stat()
	for cpu := range stat.CPU {
		cpus = append(cpus, int(cpu))
	}
	return cpus, err
}

func (s *sampler) open(tids []int) error {
	cpus, err := onlineCPUs()
	if err != nil || len(cpus) == 0 {
		return fmt.Errorf("listing the CPUs: %w", err)
	}
	if len(s.kinds)*len(tids)*len(cpus) > mostEvents {
		return fmt.Errorf("%d threads on %d CPUs need too many perf events", len(tids), len(cpus))
	}
	size := max(allRingsBytes>>bits.Len(uint(len(cpus)-1)), leastRingSize, os.Getpagesize())
	if s.period > 1 {
		size = max(size/8, leastRingSize, os.Getpagesize())
	}
	for _, cpu := range cpus {
		ring := &sampleRing{}
		s.rings = append(s.rings, ring)
		for _, tid := range tids {
			for _, kind := range s.kinds {
				if err := s.addEvent(ring, size, tid, cpu, kind); err != nil && !errors.Is(err, unix.ESRCH) {
					return err
				}
			}
		}
		if ring.mapping == nil {
			return os.ErrProcessDone
		}
	}
	s.closing, err = unix.Eventfd(0, unix.EFD_CLOEXEC)
	return err
}

func (s *sampler) addEvent(ring *sampleRing, size, tid, cpu int, kind uint64) error {
	fd, id, err := openSampledEvent(tid, cpu, kind, s.period, size/4)
	if errors.Is(err, os.ErrPermission) {
		return errors.New("perf events are not permitted (kernel.perf_event_paranoid must be 2 or less)")
	} else if err != nil {
		return fmt.Errorf("perf_event_open: %w", err)
	}
	ring.events = append(ring.events, fd)
	s.major[id] = kind == unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ
	if ring.mapping != nil {
		return unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, ring.events[0])
	}
	if ring.mapping, err = unix.Mmap(fd, 0, os.Getpagesize()+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return fmt.Errorf("no locked memory for perf events (see ulimit -l): %w", err)
	}
	ring.control = ringControl(ring.mapping)
	return nil
}

// drainWhenFull reads the faults of a target that makes no call for a while.
func (s *sampler) drainWhenFull(waits []unix.PollFd) {
	defer unix.Close(s.closing)
	for waits[0].Revents == 0 {
		if _, err := unix.Poll(waits, -1); err != nil {
			continue
		}
		for i := range waits {
			// An event whose task has gone says so for ever. Its ring is still read at each stop.
			if waits[i].Revents&unix.POLLHUP != 0 {
				waits[i].Fd = -1
			}
		}
		s.tracer.Do(func() {})
	}
}

func (s *sampler) drain() {
	for _, ring := range s.rings {
		head, tail := atomic.LoadUint64(&ring.control.Data_head), ring.control.Data_tail
		if head == tail {
			continue
		}
		data := ring.mapping[ring.control.Data_offset:]
		for tail < head {
			record := data[tail%uint64(len(data)):]
			size := int(binary.NativeEndian.Uint16(record[6:]))
			if size > len(record) {
				s.record = append(append(s.record[:0], record...), data[:size-len(record)]...)
				record = s.record
			}
			s.read(ring, binary.NativeEndian.Uint32(record), record[8:size])
			tail += uint64(size)
			atomic.StoreUint64(&ring.control.Data_tail, tail)
		}
	}
}

func (s *sampler) read(ring *sampleRing, kind uint32, body []byte) {
	word := func() uint64 {
		value := binary.NativeEndian.Uint64(body)
		body = body[8:]
		return value
	}
	if kind == unix.PERF_RECORD_LOST {
		word()
		s.reportLost(ring, int64(word()))
	}
	if kind != unix.PERF_RECORD_SAMPLE {
		return
	}
	ring.reported++
	task := s.tracer.tasks[int(word()>>32)]
	if task == nil {
		return
	}
	ring.last, ring.lastTask = Fault{Address: word(), Major: s.major[word()], TimeNS: s.tracer.now()}, task
	if convention := word(); convention != unix.PERF_SAMPLE_REGS_ABI_NONE && task.process.space != nil {
		var regs registers
		for i := range bits.OnesCount64(sampledRegisters) {
			regs[i] = word()
		}
		sample := &s.tracer.sample
		*sample = stacks.Sample{Regs: sampledRegs(regs[:]), Compat: convention == unix.PERF_SAMPLE_REGS_ABI_32}
		if room := word(); room > 0 {
			sample.Stack = body[:binary.NativeEndian.Uint64(body[room:])]
		}
		ring.last.Trace = task.unwind(sample)
	}
	s.hook(task, &ring.last)
}

// reportLost can come after the End of the task that it names.
func (s *sampler) reportLost(ring *sampleRing, n int64) {
	ring.reported += n
	if n > 0 && ring.lastTask != nil {
		ring.last.Lost = n
		s.hook(ring.lastTask, &ring.last)
	}
}

func (s *sampler) close() {
	// The kernel reports a loss only with the next sample, so the last one shows in the counters alone.
	counts := make([]int64, len(s.rings))
	var value [8]byte
	for i, ring := range s.rings {
		for _, fd := range ring.events {
			if _, err := unix.Read(fd, value[:]); err == nil {
				counts[i] += int64(binary.NativeEndian.Uint64(value[:]))
			}
		}
	}
	s.drain()
	for i, ring := range s.rings {
		s.reportLost(ring, counts[i]-ring.reported)
	}
	_, _ = unix.Write(s.closing, binary.NativeEndian.AppendUint64(nil, 1)) // an eventfd at 0 has room
	s.release()
}

func (s *sampler) release() {
	for _, ring := range s.rings {
		if ring.mapping != nil {
			unix.Munmap(ring.mapping)
		}
		for _, fd := range ring.events {
			unix.Close(fd)
		}
	}
	s.rings = nil
}
