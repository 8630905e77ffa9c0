package tally

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// The kernel's side judges a wait by the call and by what the thread has sent and received. A futex
// may be a lock or an empty queue all the same, and only the functions on the stack can tell.

// A waitSense is what they say. The zero value is nothing.
type waitSense struct {
	idle   bool
	reason string
}

// waitSigns are tried in order, on a stack's functions joined by " < ", the innermost first.
var waitSigns = []struct {
	functions *regexp.Regexp
	sense     waitSense
}{
	{regexp.MustCompile(`SafepointSynchronize::block|WaitBarrier::wait|VMThread::(execute|wait_until_executed)|runtime\.stopTheWorld|Heap::CollectGarbage`), waitSense{reason: profile.ReasonGarbage}},
	// In a stripped Python, nothing else calls pthread_cond_timedwait straight from the interpreter.
	{regexp.MustCompile(`take_gil|pthread_cond_timedwait\S* < ( < ){0,3}(PyEval_(RestoreThread|AcquireThread)|_PyThreadState_Attach|_Py_HandlePending|PyGILState_Ensure|\S+ \(python\))`), waitSense{reason: profile.ReasonGIL}},
	{regexp.MustCompile(`SyncProcessRunner|Popen\.(_?communicate|_?wait)|Process(Impl)?\.waitFor`), waitSense{reason: profile.ReasonChild}},
	// An event loop waits for work in its poller, so a sleep beneath it is a handler's.
	{regexp.MustCompile(`^\S*(nanosleep|select).* < (time_sleep|pysleep)\b.*\._run_once\b|^\S*nanosleep.*\._run_once\b`), waitSense{reason: profile.ReasonSleep}},
	// The queues of pools, and waits for threads whose own time is accounted for.
	{regexp.MustCompile(`runtime\.(findRunnable|schedule|stopm|sysmon|mcall|templateThread|notetsleepg)|ThreadPoolExecutor\.getTask|ForkJoinPool\.awaitWork|` +
		`Queue\.(take|poll|get)\b|SimpleQueue_get|< _worker \(python\)|Thread\.join|pthread_(clock|timed)?join|ThreadHandle_join|_wait_for_tstate_lock|< _shutdown\b|uv_cond_wait`), waitSense{idle: true}},
	{regexp.MustCompile(`ConditionObject\.await|Object\.wait|Condition\.wait|< wait \(python\)|CountDownLatch|Semaphore\.acquire`), waitSense{}},
	{regexp.MustCompile(`ObjectMonitor::([eE]nter|Reenter|reenter)|ReentrantLock|ReentrantReadWriteLock|StampedLock|lll_lock_wait|pthread_mutex_(timed|clock)?lock|` +
		`pthread_rwlock_|Mutex::lock_contended|PyThread_acquire_lock|_PyMutex_LockTimed|_PyParkingLot_Park|parking_lot::raw_mutex`), waitSense{reason: profile.ReasonLock}},
}

func senseOf(functions []string) waitSense {
	stack := strings.Join(functions, " < ")
	for _, sign := range waitSigns {
		if sign.functions.MatchString(stack) {
			return sign.sense
		}
	}
	return waitSense{}
}

// judge says whether a call's wait held its thread up, and if it can, what for.
func (s *Sites) judge(t *callType, c *Call, at *place) (held bool, reason string) {
	var sense waitSense
	if abi.WaitOf(t.base) != abi.WaitsNever {
		sense = s.places.sense(at)
	}
	switch {
	case sense.idle:
		return false, ""
	case sense.reason != "":
		return true, sense.reason
	case !c.Held:
		return false, ""
	case c.Owed && t.base != "futex" && !t.Writes, t.base == "connect":
		return true, profile.ReasonReply
	case t.base == "futex" && !c.Owed, t.base == "flock", t.base == "fcntl", strings.HasPrefix(t.base, "sem"):
		return true, profile.ReasonLock
	case abi.WaitOf(t.base) == abi.WaitsForTime:
		return true, profile.ReasonSleep
	case strings.HasPrefix(t.base, "wait"), t.base == "vfork", strings.HasPrefix(t.base, "clone"):
		return true, profile.ReasonChild
	case c.SleptDeeply && c.Object.Kind == descriptor.File, strings.Contains(t.base, "sync"):
		return true, profile.ReasonDisk
	case t.Writes && !c.SleptDeeply:
		return true, profile.ReasonBuffer
	case t.Reads && c.Object.Kind == descriptor.Pipe, abi.WaitOf(t.base) == abi.WaitsForAny:
		return true, profile.ReasonChild
	}
	return true, ""
}

// A Wake is what ended a call's wait. By is empty if nothing did.
type Wake struct {
	By, Thread string
	Trace      stacks.Trace
}

type wakerKey struct {
	by, thread string
	place      *place
}

type wakerSum struct{ count, waitNS int64 }

// maxWakers is how many a site tells apart. Further ones lose their thread and line.
const maxWakers = 16

func (s *Sites) wakerOf(t *callType, c *Call) wakerKey {
	key := wakerKey{c.Wake.By, c.Wake.Thread, s.places.of(c.Wake.Trace)}
	// On arm64 the timer is an interrupt like any other, so the result has to tell.
	if _, ranOut := ranOut(t, c); ranOut && key.by == profile.ByInterrupt {
		key.by = profile.ByTimer
	}
	return key
}

func (s *site) addWaker(key wakerKey, sum wakerSum) {
	if key.by == "" {
		return
	}
	if s.wakers == nil {
		s.wakers = map[wakerKey]wakerSum{}
	}
	if _, known := s.wakers[key]; !known && len(s.wakers) >= maxWakers && key.by == profile.ByThread {
		key.thread, key.place = profile.Other, elsewhere
	}
	s.wakers[key] = wakerSum{s.wakers[key].count + sum.count, s.wakers[key].waitNS + sum.waitNS}
}

func (ps *places) waker(key wakerKey, sum wakerSum) profile.Waker {
	return profile.Waker{By: key.by, Thread: key.thread, Count: sum.count, WaitNS: sum.waitNS, Place: ps.name(key.place).Place}
}

// listWakers joins those at one line, whatever lies beneath it.
func (ps *places) listWakers(sums map[wakerKey]wakerSum) []profile.Waker {
	var all []profile.Waker
	for key, sum := range sums {
		all = append(all, ps.waker(key, sum))
	}
	byWait := func(a, b profile.Waker) int {
		return cmp.Or(cmp.Compare(b.WaitNS, a.WaitNS), cmp.Compare(a.Thread, b.Thread), cmp.Compare(a.Line, b.Line))
	}
	slices.SortFunc(all, byWait)
	list := []profile.Waker{}
	for _, w := range all {
		at := slices.IndexFunc(list, func(o profile.Waker) bool {
			return o.By == w.By && o.Thread == w.Thread && o.Function == w.Function && o.File == w.File && o.Line == w.Line
		})
		if at < 0 {
			list = append(list, w)
		} else {
			list[at].Count, list[at].WaitNS = list[at].Count+w.Count, list[at].WaitNS+w.WaitNS
		}
	}
	slices.SortFunc(list, byWait)
	return list
}
