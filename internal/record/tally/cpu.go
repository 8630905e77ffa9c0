package tally

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
)

// A Sample is a thread found on a CPU.
type Sample struct {
	Event
	// NS is the time that it stands for.
	NS int64
	// Kernel has the return addresses there, innermost first, and is empty in user code.
	Kernel []uint64
	// InCall says that the thread was making the call Nr.
	InCall bool
	ABI    abi.ABI
	Nr     int
}

const (
	maxHotspots = 20_000
	// Past so many kernel stacks in all, a new one keeps only its innermost functions.
	maxKernelStacks, shortKernelStack = 20_000, 4
	listedKernelStacks                = 12
	addressBytes                      = 8
)

type hotspot struct {
	ns, lastNS int64
	threads    map[string]int64
}

// AddSample counts a sample of the CPU.
func (s *Sites) AddSample(c *Sample) {
	at := s.places.of(c.Trace)
	seen := moment{c.TimeNS - c.NS/2, c.TimeNS + c.NS/2, c.NS, c.PID, c.TID, c.Thread, profile.CauseCPU, "", "", at, wakerKey{}}
	if len(c.Kernel) > 0 {
		key := siteKey{kind: profile.KindFault, name: "minor"}
		if c.InCall {
			key = siteKey{kind: profile.KindSyscall, name: s.typeOf(c.ABI, c.Nr).name}
			seen.call = key.name
		}
		seen.state = profile.CauseKernel
		s.addKernelStack(s.count(key, &c.Event, 0), c)
	} else {
		s.addHotspot(at, c)
	}
	s.stalls.remember(seen)
}

func (s *Sites) addHotspot(at *place, c *Sample) {
	if s.hotspots[at] == nil && len(s.hotspots) >= maxHotspots {
		if s.Live {
			keepRecent(s.hotspots, func(h *hotspot) int64 { return h.lastNS })
		} else {
			at = elsewhere
		}
	}
	if s.hotspots[at] == nil {
		s.hotspots[at] = &hotspot{}
	}
	h, thread := s.hotspots[at], c.Thread
	if len(h.threads) >= maxThreadNames && h.threads[thread] == 0 {
		thread = profile.Other
	}
	h.ns, h.lastNS, h.threads = h.ns+c.NS, c.TimeNS, increased(h.threads, thread, c.NS)
}

func (s *Sites) addKernelStack(at *site, c *Sample) {
	stack, _ := binary.Append(nil, binary.LittleEndian, c.Kernel) // numbers cannot fail
	if at.kernel[string(stack)] == 0 {
		if s.kernelStacks++; s.kernelStacks > maxKernelStacks {
			// Without its very instruction, it is far more likely to be known.
			stack = stack[min(addressBytes, len(stack)-addressBytes):min(len(stack), addressBytes*(1+shortKernelStack))]
		}
	}
	if at.kernel[string(stack)] > 0 || s.kernelStacks <= maxKernelStacks || len(at.kernel) < maxKernelStacks/10 {
		at.kernel = increased(at.kernel, string(stack), c.NS)
	}
}

// Hotspots returns where the target's own code ran, the largest first.
func (s *Sites) Hotspots() []profile.Hotspot {
	list, indexes := []profile.Hotspot{}, map[string]int{}
	for at, h := range s.hotspots {
		n := s.places.name(at)
		i, known := indexes[n.digest]
		if !known {
			i, indexes[n.digest] = len(list), len(list)
			list = append(list, profile.Hotspot{Place: n.Place, Language: n.language, Background: n.background, Threads: map[string]int64{}})
		}
		list[i].NS += h.ns
		for name, ns := range h.threads {
			list[i].Threads[name] += ns
		}
	}
	slices.SortFunc(list, func(a, b profile.Hotspot) int {
		return cmp.Or(cmp.Compare(b.NS, a.NS), cmp.Compare(a.Function, b.Function), cmp.Compare(a.Line, b.Line))
	})
	return list
}
