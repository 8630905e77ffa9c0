package tally

import (
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"
)

func TestALongTimelineStaysEvenAndAddsUp(t *testing.T) {
	for _, marks := range []int64{1, profile.MaxIntervals, profile.MaxIntervals + 1, 10_007} {
		var timeline Timeline
		var switches int64
		for now := int64(1); now <= marks; now++ {
			switches = 2 * now
			timeline.Mark(now, profile.Interval{Syscalls: 3 * now, Switches: &switches})
		}
		list := timeline.List()
		if n := int64(len(list)); n > profile.MaxIntervals || n < min(marks, profile.MaxIntervals/2) || list[n-1].EndNS != marks {
			t.Fatalf("%d marks gave %d intervals, the last %+v", marks, n, list[n-1])
		}
		var start int64
		for i, interval := range list {
			length := interval.EndNS - start
			start = interval.EndNS
			uneven := i < len(list)-1 && length != list[0].EndNS
			if uneven || interval.Syscalls != 3*length || *interval.Switches != 2*length || interval.Interrupts != nil {
				t.Fatalf("%d marks: interval %d of length %d is %+v", marks, i, length, interval)
			}
		}
	}
}
