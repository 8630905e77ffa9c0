package hotspot

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

const (
	threadClass = "java/lang/Thread"
	ownedClass  = "java/util/concurrent/locks/AbstractOwnableSynchronizer"
)

// The bits of a thread's status, which JVMTI defines.
const (
	statusSleeping = 0x40
	statusParked   = 0x200
	statusEntering = 0x400
)

var _ managed.WaitReader = (*jvm)(nil)

// Waits implements managed.WaitReader.
func (j *jvm) Waits() ([]managed.ThreadWait, error) {
	// A collection hides the objects that it is moving, which shows in the names.
	const tries, pause = 5, 10 * time.Millisecond
	for try := 1; ; try++ {
		waits, err := j.readWaits()
		nameless := slices.ContainsFunc(waits, func(w managed.ThreadWait) bool { return w.Name == "" })
		if collected := j.mem.u32(j.collectionsCounterAt) != j.epoch; err != nil || try == tries || !nameless && !collected {
			return waits, err
		}
		time.Sleep(pause)
	}
}

func (j *jvm) readWaits() ([]managed.ThreadWait, error) {
	j.begun = false
	var threads []javaThread
	if j.prepare() {
		threads = j.readThreads()
	}
	if len(threads) == 0 {
		return nil, errors.New(j.whyUnread("The JVM has not started any thread yet."))
	}
	waits := make([]managed.ThreadWait, 0, len(threads))
	for _, t := range threads {
		j.mem.reads = 0
		if wait := j.waitOf(t, threads); wait.TID != 0 {
			waits = append(waits, wait)
		}
	}
	return waits, nil
}

func (j *jvm) tidOf(t javaThread) int {
	return int(j.mem.u32(t.fields.u64(j.thread.osThread) + j.thread.tid))
}

func (j *jvm) objectOf(t javaThread) uint64 { return j.resolve(t.fields.u64(j.thread.object)) }

func (j *jvm) threadName(object uint64) string {
	return j.stringAt(j.field(object, threadClass, "name"))
}

func (j *jvm) statusOf(object uint64) uint64 {
	if j.version == java17 {
		return j.mem.u32(j.fieldAddr(object, threadClass, "threadStatus"))
	}
	return j.mem.u32(j.fieldAddr(j.field(object, threadClass, "holder"), threadClass+"$FieldHolder", "threadStatus"))
}

func (j *jvm) className(object uint64) string {
	if t := j.typeOf(object); t != nil {
		return javaName(t.name)
	}
	return ""
}

func (j *jvm) waitOf(t javaThread, all []javaThread) managed.ThreadWait {
	object := j.objectOf(t)
	wait, status := managed.ThreadWait{TID: j.tidOf(t), Name: j.threadName(object)}, j.statusOf(object)
	pending, waiting := t.fields.u64(j.thread.pendingMonitor), t.fields.u64(j.thread.waitingMonitor)
	// A thread that has been notified still names the monitor as the one that it waits on.
	if pending == 0 && status&statusEntering != 0 {
		pending = waiting
	}
	owner := -1
	switch {
	case pending != 0:
		locked := j.resolve(j.mem.u64(pending + j.monitor.object))
		wait.Kind, wait.Object = managed.WaitMonitor, j.className(locked)
		owner = j.monitorOwner(pending, locked, all)
	case waiting != 0:
		wait.Kind, wait.Object = managed.WaitNotify, j.className(j.resolve(j.mem.u64(waiting+j.monitor.object)))
	case status&statusParked != 0:
		blocker := j.field(object, threadClass, "parkBlocker")
		wait.Kind, wait.Object = managed.WaitPark, j.className(blocker)
		if holder := j.field(blocker, ownedClass, "exclusiveOwnerThread"); holder != 0 || isLock(wait.Object) {
			wait.Kind, wait.OwnerName = managed.WaitLock, j.threadName(holder)
			owner = j.carrierOf(holder, all)
		}
	case status&statusSleeping != 0:
		wait.Kind = managed.WaitSleep
	}
	// A thread that has just got its monitor names it for a moment longer.
	if owner >= 0 && (all[owner].addr != t.addr || wait.Kind == managed.WaitLock) {
		if wait.OwnerTID = j.tidOf(all[owner]); wait.Kind == managed.WaitMonitor {
			wait.OwnerName = j.threadName(j.objectOf(all[owner]))
		}
	}
	return wait
}

// isLock tells a lock without an owner, such as one that readers hold, from a latch or a
// semaphore, which have the same superclass.
func isLock(class string) bool {
	return strings.HasPrefix(class, "java.util.concurrent.locks.Reentrant")
}

// carrierOf returns the index of the thread that runs a java.lang.Thread, or -1.
func (j *jvm) carrierOf(object uint64, all []javaThread) int {
	if carrier := j.field(object, "java/lang/VirtualThread", "carrierThread"); carrier != 0 {
		object = carrier
	}
	addr := j.mem.u64(j.fieldAddr(object, threadClass, "eetop"))
	return slices.IndexFunc(all, func(t javaThread) bool { return t.addr == addr })
}

// monitorOwner returns the index of the thread that holds a monitor, or -1.
//
// The owner is a thread, or since Java 25 its id. But if it locked the object before there was a
// monitor, it is known only by the lock in its stack, or by the object in its list of locks.
func (j *jvm) monitorOwner(monitor, object uint64, all []javaThread) int {
	const anonymous = 1
	owner := j.mem.u64(monitor + j.monitor.owner)
	var locker uint64
	if owner == anonymous && j.version >= java25 {
		locker = j.mem.u64(monitor + j.monitor.stackLocker)
	}
	return slices.IndexFunc(all, func(t javaThread) bool {
		switch {
		case owner == 0:
			return false
		case owner == anonymous:
			return j.version >= java21 && j.listsLock(t, object) || j.stackOf(t).holds(locker)
		case j.version >= java25:
			return t.fields.u64(j.thread.ownerID) == owner
		}
		return t.addr == owner || j.stackOf(t).holds(owner)
	})
}

func (j *jvm) listsLock(t javaThread, object uint64) bool {
	const capacity = 8
	// The top is an offset in the thread.
	first, top := j.thread.lockStack+j.lockStack.base, t.fields.u32(j.thread.lockStack+j.lockStack.top)
	for i := range uint64(capacity) {
		if at := first + wordSize*i; at < top && object != 0 && t.fields.u64(at) == object {
			return true
		}
	}
	return false
}
