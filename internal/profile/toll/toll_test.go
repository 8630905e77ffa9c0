package toll

import (
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"
)

var prices = profile.Prices{SyscallNS: 100, FaultNS: 1000}

func counts(onCPU int64) *profile.Counts {
	return &profile.Counts{
		Syscalls:   []profile.Syscall{{Count: 10, CPUNS: new(int64(500)), WaitNS: new(int64(9000))}},
		Faults:     &profile.Faults{Minor: 2, Major: 1},
		Interrupts: []profile.Interrupt{{Count: 4, NS: 70}},
		Time:       &profile.Time{OnCPUNS: onCPU, BlockedNS: 9000, RunnableNS: 30, ObserverNS: 400},
	}
}

func TestWaitingIsNoPartOfTheToll(t *testing.T) {
	if got, want := Of(counts(0), prices), (Toll{1500, 3000, 70, false}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestUnseenTimeMakesALowerBound(t *testing.T) {
	c := counts(0)
	c.Syscalls[0].CPUNS, c.Time = nil, nil
	if got, want := Of(c, prices), (Toll{1000, 3000, 70, true}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if split := SplitOf(c, prices); split != nil {
		t.Errorf("split unseen time into %+v", split)
	}
}

func TestSplitAddsUp(t *testing.T) {
	for onCPU, want := range map[int64]Split{
		10000: {5030, 4570, 9000, 30, 400},
		1000:  {0, 600, 9000, 30, 400},
		100:   {0, 0, 9000, 30, 100},
	} {
		if got := SplitOf(counts(onCPU), prices); *got != want || got.NS() != float64(onCPU+9030) {
			t.Errorf("%d ns on a CPU: got %+v, want %+v", onCPU, got, want)
		}
	}
}
