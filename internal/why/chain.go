package why

import (
	"math"
	"slices"
	"time"

	"github.com/ringtoll/ringtoll/internal/stacks/managed"
)

// link points each thread at the one that best explains its wait.
func (q *investigation) link() {
	ranked := map[*process][]*Thread{}
	for _, p := range q.loaded {
		ranked[p] = p.ranked()
	}
	// Another process explains more than the waiter's own, which often keeps a pipe's far end by accident.
	score := func(waiter, t *Thread) int {
		if t.process == waiter.process {
			return -1
		}
		if t.forever && waiter.forever {
			return t.weight() + math.MaxInt16 // towards the cycle
		}
		return t.weight()
	}
	for t := range q.everyWaiter {
		t.next = nil
		for _, holder := range t.Wait.Holders {
			p := q.processes[holder.PID]
			if p == nil || len(p.threads) == 0 {
				continue
			}
			candidate := p.byTID[holder.TID]
			if holder.TID == 0 {
				if candidate = ranked[p][0]; candidate == t && len(p.threads) > 1 {
					candidate = ranked[p][1]
				}
			}
			if candidate != nil && (t.next == nil || score(t, candidate) > score(t, t.next)) {
				t.next = candidate
			}
		}
	}
	// A thread that only a sibling could wake closes a cycle with one that waits for it.
	for t := range q.everyThread {
		if held := t.next; t.forever && held != nil && held.forever && held.next == nil && held.process == t.process &&
			held.Wait.enders == onlySiblings && t.Wait.urgency == pressing {
			held.next = t
		}
	}
}

// markForever finds the threads that only each other could wake. It starts from every thread that
// waits without a timeout for known parties, and strikes out whoever one of the rest could wake.
func (q *investigation) markForever() {
	for t := range q.everyThread {
		t.forever = t.Wait.enders != anyone
	}
	for changed := true; changed; {
		changed = false
		awake, active := map[*process]bool{}, map[*process]bool{}
		for t := range q.everyThread {
			if !t.forever && !t.exited() {
				awake[t.process] = true
				active[t.process] = active[t.process] || t.State != Idle
			}
		}
		for t := range q.everyThread {
			// Nearly every service has idle threads, and they are not the ones that took a file lock.
			able := awake
			if t.Wait.Kind == kindFileLock {
				able = active
			}
			if t.forever && q.canBeWoken(t, able) {
				t.forever, changed = false, true
			}
		}
	}
}

func (q *investigation) canBeWoken(t *Thread, awake map[*process]bool) bool {
	if t.Wait.enders == onlySiblings {
		return awake[t.process]
	}
	able := func(holder Holder) bool {
		p := q.processes[holder.PID]
		if p == nil || holder.TID == 0 {
			return p == nil || awake[p] || len(p.threads) == 0
		}
		return p.byTID[holder.TID] == nil || !p.byTID[holder.TID].forever
	}
	if t.Wait.Kind == kindFileLock { // every holder has to let go
		return !slices.ContainsFunc(t.Wait.Holders, func(holder Holder) bool { return !able(holder) })
	}
	return slices.ContainsFunc(t.Wait.Holders, able)
}

// cycles returns the cycles among the threads that wait forever and that the target leads to.
func (q *investigation) cycles() [][]*Thread {
	var cycles [][]*Thread
	visited := map[*Thread]bool{}
	for _, start := range q.target.threads {
		var path []*Thread
		t := start
		for ; t != nil && !visited[t]; t = t.next {
			visited[t] = true
			path = append(path, t)
		}
		if at := slices.Index(path, t); at >= 0 && !slices.ContainsFunc(path[at:], func(t *Thread) bool { return !t.forever }) {
			cycles = append(cycles, path[at:])
		}
	}
	return cycles
}

// findDeadlocks returns the cycles in which no thread ran from one look to the next. Threads
// that a signal happened to wake are looked at afresh, a few times.
func (q *investigation) findDeadlocks() [][]int {
	const retries, pause = 3, 10 * time.Millisecond
	for attempt := 0; ; attempt++ {
		q.markForever()
		q.link()
		still := slices.DeleteFunc(q.cycles(), func(cycle []*Thread) bool { return slices.ContainsFunc(cycle, (*Thread).moved) })
		doubted := slices.DeleteFunc(slices.Concat(q.cycles()...), func(t *Thread) bool { return !t.moved() })
		if len(doubted) == 0 || attempt == retries {
			return markDeadlocked(still)
		}
		for _, t := range doubted {
			if t.first.read(t.dir(q.fs)) {
				before := t.first.call
				// Without time to read them again, the stack and the lock hold good only for the same wait.
				if t.readCall(q.fs); t.first.call.SP != before.SP || t.first.call.Args[0] != before.Args[0] {
					t.Stack, t.runtimeWait = nil, managed.ThreadWait{}
				}
				q.readStacks(t.process, []*Thread{t}, false)
				q.describeAll([]*Thread{t})
			}
		}
		time.Sleep(pause)
		for _, t := range slices.Concat(append(q.cycles(), doubted)...) {
			if !t.lookAgain(q.fs) {
				t.Wait.enders = anyone
			}
		}
	}
}

func markDeadlocked(cycles [][]*Thread) [][]int {
	deadlocks := [][]int{}
	for _, cycle := range cycles {
		var tids []int
		for _, t := range cycle {
			t.deadlocked, t.State = true, Blocked
			tids = append(tids, t.TID)
		}
		lowest := slices.Index(tids, slices.Min(tids))
		deadlocks = append(deadlocks, slices.Concat(tids[lowest:], tids[:lowest]))
	}
	return deadlocks
}

// chain returns the threads that t waits for, nearest first, up to the one that would repeat.
func (t *Thread) chain() []*Thread {
	var chain []*Thread
	for next := t.next; next != nil && next != t && !slices.Contains(chain, next) && len(chain) < maxChain; next = next.next {
		chain = append(chain, next)
		// What an idle thread waits for explains nothing about those that wait for it.
		if next.State == Idle {
			break
		}
	}
	return chain
}

// settle decides, from the far end of each chain back, who is stuck and who is only idle.
func (t *Thread) settle(settled map[*Thread]bool) {
	if settled[t] {
		return
	}
	settled[t] = true
	switch t.State {
	case Uninterruptible:
		t.Stuck = !t.moved()
	case Stopped, Traced, Frozen:
		t.Stuck = true
	case Blocked:
		t.Stuck = t.deadlocked || !t.moved() && t.Wait.urgency == pressing
	}
	if t.next == nil {
		return
	}
	t.next.settle(settled)
	if t.State == Blocked && !t.Stuck {
		t.Stuck = t.next.Stuck && (!t.moved() || t.Wait.Timed)
		if t.Wait.urgency == idleWithHolder && t.next.State == Idle {
			t.State = Idle
		}
	}
}
