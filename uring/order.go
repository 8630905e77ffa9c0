package uring

import (
	"errors"
	"slices"
)

// Chain calls queue, and runs the operations that it queues one after another,
// mostly within one syscall. After one that fails, or reads or writes less than
// it was asked to, the rest end with ECANCELED. Each has its own Result.
//
// If queue returns an error, such as ErrFull, none of them is queued. It must not
// submit, collect or cancel.
func (r *Ring) Chain(queue func() error) error {
	if err := r.usable(); err != nil {
		return err
	}
	r.chaining, r.last = true, none
	complete := false
	defer func() { r.endChain(complete) }()
	err := queue()
	complete = err == nil
	return err
}

var errInChain = errors.New("uring: only operations can be queued inside Chain")

func (r *Ring) endChain(complete bool) {
	r.chaining = false
	first := int32(none)
	for id := r.last; id != none; id = r.ops[id].prev {
		if first = id; !complete {
			r.unreserve(id)
		}
	}
	if !complete {
		r.last = none
	} else if first != none {
		r.startIfReady(first)
	}
}

// admit takes a reserved operation whose request is filled in.
func (r *Ring) admit(id int32) {
	o := &r.ops[id]
	if o.code == opFsync {
		r.holdForWrites(id)
	}
	if r.chaining {
		if o.chained, o.prev = true, r.last; r.last != none {
			r.ops[r.last].next = id
		}
	} else {
		r.startIfReady(id)
	}
	r.last = id
}

func (r *Ring) startIfReady(id int32) {
	o := &r.ops[id]
	if o.state != stateHeld || o.prev != none || o.writes > 0 || o.stopped {
		return
	}
	o.state = stateStarted
	if o.code == opSleep {
		r.startSleep(o)
	} else {
		r.engine.start(id)
	}
}

// holdForWrites keeps a sync back if writes to its file are under way. The
// kernel's own barrier, IOSQE_IO_DRAIN, would also wait for every idle Recv.
func (r *Ring) holdForWrites(id int32) {
	sync := &r.ops[id]
	for i := range r.ops {
		if o := &r.ops[i]; (o.state == stateStarted || o.state == stateHeld) && o.isWrite() && o.fd == sync.fd {
			sync.writes++
		}
	}
	if sync.writes > 0 {
		r.syncs = append(r.syncs, id)
	}
}

// releaseSyncs starts the syncs for which write was the last to wait for.
func (r *Ring) releaseSyncs(write *op) {
	r.syncs = slices.DeleteFunc(r.syncs, func(id int32) bool {
		sync := &r.ops[id]
		if sync.fd != write.fd || sync.serial < write.serial {
			return false
		}
		sync.writes--
		r.startIfReady(id)
		return sync.writes == 0
	})
}

func (r *Ring) forgetSync(id int32) {
	if r.ops[id].writes > 0 {
		r.syncs = slices.DeleteFunc(r.syncs, func(other int32) bool { return other == id })
	}
}

// maxRestarts ends the retrying of an operation whose error is its own after all.
const maxRestarts = 8

// returned takes an operation back from the engine, and ends it or tries it again.
func (r *Ring) returned(id, result int32) {
	o := &r.ops[id]
	switch {
	case o.stopped:
		r.finish(id, result)
		return
	case result == cancelled && o.prev != none:
		// Its fate depends on the one before it, which is being tried again.
	case o.restarts < maxRestarts && o.wasGivenUp(result):
		o.restarts++
	case o.code == opSend && o.chained && 0 < result && int(result) < len(o.buf):
		o.buf, o.sent = o.buf[result:], o.sent+result
	default:
		r.finish(id, result)
		return
	}
	o.state, r.restarted = stateHeld, true
	r.startIfReady(id)
}

// finish records the end of an operation that the engine does not have, and of
// those that its failure cancels.
func (r *Ring) finish(id, result int32) {
	o := &r.ops[id]
	next := o.next
	if r.record(id, result); next == none {
		return
	}
	if !o.breaksChain() {
		if n := &r.ops[next]; n.stopped && n.state == stateStarted {
			r.engine.cancel(next) // the kernel could not find it before it had begun
		}
		r.startIfReady(next)
		return
	}
	for next != none {
		id, o = next, &r.ops[next]
		// One that the kernel has comes back from there, and takes the rest with it.
		if o.stopped = true; o.state != stateHeld {
			return
		}
		next = o.next
		r.record(id, cancelled)
	}
}

func (r *Ring) record(id, result int32) {
	o := &r.ops[id]
	switch {
	case result == cancelled && o.expired:
		result = timedOut
	case result >= 0:
		result += o.sent
	}
	o.result, o.state, o.buf = result, stateFinished, nil
	clear(o.vectors)
	r.finished = append(r.finished, id)
	if o.prev != none {
		r.ops[o.prev].next = none
	}
	if o.next != none {
		r.ops[o.next].prev = none
	}
	if len(r.syncs) > 0 {
		if r.forgetSync(id); o.isWrite() {
			r.releaseSyncs(o)
		}
	}
}

// stop ends the matching operations early.
func (r *Ring) stop(match func(*op) bool) {
	// All are marked first, so that the end of one starts none of the others.
	for id := range r.ops {
		if o := &r.ops[id]; (o.state == stateHeld || o.state == stateStarted) && match(o) {
			o.stopped = true
		}
	}
	for id := range r.ops {
		switch o := &r.ops[id]; {
		case !o.stopped:
		case o.state == stateHeld, o.state == stateStarted && o.code == opSleep:
			r.finish(int32(id), cancelled)
		case o.state == stateStarted:
			r.engine.cancel(int32(id))
		}
	}
}
