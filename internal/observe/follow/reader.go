package follow

import (
	"runtime"
	"time"
	"unsafe"

	"github.com/ringtoll/ringtoll/internal/observe/loader"
	"golang.org/x/sys/unix"
)

const (
	// The ring holds what the busiest target writes in several times this pause.
	// It is also shorter than an interpreter takes to start.
	pause = 5 * time.Millisecond
	// A run's first crossings are all sampled, and with large stacks they fill the ring much sooner.
	earlyPause, early = time.Millisecond, 250 * time.Millisecond
	// A short script's names are gone within a millisecond of its last call.
	scriptPause, shortScript = 200 * time.Microsecond, time.Second
	// A host with nobody watched sends only births and ends, and waking up costs more than reading those.
	unwatchedPause = 50 * time.Millisecond
	// A task that is moved into the cgroup while it sleeps makes no call that would show it.
	cgroupScanInterval = time.Second
)

// Do runs fn where the callbacks run, after the records written so far, and waits for it.
func (f *Follower) Do(fn func()) {
	finished := make(chan struct{})
	f.requests <- func() {
		defer close(finished)
		fn()
	}
	<-finished
}

// hurry lets the calling goroutine go before the target on a busy machine, where the ring would
// otherwise fill while it waits for a CPU. It does no more work for that. Its thread ends with it.
func hurry() {
	const ordinary, hurriedNice = 20, -10 // the kernel reports 20 less the niceness
	if priority, _ := unix.Getpriority(unix.PRIO_PROCESS, 0); priority != ordinary {
		return // the user has chosen
	}
	runtime.LockOSThread()
	if unix.Setpriority(unix.PRIO_PROCESS, 0, hurriedNice) != nil {
		runtime.UnlockOSThread()
	}
}

func (f *Follower) read() {
	if f.config.Samples {
		hurry()
	}
	began, scanned, rest := time.Now(), time.Now(), time.NewTimer(pause)
	for {
		ended := f.PID != 0 && !f.config.Target.Launched() && loader.Value[int64](f.shared.LiveTasks) == 0
		handled := f.CatchUp()
		f.Resolver.Tend()
		if f.config.Tick != nil {
			f.config.Tick()
		}
		if ended || f.readError != nil {
			f.finish()
		}
		if f.config.Target.Cgroup != "" && time.Since(scanned) > cgroupScanInterval {
			_, err := loader.Iterate(f.shared.FollowAdopt)
			f.fail(err)
			scanned = time.Now()
		}
		switch {
		case handled >= f.ring.size/32:
			rest.Reset(0)
		case f.config.Target.Launched() && time.Since(f.lastManaged) < shortScript:
			_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(scriptPause))), nil) // Go's own sleep is far longer
			rest.Reset(0)
		case time.Since(began) < early, time.Since(f.lastExec) < pause && !f.config.Target.Host:
			rest.Reset(earlyPause)
		case f.config.Target.Host && len(f.watched) == 0:
			rest.Reset(unwatchedPause)
		case f.config.Target.Host && handled < f.ring.size/256:
			rest.Reset(unwatchedPause / 2)
		default:
			rest.Reset(pause)
		}
		select {
		case request := <-f.requests:
			f.CatchUp()
			if request == nil {
				return
			}
			request()
		case <-rest.C:
		}
	}
}

// CatchUp handles the records that are there now, and returns their size. Call it only within Do.
func (f *Follower) CatchUp() (handled uint64) { return f.ring.read(f.handle) }

func (f *Follower) fail(err error) {
	if f.readError == nil {
		f.readError = err
	}
}

// Detail returns the field of that name in a record's head.
func Detail(record []byte) uint32 { return As[probeRecordHead](record).Detail }

// As views the start of a record as the Go twin of the C structure that it was written as.
func As[T any](data []byte) *T {
	_ = data[unsafe.Sizeof(*new(T))-1]
	return (*T)(unsafe.Pointer(unsafe.SliceData(data)))
}
