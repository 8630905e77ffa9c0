package bench

import (
	"math"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

func roundTrips(r *rig, l line) usage {
	return r.loop(func(n int) {
		for range n {
			if !r.ok("pipe round trip", l.roundTrip(0)) {
				return
			}
		}
	})
}

func pipeAlone(r *rig) {
	var p [2]int
	if r.ok("pipe", unix.Pipe2(p[:], unix.O_CLOEXEC)) {
		r.closeAtEnd(p[:]...)
		r.metric("switches", roundTrips(r, line{p[0], p[1], r.blocking, new(byte)}).switches())
	}
}

// Each side of a round trip leaves the CPU once, and usage is one side's.
func pipeSameCPU(r *rig) { r.expect("switches", 2*roundTrips(r, r.echoProcess(r.CPU)).switches(), 2) }
func pipeThreads(r *rig) { r.expect("switches", 2*roundTrips(r, r.echoThread(r.CPU)).switches(), 2) }

// Across CPUs the answer can arrive before the asker has gone to sleep.
func pipeCrossCPU(r *rig) { r.metric("switches", 2*roundTrips(r, r.echoProcess(r.Other)).switches()) }

// A turn is a word that two threads count up in turns. It has a cache line to itself.
type turn struct {
	_ [lineSize]byte
	atomic.Uint32
	_ [lineSize]byte
}

const (
	futexWait = 128 // FUTEX_WAIT_PRIVATE
	futexWake = 129 // FUTEX_WAKE_PRIVATE
	lastTurn  = math.MaxUint32
)

func (t *turn) futex(op uintptr, value uint32) {
	// EAGAIN and EINTR only mean "look again", which the caller does.
	_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&t.Uint32)), op, uintptr(value), 0, 0, 0)
}

func (t *turn) pass(value uint32, sleep bool) {
	t.Store(value)
	if sleep {
		t.futex(futexWake, 1)
	}
}

// after waits until the word is no longer value.
func (t *turn) after(value uint32, sleep bool) uint32 {
	for {
		if next := t.Load(); next != value {
			return next
		}
		if sleep {
			t.futex(futexWait, value)
		}
	}
}

func takeTurns(r *rig, sleep bool) {
	t := new(turn)
	r.thread(r.Other, func() {
		for v := t.after(0, sleep); v != lastTurn; v = t.after(v+1, sleep) {
			t.pass(v+1, sleep)
		}
	})
	r.atEnd(func() { t.pass(lastTurn, sleep) })
	var v uint32
	u := r.loop(func(n int) {
		for range n {
			t.pass(v+1, sleep)
			v = t.after(v+1, sleep)
		}
	})
	r.metric("switches", 2*u.blocked)
}

func futexRoundTrip(r *rig) { takeTurns(r, true) }
func spinRoundTrip(r *rig)  { takeTurns(r, false) }

// pread fills buf from the file.
func (r *rig) pread(fd int, buf []byte, offset int) {
	n, _, errno := unix.RawSyscall6(unix.SYS_PREAD64, uintptr(fd),
		uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)), uintptr(offset), 0, 0)
	if int(n) != len(buf) {
		r.errno("pread", errno)
		r.skip("pread was short")
	}
}

const readSize = 4096

func cachedRead(r *rig) { r.metric("switches", preads(r, readSize).blocked) }

// preads prices reads of one size that go round a small cached file.
func preads(r *rig, size int) usage {
	fd, buf := r.cachedFile(readFileSize), make([]byte, size)
	return r.loop(func(n int) {
		for i := range n {
			r.pread(fd, buf, i*size%readFileSize)
		}
	})
}

const readFileSize = 64 << 10

func blockingRead(r *rig) {
	fd, buf := r.diskFile(diskPages*pageSize), make([]byte, readSize)
	r.ok("turn readahead off", unix.Fadvise(fd, 0, 0, unix.FADV_RANDOM))
	before := threadUsage()
	u := r.batches(diskPages, func() { r.evict(fd) }, func() {
		for i := range diskPages {
			r.pread(fd, buf, i*pageSize)
		}
	})
	if u.blocked == 0 && threadUsage().Inblock == before.Inblock {
		r.skip("no read went to a device: name a directory on a disk with --dir")
	}
	r.expect("switches", 2*u.blocked, 2)
}
