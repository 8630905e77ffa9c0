package hotspot

import "time"

const (
	// Code and classes are freed by a collection, so a lease ends when the next one begins. These
	// terms cover the rest: Java 17's sweeper, and the concurrent part of a collection.
	codeTerm  = 20 * time.Millisecond
	classTerm = time.Second
	// collectionsTerm is less than it takes to collect, load a class and run it.
	collectionsTerm = time.Millisecond
	// maxLag is how old a sample is taken to be at most.
	maxLag = time.Second
)

// A moment is the time of a walk, as the clock and the collector tell it.
type moment struct {
	now                  time.Time
	epoch                uint64 // collections so far
	counted              time.Time
	collectionsCounterAt uint64
}

// A lease is the moment at which something was last seen in the process.
type lease struct {
	seen  time.Time
	epoch uint64
	// doubted is when something else was found to have been at the same address before.
	doubted time.Time
}

func (j *jvm) countCollections() {
	if j.now.Sub(j.counted) < collectionsTerm {
		return
	}
	if j.collectionsCounterAt == 0 {
		heap := j.mem.u64(j.static.heap)
		if heap == 0 {
			return
		}
		j.collectionsCounterAt = heap + j.collections
	}
	if count := j.mem.read(j.collectionsCounterAt, 4); count != nil {
		j.counted, j.epoch = j.now, count.u32(0)
	}
}

func (m *moment) renew(l *lease) { l.seen, l.epoch = m.now, m.epoch }

func (m *moment) inTerm(l *lease, term time.Duration) bool {
	return l.epoch == m.epoch && m.now.Sub(l.seen) < term
}

// heldToTheEnd reports whether the process has ended, and the lease held when it was last alive.
func (j *jvm) heldToTheEnd(l *lease) bool {
	return j.mem.gone && l.epoch == j.epoch && j.counted.Sub(l.seen) < classTerm
}

// replace notes that something has taken the address of something else. If that was in use
// until just now, samples of it may still be on their way.
func (m *moment) replace(l, old *lease) {
	if m.now.Sub(old.seen) < classTerm+maxLag {
		l.doubted = m.now
	}
}

// inDoubt reports whether a sample may be from the time of whatever was there before.
func (m *moment) inDoubt(l *lease) bool { return !l.doubted.IsZero() && m.now.Sub(l.doubted) < maxLag }
