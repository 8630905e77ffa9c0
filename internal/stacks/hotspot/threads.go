package hotspot

import "github.com/ringtoll/ringtoll/internal/stacks/managed"

// A javaThread is a copy of the JVM's record of a thread.
type javaThread struct {
	addr   uint64
	fields block
}

// A stackList is kept for a while, so that the walks of all threads share one reading.
type stackList struct {
	lease
	ranges []stackRange
}

// readThreads leaves out any that have gone since the list was made.
func (j *jvm) readThreads() (threads []javaThread) {
	const mostThreads, largestThread = 16 << 10, 2560
	list := j.mem.u64(j.static.threads)
	count := min(j.mem.u32(list+j.threadList.length), mostThreads)
	addrs := j.mem.read(j.mem.u64(list+j.threadList.threads), wordSize*count)
	for i := range count {
		addr := addrs.u64(wordSize * i)
		if fields := j.mem.read(addr, min(j.thread.size, largestThread)); fields != nil {
			threads = append(threads, javaThread{addr, fields})
		}
	}
	return threads
}

// A stackRange is the stack of a thread.
type stackRange struct{ thread, base, size uint64 }

func (j *jvm) stackOf(t javaThread) stackRange {
	return stackRange{t.addr, t.fields.u64(j.thread.stackBase), t.fields.u64(j.thread.stackSize)}
}

func (s stackRange) holds(addr uint64) bool { return s.base-1-addr < s.size }

// anchorOf returns the last Java frame of the thread that has an address in its stack. The thread
// must stand still outside Java.
func (j *jvm) anchorOf(w managed.Walk, sp uint64) (frame, bool) {
	if !j.inTerm(&j.stacks.lease, classTerm) {
		j.stacks.ranges = nil
		for _, t := range j.readThreads() {
			j.stacks.ranges = append(j.stacks.ranges, j.stackOf(t))
		}
		j.renew(&j.stacks.lease)
	}
	for _, s := range j.stacks.ranges {
		if !s.holds(sp) {
			continue
		}
		anchor := j.mem.read(s.thread+j.thread.anchor, 3*wordSize)
		f := frame{pc: anchor.u64(j.anchor.pc), sp: anchor.u64(j.anchor.sp), fp: anchor.u64(j.anchor.fp)}
		if f.pc == 0 { // it is the return address of the call out of Java
			f.pc, _ = w.Word(f.sp - wordSize)
		}
		return f, f.sp >= sp && s.holds(f.sp) && j.code.holds(f.pc)
	}
	return frame{}, false
}
