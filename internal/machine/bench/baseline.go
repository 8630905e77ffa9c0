package bench

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Results are stored here so that the compiler cannot drop the work.
var (
	sink    atomic.Int64
	escaped *[64]byte
)

//go:noinline
func increment(x int) int { return x + 1 }

func functionCall(r *rig) {
	r.loop(func(n int) {
		x := 0
		for range n {
			x = increment(x)
		}
		sink.Store(int64(x))
	})
}

func atomicAdd(r *rig) {
	r.loop(func(n int) {
		for range n {
			sink.Add(1)
		}
	})
}

func mutex(r *rig) {
	var mu sync.Mutex
	held := 0
	r.loop(func(n int) {
		for range n {
			mu.Lock()
			held++
			mu.Unlock()
		}
	})
}

func allocation(r *rig) {
	const n = 8192
	// Collecting between batches lets each reuse the last one's pages.
	// Otherwise this row would price page faults.
	r.batches(n, runtime.GC, func() {
		for range n {
			escaped = new([64]byte)
		}
	})
	runtime.KeepAlive(escaped)
}

func copyKiB(r *rig) {
	from, to := make([]byte, 1024), make([]byte, 1024)
	r.loop(func(n int) {
		for range n {
			copyBytes(to, from)
		}
	})
}

//go:noinline
func copyBytes(to, from []byte) { copy(to, from) }
