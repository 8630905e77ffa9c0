package ebpf

import (
	"cmp"
	"encoding/binary"
	"maps"
	"os"
	"slices"
	"time"
	"unsafe"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/proc"
	"github.com/ringtoll/ringtoll/internal/linux/sockets"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/observe/loader"
	"github.com/ringtoll/ringtoll/internal/profile"
	"golang.org/x/sys/unix"
)

// The hooks know a request by its write. A service that hung before the recording makes none, so
// the sockets themselves have to say what is owed.

// markOldRequests tells the hooks which threads were already waiting for a reply.
func (s *session) markOldRequests() error {
	listing, err := loader.Iterate(s.objects.ListThreads)
	if err != nil {
		return err
	}
	connections := sockets.Connections{}
	for live := range liveSummaries(listing) {
		thread := s.follower.Threads()[live.Summary.Head.Serial]
		if thread == nil || live.Blocked == 0 || live.InCall == 0 {
			continue
		}
		for _, fd := range awaitedDescriptors(thread.TID, live) {
			link, _ := os.Readlink(proc.Live.Task(thread.TID).Link(fd))
			// A unix socket does not say who sent last, and most clients that block on one have asked.
			if c, ok := connections.Find(thread.TID, link); ok && !c.Accepted && (c.Unanswered || c.Protocol == sockets.Unix) {
				if s.objects.OldRequests.Put(thread.Serial, uint32(fd)) != nil {
					return nil // the table is full, and what it holds shows the hang
				}
				if err := s.objects.HasOldRequests.Set(uint32(1)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// awaitedDescriptors returns what a thread reads, or polls for reading as a read with a timeout does.
func awaitedDescriptors(tid int, live *profilerLiveSummary) (fds []int) {
	const mostPolled = 2 // the socket, and a pipe to cancel the wait
	name := abi.BaseName(abi.Name(abi.ABI(live.Abi), int(live.Nr)))
	if call := abi.OperandsOf(name); call.Reads && call.FD == 0 {
		return []int{int(int32(live.Args[0]))}
	}
	if name != "poll" && name != "ppoll" || live.Args[1] > mostPolled {
		return nil
	}
	memory, err := os.Open(proc.Live.Task(tid).Path("mem"))
	if err != nil {
		return nil
	}
	defer memory.Close()
	polled := make([]unix.PollFd, live.Args[1])
	raw := make([]byte, len(polled)*int(unsafe.Sizeof(unix.PollFd{})))
	n, _ := memory.ReadAt(raw, int64(live.Args[0]))
	_, _ = binary.Decode(raw[:n], binary.NativeEndian, polled) // a short read leaves no events
	for _, p := range polled {
		if p.Events&unix.POLLIN != 0 {
			fds = append(fds, int(p.Fd))
		}
	}
	return fds
}

// listUnanswered covers the event loops, whose threads do not show what they wait for.
func listUnanswered(threads map[uint32]*follow.Thread, isWatched func(pid int) bool) []profile.Unanswered {
	const leastSilence, mostListed, timeLimit = time.Second, 16, 300 * time.Millisecond
	connections, seenPIDs, seenInodes := sockets.Connections{}, map[int]bool{}, map[uint64]bool{}
	rows := map[profile.Unanswered]profile.Unanswered{}
	began := time.Now()
	for _, thread := range threads {
		if seenPIDs[thread.PID] || !isWatched(thread.PID) || time.Since(began) > timeLimit {
			continue
		}
		seenPIDs[thread.PID] = true
		links, _ := proc.Live.Task(thread.TID).Descriptors() // none once it has ended
		for _, link := range links {
			c, ok := connections.Find(thread.TID, link)
			key, owed, silence := profile.Unanswered{Address: c.Remote.String()}, c.Unanswered, c.SinceSent
			if c.Accepted {
				key, owed, silence = profile.Unanswered{Address: c.Local.String(), Inbound: true}, c.ReceivedLast, c.SinceReceived
			}
			if ok && owed && silence >= leastSilence && !seenInodes[c.Inode] {
				row := key
				row.Connections, row.LongestNS = rows[key].Connections+1, max(rows[key].LongestNS, int64(silence))
				rows[key], seenInodes[c.Inode] = row, true
			}
		}
	}
	list := slices.SortedFunc(maps.Values(rows), func(a, b profile.Unanswered) int {
		return cmp.Or(cmp.Compare(b.LongestNS, a.LongestNS), cmp.Compare(a.Address, b.Address))
	})
	return list[:min(len(list), mostListed)]
}
