// Package hotspot reads the Java frames and the waits of HotSpot 17, 21 and 25 on x86-64.
//
// libjvm describes its own structures in the gHotSpotVM tables. They lead from a pc to its blob in
// the code cache, and from there to the frame's size and its methods. An interpreted frame keeps
// its method and bytecode beside the frame pointer. So the frames are in a sample's copy of the
// stack, and only their names come from the process.
//
// The JVM frees and reuses both code and classes. What has been read is therefore believed only
// for a while (see lease), and is then read again.
package hotspot

import (
	"debug/elf"
	"time"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

// The hints of a stack that may lack frames.
const (
	hintVersion = "Java frames are read only from HotSpot 17, 21 and 25. For another JVM, " + perfMapAdvice
	hintMachine = "Java frames are read only on x86-64. Elsewhere, " + perfMapAdvice
	hintGone    = "The JVM ended before its methods could be read: let it live a moment longer, or use --backend ptrace."
	hintDenied  = "The JVM's memory could not be read: run ringtoll as root, or with CAP_SYS_PTRACE."
	hintChanged = "The JVM replaced code or classes before they could be read: --backend ptrace reads them at once."
	hintStub    = "The JVM was in a stub whose caller could not be found: a longer recording has other samples of that code."
	hintVirtual = "A virtual thread keeps its outer frames in the Java heap, where they are not read."
	hintInlined = "Between safepoints the JVM does not record inlined methods: " +
		"start it with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints."

	perfMapAdvice = "start it with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit."
)

// A jvm is the state of one process.
type jvm struct {
	process managed.Process
	mem     memory

	// exported holds the addresses of the gHotSpotVM variables, by the rest of their names.
	exported map[string]uint64
	// refusal is the hint of a JVM that will never be read.
	refusal string
	*layout
	// nextLoad spaces the attempts at a JVM that has not started yet.
	nextLoad   time.Time
	loadDenied bool

	moment
	code    codeCache
	methods methodCache
	heap    heap
	main    mainClass
	stacks  stackList
	unnamed managed.FrameID

	// These belong to the walk in progress.
	begun, sawJava bool
}

// Detect finds HotSpot by its tables.
func Detect(process managed.Process, file managed.File) managed.Runtime {
	if _, ok := file.Exported(tablePrefix + "Structs"); !ok {
		return nil
	}
	j := &jvm{process: process, mem: memory{from: process}, exported: map[string]uint64{}}
	for _, name := range tableVariables {
		symbol, ok := file.Exported(tablePrefix + name)
		if j.exported[name] = symbol.Addr; !ok {
			j.refusal = hintVersion
		}
	}
	if file.Machine() != elf.EM_X86_64 {
		j.refusal = hintMachine
	}
	return j
}

// Begin implements managed.Runtime.
func (j *jvm) Begin(managed.Walk) { j.begun, j.sawJava = false, false }

// Step implements managed.Runtime. It takes all the Java frames up to the next native one.
func (j *jvm) Step(w managed.Walk) managed.Outcome {
	if !w.Generated() {
		return managed.Native
	}
	if !j.prepare() {
		// Otherwise the JVM is still starting, and no Java has run.
		if hint := j.whyUnread(""); hint != "" {
			w.Unsure(hint)
		}
		return managed.Native
	}
	defer func(t time.Time) {
	}(time.Now())
	f := frame{sp: w.SP(), first: true}
	if f.pc, f.exact = w.PC(); !j.code.holds(f.pc) {
		return managed.Native
	}
	f.fp, _ = w.FP()
	// /proc gives no frame pointer, but the thread left its own on the way out of Java.
	if w.Still() && !f.exact && !j.sawJava {
		if _, known := w.Register(r13); !known || f.fp == 0 {
			if anchor, ok := j.anchorOf(w, f.sp); ok {
				f = anchor
			}
		}
	}
	j.sawJava = true
	return j.walk(w, f)
}

// End implements managed.Runtime. If native code hid the way to the Java frames of a thread that
// stands still, it starts again from where the thread left Java.
func (j *jvm) End(w managed.Walk, truncated bool) {
	if truncated && !j.sawJava && w.Still() && j.prepare() {
		if anchor, ok := j.anchorOf(w, w.SP()); ok {
			j.walk(w, anchor)
		}
	}
}

// Fork implements managed.Runtime. A JVM's child runs no Java before it calls exec, so any Java
// frames on its stack are its parent's.
func (j *jvm) Fork(managed.Process) managed.Runtime { return j }

// prepare reports whether the JVM can be read, and notes the time once in a walk.
func (j *jvm) prepare() bool {
	if j.refusal != "" {
		return false
	}
	if !j.begun {
		j.begun, j.now = true, time.Now()
		j.mem.reads, j.mem.denied = 0, false
		if j.layout == nil || j.code.heaps == nil {
			j.load()
		}
		if j.code.heaps != nil {
			j.countCollections()
		}
	}
	return j.code.heaps != nil
}

func (j *jvm) load() {
	// Each failure rests for so many times as long as it took.
	const restFactor = 4
	if j.now.Before(j.nextLoad) {
		j.mem.denied = j.loadDenied
		return
	}
	if j.layout == nil {
		if t := readTables(&j.mem, j.exported); t != nil {
			if j.layout = newLayout(t); j.layout == nil {
				j.refusal = hintVersion
			}
		}
	}
	if j.layout != nil {
		j.unnamed = j.process.Intern(unnamedFrame)
		j.findCodeHeaps()
	}
	j.nextLoad, j.loadDenied = j.now.Add(restFactor*time.Since(j.now)), j.mem.denied
}

// whyUnread returns the hint for something that could not be read, given its likeliest other cause.
func (j *jvm) whyUnread(otherwise string) string {
	switch {
	case j.refusal != "":
		return j.refusal
	case j.mem.gone:
		return hintGone
	case j.mem.denied:
		return hintDenied
	}
	return otherwise
}
