// Package v8 reads the JavaScript frames of Node 20, 22 and 24 on x86-64.
//
// All of V8's frames are on the thread's stack, linked by frame pointers. Each holds its closure, and
// an interpreted one its bytecode too; the others are known by their machine code. Names and lines
// are on the heap, which is read later, when the collector may have moved anything. So a function is
// believed only once two ways from a frame have led to it, and is checked again whenever it is used.
package v8

import (
	"debug/elf"
	"time"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

const (
	perfMapWay  = "start node with --perf-basic-prof --interpreted-frames-native-stack"
	hintVersion = "JavaScript is read only from stock Node 20, 22 and 24 on x86-64: for other builds, " + perfMapWay
	hintGone    = "Node ended before its JavaScript frames could be read: use --backend ptrace"
	hintMoved   = "Node's collector moved some JavaScript frames before they could be read: use --backend ptrace"
	hintUnread  = "some JavaScript frames could not be read from Node's memory: " + perfMapWay
)

// Detect finds V8 by the constants that it exports for debuggers.
func Detect(process managed.Process, file managed.File) managed.Runtime {
	if _, ok := file.Exported(constantPrefix + "SmiTag"); !ok {
		return nil
	}
	if file.Machine() == elf.EM_X86_64 {
		if l := readLayout(file); l != nil {
			return newRuntime(process, l)
		}
	}
	return unknown{}
}

// A runtime is V8 in one process, with all of its worker threads.
type runtime struct {
	heap
	known
	now   time.Time // when the walk began
	still bool      // the heap is as it was at the sample
	// inner is the kind of frame that the current one has called.
	inner callee
}

func newRuntime(process managed.Process, l *layout) *runtime {
	r := &runtime{heap: heap{layout: l, process: process}}
	r.forget()
	return r
}

func (r *runtime) Begin(w managed.Walk) {
	r.now, r.still, r.inner = time.Now(), w.Still(), nativeCallee
	r.refresh()
	if r.bytes > maxKnownBytes {
		r.forget()
	}
}

func (r *runtime) End(managed.Walk, bool) {}

// Fork goes on reading the parent. V8 keeps its heap from a child, which only prepares an exec.
func (r *runtime) Fork(managed.Process) managed.Runtime { return r }

// unknown is a V8 whose frames are left to the perf map.
type unknown struct{}

func (unknown) Begin(managed.Walk)                   {}
func (unknown) End(managed.Walk, bool)               {}
func (unknown) Fork(managed.Process) managed.Runtime { return unknown{} }

func (unknown) Step(w managed.Walk) managed.Outcome {
	if ownerOf(w) != native {
		w.Unsure(hintVersion)
	}
	return managed.Native
}
