package follow

import (
	"slices"
	"unsafe"

	"github.com/ringtoll/ringtoll/internal/stacks"
)

// goroutineOf copies the stack that a thread of a Go program has left for its own.
func goroutineOf(data []byte) stacks.Goroutine {
	record := As[probeGoroutineRecord](data)
	g := &record.Goroutine
	return stacks.Goroutine{PC: g.Pc, SP: g.Sp, Start: g.Start, Stack: slices.Clone(upTo(data[unsafe.Sizeof(*record):], g.Size))}
}
