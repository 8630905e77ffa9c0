package bench

import (
	"time"

	"golang.org/x/sys/unix"
)

// The working sets of the curves. The row's own figure is that of referenceSet.
var (
	callSets   = []int{4 << 10, 16 << 10, referenceSet, 64 << 10, 256 << 10, 1 << 20}
	switchSets = callSets
)

const referenceSet = 32 << 10

// A mix is user work and a crossing, which a curve times apart and together.
type mix struct {
	work, crossing, both func()
	crossings            float64 // in one call of crossing or both
}

// excess returns what one crossing costs beyond its own price: the time of the
// two interleaved, less each alone. Counters are treated the same way.
func (r *rig) excess(m mix, budget time.Duration, pmu *counters) (float64, map[string]float64) {
	m.both()
	reps := 1 + int(50*time.Microsecond/(stopwatch(m.both)+1))
	phases := []struct {
		run  func()
		sign float64
	}{{m.work, -1}, {m.crossing, -1}, {m.both, +1}}

	var times []float64
	counts := map[string][]float64{}
	for start := now(); r.err == nil && (len(times) < minBatches || now()-start < budget); {
		var ns float64
		count := map[string]float64{}
		for _, p := range phases {
			p.run() // reach this phase's steady state
			scale := p.sign / float64(reps) / m.crossings
			before := pmu.read()
			ns += scale * float64(stopwatch(func() {
				for range reps {
					p.run()
				}
			}))
			for name, after := range pmu.read() {
				count[name] += scale * float64(after-before[name])
			}
		}
		times = append(times, ns)
		for name, n := range count {
			counts[name] = append(counts[name], n)
		}
	}
	if r.err != nil {
		return 0, nil
	}
	metrics := map[string]float64{}
	for name, values := range counts {
		metrics[name] = median(values)
	}
	return median(times), metrics
}

// curve sweeps the working sets. mixFor is given each set and its index.
func (r *rig) curve(sets []int, mixFor func(i int, set *chain) mix) {
	pmu := openCounters(hardwareEvents)
	defer pmu.close()
	if len(pmu.fds) == 0 {
		r.warn("no hardware counters here, so the misses themselves are not counted")
	}
	for i, size := range sets {
		mem := r.smallPages(size)
		if r.err != nil {
			return
		}
		ns, metrics := r.excess(mixFor(i, packedChain(mem)), r.Time/2, pmu)
		r.out.Curve = append(r.out.Curve, curveReading{size, ns, metrics})
		if size == referenceSet {
			r.out.NS = ns
		}
	}
}

func (r *rig) callCurve(call func()) {
	r.curve(callSets, func(_ int, set *chain) mix {
		return mix{work: set.walk, crossing: call, both: func() { call(); set.walk() }, crossings: 1}
	})
}

func indirectSyscall(r *rig) { r.callCurve(func() { getppids(1) }) }

func indirectRead(r *rig) {
	fd, buf := r.cachedFile(readFileSize), make([]byte, readFileSize)
	r.callCurve(func() { r.pread(fd, buf, 0) })
}

func indirectSwitch(r *rig) {
	l := r.echoProcess(r.CPU)
	trip := func(word byte) { r.ok("pipe round trip", l.roundTrip(word)) }
	r.curve(switchSets, func(i int, set *chain) mix {
		return mix{
			work:      func() { set.walk(); set.walk() }, // the second stands for the other process's
			crossing:  func() { trip(0) },
			both:      func() { trip(byte(i + 1)); set.walk() },
			crossings: 2,
		}
	})
}

// slowerBy prices a load in one chain, less a load in another.
func (r *rig) slowerBy(slow, fast *chain) {
	fast.walk()
	r.loop(fast.follow)
	base := r.out.NS
	slow.walk()
	r.loop(slow.follow)
	r.out.NS -= base
}

func lineRefill(r *rig) {
	large, small := r.smallPages(256<<10), r.smallPages(8<<10)
	if r.err == nil {
		r.slowerBy(packedChain(large), packedChain(small))
	}
}

// tlbWalk loads the same number of lines twice: packed, and one to a page.
// Both fill the caches alike, but only the second overflows the TLB.
func tlbWalk(r *rig) {
	const pages = 8192
	spread, packed := r.smallPages(pages*pageSize), r.smallPages(pages*lineSize)
	if r.err != nil {
		return
	}
	_ = unix.Madvise(spread, unix.MADV_POPULATE_WRITE) // only saves time
	// The offset varies, or all lines would compete for a few cache sets.
	place := func(i int) int { return i*pageSize + (i+i/64)*lineSize%pageSize }
	r.slowerBy(newChain(spread, pages, place), packedChain(packed))
}
