// Gochain prints its own stack as the runtime sees it, and then calls getppid from the same line.
package main

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
)

//go:noinline
func printCallers() {
	pcs := make([]uintptr, 32)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		fmt.Printf("%s %s:%d\n", f.Function, f.File, f.Line)
	}
}

//go:noinline
func mark() { syscall.Getppid() }

func inlined(step func()) { step() }

type till struct{ _, _ int }

//go:noinline
func (till) ring() {
	for _, step := range []func(){printCallers, mark} {
		inlined(step)
	}
}

var (
	ringer interface{ ring() } = till{} // called through a wrapper
	kept   []byte
)

//go:noinline
func allocate() { kept = make([]byte, 256<<20) }

//go:noinline
func grow(depth int) int {
	var frame [64 << 10]byte
	frame[depth] = 1
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + int(frame[depth/2])
}

func main() {
	switch os.Args[1] {
	case "plain":
		ringer.ring()
	case "allocate":
		allocate()
	case "grow":
		grow(400)
	case "spawn":
		_, _ = syscall.ForkExec("/nonexistent", nil, nil) // the fork is what matters
	case "idle":
		time.Sleep(50 * time.Millisecond)
	}
}
