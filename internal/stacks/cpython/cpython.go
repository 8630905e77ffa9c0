// Package cpython reads the frames of CPython 3.10 to 3.15.
//
// They are not on the C stack, and change as soon as a call returns. So they are read from the
// process only while the thread stands still. Otherwise the hook in the kernel copies them, with
// the Facts that this package gives it.
package cpython

import (
	"debug/elf"
	"encoding/binary"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

//go:generate go run mklayouts.go

// Offsets say where the members of CPython's structures are.
type Offsets struct {
	// From the runtime to each thread's state, and its innermost frame. Before 3.13 and after 3.10,
	// Frame leads to a _PyCFrame first.
	Interpreters, NextInterpreter, Threads, NextThread, ThreadID, Frame, FrameInCFrame uint16
	// In a frame. Entry is a byte that tells where a call of the C interpreter began.
	Code, Previous, Instruction, Entry uint16
	// In a code object.
	Name, File, Lines, FirstLine, Bytecode uint16
	// The characters of the two kinds of compact string.
	ASCIIText, OtherText uint16
}

type layout struct {
	Offsets
	cFrame uint16
	// published says where in _PyRuntime a version states the offsets that may move between its releases.
	published *Offsets
}

// Facts are what the hook needs to copy a process's frames.
type Facts struct {
	Runtime, CodeType uint64
	Offsets
	Minor uint16
}

// evaluator is the C function that runs Python code.
const evaluator = "_PyEval_EvalFrameDefault"

// Detect implements managed.Detector.
func Detect(process managed.Process, file managed.File) managed.Runtime {
	if _, ok := file.Exported(evaluator); !ok {
		return nil
	}
	r := &Runtime{process: process, shared: &shared{codes: map[source]*code{}}}
	exports := func(name string) bool {
		_, ok := file.Exported(name)
		return ok
	}
	state, _ := file.Exported("_PyRuntime")
	codeType, _ := file.Exported("PyCode_Type")
	minor := 0
	var version [4]byte
	if symbol, ok := file.Exported("Py_Version"); ok {
		if _, err := file.ReadAt(version[:], int64(symbol.Addr)); err == nil && version[3] == 3 {
			minor = int(version[2])
		}
	} else if exports("PyAIter_Check") { // 3.10 has this, and is the last without Py_Version
		minor = 10
	}
	known, ok := layouts[minor]
	// Objects have another header in a free-threaded build.
	if !ok || state.Addr == 0 || codeType.Addr == 0 || exports("_Py_DecRefShared") ||
		file.Machine() != elf.EM_X86_64 && file.Machine() != elf.EM_AARCH64 || !known.readPublished(file, state.Addr) {
		return r
	}
	r.facts, r.cFrame = &Facts{state.Addr, codeType.Addr, known.Offsets, uint16(minor)}, known.cFrame
	return r
}

func (l *layout) readPublished(file managed.File, state uint64) bool {
	if l.published == nil {
		return true
	}
	const cookie = "xdebugpy"
	var table [1024]byte
	if _, err := file.ReadAt(table[:], int64(state)); err != nil || string(table[:len(cookie)]) != cookie {
		return false
	}
	at := func(place uint16) uint16 { return binary.LittleEndian.Uint16(table[place:]) }
	p := l.published
	l.Interpreters, l.NextInterpreter, l.Threads = at(p.Interpreters), at(p.NextInterpreter), at(p.Threads)
	l.NextThread, l.ThreadID, l.Frame = at(p.NextThread), at(p.ThreadID), at(p.Frame)
	return true
}
