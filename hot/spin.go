package hot

func pause()

// Pause tells the CPU that the caller is spinning, which saves power and leaves
// more of the core to its other hardware thread. It does not yield to the Go
// scheduler or to the kernel, and a loop that does little else is slow to stop
// for the garbage collector; Spin is not.
//
//go:nosplit
func Pause() { pause() }

// Spin calls done, with a Pause between calls, until it returns true. The runtime
// can preempt it between calls, even after [Thread.BlockPreemption].
func Spin(done func() bool) {
	for !done() {
		preemptiblePause()
	}
}

// preemptiblePause has a stack check, where the runtime can stop the goroutine.
// A signal would nearly always find it in assembly, where it cannot.
//
//go:noinline
func preemptiblePause() { pause() }
