package ebpf

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ringtoll/ringtoll/internal/profile/live"
)

// costliestWatched is how many processes of a host `profile` takes stacks of at a time.
const costliestWatched = 5

func (s *session) Watch(pids ...int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.target.Host && !s.stopped.Load() {
		s.follower.Do(func() { s.watch(pids) })
	}
}

func (s *session) isWatched(pid int) bool { return s.follower.IsWatched(pid) }

func (s *session) watch(pids []int) {
	const mostListed = 256
	pids = pids[:min(len(pids), live.MaxWatched)]
	s.follower.Watch(pids)
	for _, pid := range pids {
		if !slices.Contains(s.watched, pid) {
			s.watched = append(s.watched[max(len(s.watched)+1-mostListed, 0):], pid)
		}
	}
}

// watchCostliest goes by how often each process has been found in the kernel.
func (s *session) watchCostliest() {
	s.fail(scan(s.objects.KernelSamples, func(pid uint32, count *uint32) bool {
		s.kernelSamples[int(pid)] += int(*count)
		return true
	}))
	alive := map[int]bool{}
	for _, thread := range s.follower.Threads() {
		alive[thread.PID] = true
	}
	maps.DeleteFunc(s.kernelSamples, func(pid, _ int) bool { return !alive[pid] })
	pids := slices.SortedFunc(maps.Keys(s.kernelSamples), func(a, b int) int {
		return cmp.Or(cmp.Compare(s.kernelSamples[b], s.kernelSamples[a]), cmp.Compare(a, b))
	})
	s.watch(pids[:min(len(pids), costliestWatched)])
}
