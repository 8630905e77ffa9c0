// Package hot keeps a latency-critical thread out of the kernel, and proves it.
//
// [Count] says how often a function crosses into the kernel. [Pin], [Alloc],
// [Spin], [Clock], [Deadline], [Queue], [Writer] and [AppendInt] replace the usual
// reasons to cross.
//
// # What the Go runtime still does
//
// A goroutine that has run for 10 ms is preempted, even on a locked thread with
// nothing else to run. The runtime sends its thread SIGURG, and sets a flag that
// most functions test on entry. Either way the thread then sleeps on a futex
// until another thread hands the goroutine back. The garbage collector stops it
// in the same ways, and makes it help if it allocates. To be left alone:
//
//   - Stop the signal with [Thread.BlockPreemption], or for the whole process
//     with GODEBUG=asyncpreemptoff=1.
//   - Keep the loop from testing the flag: call only functions that are inlined
//     or marked //go:nosplit. All that this package offers to a loop is, except
//     [Spin]. time.Now, strconv and channels are not.
//   - Turn the collector off with debug.SetGCPercent(-1), and allocate little
//     anywhere. Anything that stops the world, runtime.GC and runtime.ReadMemStats
//     included, would freeze every other goroutine until the loop ends.
//   - Set GOMAXPROCS explicitly, to more than the number of such loops. Each
//     keeps one of those slots, and an automatic change stops the world.
package hot
