package hot

import (
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// ticks reads the CPU's counter of time, after all earlier instructions.
func ticks() int64

// counterIsSteady reports whether the kernel has found the counter to run at one
// rate, and to agree among the CPUs. It lists no clock that has failed its checks.
var counterIsSteady = sync.OnceValue(func() bool {
	text, _ := os.ReadFile("/sys/devices/system/clocksource/clocksource0/available_clocksource")
	clocks := strings.Fields(string(text))
	return slices.Contains(clocks, "tsc") || slices.Contains(clocks, "arch_sys_counter")
})

// canUseCounter is false too under testing/synctest, whose time has no monotonic reading.
func canUseCounter() bool {
	now := time.Now()
	return now != now.Round(0) && counterIsSteady() // Equal would not see that reading
}

// A sighting is a reading of the clock between two of the counter.
type sighting struct {
	at            time.Time
	before, after int64
}

func (s sighting) middle() int64 { return s.before + (s.after-s.before)/2 }

// sight takes the tightest of several tries, since any one may be interrupted.
func sight() (best sighting) {
	const tries = 8
	for i := range tries {
		s := sighting{before: ticks(), at: time.Now(), after: ticks()}
		if i == 0 || s.after-s.before < best.after-best.before {
			best = s
		}
	}
	return best
}

// A rate is the counter's ticks in a nanosecond: the likeliest, and the most that it can be.
type rate struct{ likely, most float64 }

func rateBetween(first, last sighting) rate {
	span := float64(max(last.at.Sub(first.at), 1))
	return rate{likely: float64(last.middle()-first.middle()) / span, most: float64(last.after-first.before+1) / span}
}

// calibration is long enough to know the rate to about 0.005%.
const calibration = 2 * time.Millisecond

var knownRate atomic.Pointer[rate]

// counterRate spins for up to limit to measure the rate, unless it is known.
func counterRate(limit time.Duration) rate {
	if known := knownRate.Load(); known != nil {
		return *known
	}
	first := sight()
	Spin(func() bool { return time.Since(first.at) >= min(limit, calibration) })
	measured := rateBetween(first, sight())
	if limit >= calibration {
		knownRate.Store(&measured)
	}
	return measured
}
