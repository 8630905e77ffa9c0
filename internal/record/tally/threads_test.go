package tally

import (
	"fmt"
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"
)

func TestEndedThreadsMergeAndStillAddUp(t *testing.T) {
	thread := func(tid int, name string) profile.Thread {
		return profile.Thread{PID: 1, TID: tid, Name: name, Counts: profile.Counts{
			Syscalls: []profile.Syscall{{Name: "read", Count: 2, Latency: []int64{0, 2}}},
		}}
	}
	var all Threads
	const ended = maxEndedThreads + 3*maxMergedNames
	for i := range ended {
		all.Ended(thread(i+2, fmt.Sprint("worker-", i)))
	}
	for range 2 {
		threads, totals := all.List([]profile.Thread{thread(1, "main")})
		var calls, stoodFor int64
		for _, thread := range threads {
			calls += thread.Syscalls[0].Count
			stoodFor += int64(max(thread.Merged, 1))
			if thread.Syscalls[0].Latency != nil || thread.Exited == (thread.Name == "main") {
				t.Fatalf("%+v", thread)
			}
			thread.Syscalls[0].Count = 0 // The second round shows that this is a copy.
		}
		read := totals.Syscall("read")
		if stoodFor != ended+1 || calls != 2*stoodFor || read.Count != calls || read.Latency[1] != calls {
			t.Errorf("%d threads made %d calls, and in total %+v", stoodFor, calls, read)
		}
		if len(threads) != 1+maxEndedThreads+maxMergedNames+1 || len(all.Warnings()) != 1 {
			t.Errorf("%d rows, %q", len(threads), all.Warnings())
		}
	}
}
