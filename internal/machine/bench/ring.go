package bench

import (
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/machine/host"
	"github.com/ringtoll/ringtoll/internal/machine/pricelist"
	"github.com/ringtoll/ringtoll/uring"
)

const blockSize = 512

func preadEach(r *rig) { preads(r, blockSize) }

// ringReads prices the reads of preadEach through io_uring, depth at a time.
func ringReads(depth int, polled bool) func(*rig) {
	return func(r *rig) {
		fd, buf := r.cachedFile(readFileSize), make([]byte, depth*blockSize)
		ring := r.ring(depth, polled)
		if r.err != nil {
			return
		}
		results := make([]uring.Result, depth)
		reads := 0
		batch := func() {
			for i := range depth {
				r.ok("queue a read", ring.Read(fd, buf[i*blockSize:][:blockSize], int64(reads*blockSize%readFileSize), 0))
				reads++
			}
			n, err := ring.Wait(results, depth)
			r.ok("wait for io_uring", err)
			for _, result := range results[:n] {
				if r.ok("read through io_uring", result.Err) && result.N != blockSize {
					r.skip("a read through io_uring was short")
				}
			}
		}
		poller := 0
		if batch(); polled { // the poller takes its name when it first runs
			poller = r.adoptPoller()
		}
		used := func() time.Duration { return r.cpuTime(poller) + r.cpuTime(unix.Gettid()) }
		before := used()
		reads = 0
		r.loop(func(n int) {
			for i := 0; i < n && r.err == nil; i++ {
				batch()
			}
		})
		r.out.NS /= float64(depth)
		if poller != 0 {
			r.metric(pricelist.MetricCPU, float64(used()-before)/float64(reads))
		}
	}
}

func (r *rig) ring(depth int, polled bool) *uring.Ring {
	var options []uring.Option
	if polled {
		options = append(options, uring.SQPoll(time.Second))
	}
	ring, err := uring.New(depth, options...)
	if r.ok("make a ring", err) {
		r.atEnd(func() { ring.Close() })
		r.ok("io_uring is not available", ring.Degraded())
	}
	return ring
}

// adoptPoller moves the ring's kernel thread to the other CPU and returns its id, or 0.
func (r *rig) adoptPoller() int {
	tree := host.Live()
	for _, task := range tree.Names("/proc/self/task") {
		if !strings.HasPrefix(tree.Text("/proc/self/task/"+task+"/comm"), "iou-sqp") {
			continue
		}
		tid, _ := strconv.Atoi(task)
		var other unix.CPUSet
		other.Set(r.Other)
		_ = unix.SchedSetaffinity(tid, &other) // where this is refused, the scheduler finds it a CPU
		return tid
	}
	r.warn("the poller is not a thread of this process on this kernel, so its CPU time is not counted")
	return 0
}

// cpuTime reads a thread's own clock, which unlike rusage does not wait for the next tick.
func (r *rig) cpuTime(tid int) time.Duration {
	const perThreadSchedulerClock = 6
	var ts unix.Timespec
	r.ok("read a thread's CPU time", unix.ClockGettime(int32(^tid<<3|perThreadSchedulerClock), &ts))
	return time.Duration(ts.Nano())
}
