package managed

// A WaitReader is a Runtime that knows what its threads wait for, such as the locks of its language.
type WaitReader interface {
	// Waits lists the runtime's threads as they are now. It does not stop the process, so the list
	// is no snapshot: believe a cycle only if its threads have not run between two calls.
	// It may pause briefly for a collection to end, and must not be called during a walk.
	Waits() ([]ThreadWait, error)
}

// A ThreadWait is one thread of a runtime. Its ids are those of the process's own PID namespace:
// the last number of NSpid in /proc/PID/task/TID/status. Its texts are the target's, and untrusted.
type ThreadWait struct {
	TID int
	// Name is the one that the program gave it, in full. It is empty if it could not be read.
	Name string
	Kind WaitKind
	// Object is the class of what it waits on, or empty.
	Object string
	// OwnerTID is the thread that holds the lock, or 0 if none is known to.
	OwnerTID int
	// OwnerName may be known without OwnerTID: the owner has ended, or is a virtual thread that
	// no thread of the kernel's carries.
	OwnerName string
}

// A WaitKind says how a thread waits.
type WaitKind uint8

// The kinds of wait.
const (
	WaitNone    WaitKind = iota // it runs, waits in native code, or could not be read
	WaitMonitor                 // to enter a synchronized block, also again after Object.wait
	WaitLock                    // for a lock that records its owner, such as a ReentrantLock; readers are not recorded
	WaitNotify                  // in Object.wait, which includes Thread.join
	WaitPark                    // parked on anything else: a condition, a queue, a latch or a future
	WaitSleep                   // in Thread.sleep
)
