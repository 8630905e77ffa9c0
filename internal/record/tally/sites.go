package tally

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// maxSites bounds the sites that have a stack. Beyond it, there is one more for each name.
const maxSites = 20_000

// maxCallTypes bounds the syscalls that are told apart: a program can make up any number.
const maxCallTypes = 2048

// Sites sums events by their kind, name and stack.
type Sites struct {
	// Live makes room in a full table by dropping what has not been seen for longest.
	Live bool
	// StallNS is the shortest stall, or 0 where time cannot be seen.
	StallNS int64

	places   places
	sites    map[siteKey]*site
	serial   int64
	hotspots map[*place]*hotspot
	requests map[string]map[*place]int64
	stalls   stalls

	kernelStacks    int
	kernelFunctions map[uint64]*kernelFunction
	kernelNamed     time.Time

	types    map[callID]*callType
	released releases
	// overflowed counts the events that found no room for their stack.
	overflowed int64
}

type siteKey struct {
	kind        profile.Kind
	name, cause string
	place       *place
}

type callID struct {
	abi abi.ABI
	nr  int
}

// A callType is what is known of a syscall before its arguments are.
type callType struct {
	abi.Operands
	name, base string
	selectors  []int
}

// NewSites returns an empty tally, whose stacks resolver will name.
func NewSites(resolver *stacks.Resolver) *Sites {
	return &Sites{
		places: places{resolver, map[stacks.ID]*place{}}, sites: map[siteKey]*site{}, types: map[callID]*callType{}, released: releases{},
		hotspots: map[*place]*hotspot{}, requests: map[string]map[*place]int64{}, kernelFunctions: map[uint64]*kernelFunction{},
		stalls: stalls{counts: map[int]profile.StallCount{}, lastSingle: map[int]int64{}},
	}
}

// Settle names every stack that is still wanted, so that the resolver can be renewed.
func (s *Sites) Settle() {
	s.List()
	s.Hotspots()
	s.Stalls()
	for _, at := range s.sites {
		s.places.name(at.key.place)
		for key := range at.wakers {
			s.places.name(key.place)
		}
	}
	for address := range s.requests {
		s.PlacePeer(&profile.Peer{Address: address})
	}
	s.stalls.recent, s.stalls.next, s.kernelStacks = nil, 0, 0
	clear(s.places.byID)
}

// AddCall counts a syscall, and the switches within it.
func (s *Sites) AddCall(c *Call) {
	t := s.typeOf(c.ABI, c.Nr)
	at := s.count(siteKey{kind: profile.KindSyscall, name: t.name}, &c.Event, 1)
	if c.Timed {
		at.addTime(c.CPUNS, c.WaitNS, c.Weight)
	}
	if c.Weight == 0 {
		return
	}
	object := objectOf(t, c)
	object.count, object.waitNS = c.Weight, c.WaitNS*c.Weight
	switch {
	case c.Unfinished:
	case abi.IsRestart(c.Ret):
		at.mark(profile.TraitRestarted, c.Weight)
	case !c.succeeded():
		at.errnos = increased(at.errnos, abi.ErrnoName(int(-c.Ret)), c.Weight)
	case t.Reads || t.Writes:
		object.bytes = c.Ret * c.Weight
		at.bytes += object.bytes
	}
	at.objects.add(&object)
	at.addArgs(t.selectors, c)
	s.markTraits(at, t, c)

	if c.Outbound && t.Writes {
		s.noteRequest(c, at.key.place)
	}
	held, reason := false, ""
	if c.Blocks > 0 || c.WaitNS > 0 {
		held, reason = s.judge(t, c, at.key.place)
		s.addWaiting(at, t, c, held, reason)
	}
	if c.Timed && c.WaitNS+c.RunnableNS > 0 {
		s.noteCall(t, c, at.key.place, held, reason)
	}
	if c.Blocks > 0 {
		blocked := s.count(siteKey{kind: profile.KindSwitch, name: t.name}, &c.Event, c.Blocks)
		blocked.addWait(c.WaitNS, c.Weight)
		s.addWaiting(blocked, t, c, held, reason)
		object.count, object.bytes = c.Blocks*c.Weight, 0
		blocked.objects.add(&object)
	}
}

func (s *Sites) addWaiting(at *site, t *callType, c *Call, held bool, reason string) {
	if held {
		at.held = increased(at.held, reason, c.WaitNS*c.Weight)
	}
	at.addWaker(s.wakerOf(t, c), wakerSum{c.Weight, c.WaitNS * c.Weight})
}

// AddFault counts a page fault, and the switch that it took if it waited.
func (s *Sites) AddFault(f *Fault) {
	key := siteKey{kind: profile.KindFault, name: "minor"}
	if f.Major {
		key.name = "major"
	}
	at := s.count(key, &f.Event, 1)
	if f.FileBacked {
		at.mark(profile.TraitFileBacked, f.Weight)
	}
	if s.released.holds(f.PID, f.Address) {
		at.mark(profile.TraitRemapped, f.Weight)
	}
	if f.WaitNS > 0 {
		at.addWait(f.WaitNS, f.Weight)
		blocked := s.count(siteKey{kind: profile.KindSwitch, name: "fault"}, &f.Event, 1)
		blocked.addWait(f.WaitNS, f.Weight)
		at.held, blocked.held = increased(at.held, profile.ReasonDisk, f.WaitNS*f.Weight), increased(blocked.held, profile.ReasonDisk, f.WaitNS*f.Weight)
		s.stalls.remember(moment{f.TimeNS - f.WaitNS, f.TimeNS, f.WaitNS * f.Weight, f.PID, f.TID, f.Thread, profile.CauseBlocked, "", profile.ReasonDisk, at.key.place, wakerKey{}})
	}
}

// AddSignal counts a delivered signal.
func (s *Sites) AddSignal(sig *Signal) {
	key := siteKey{kind: profile.KindSignal, name: abi.SignalName(sig.Number), cause: abi.SignalCause(sig.Number, sig.Code)}
	s.count(key, &sig.Event, 1)
}

func (s *Sites) typeOf(convention abi.ABI, nr int) *callType {
	id := callID{convention, nr}
	if t := s.types[id]; t != nil {
		return t
	}
	name := abi.Name(convention, nr)
	if len(s.types) >= maxCallTypes && strings.HasPrefix(name, "syscall_") {
		return &callType{Operands: abi.OperandsOf(""), name: profile.OtherSyscalls}
	}
	t := &callType{abi.OperandsOf(name), name, abi.BaseName(name), profile.Selectors(abi.BaseName(name))}
	s.types[id] = t
	return t
}

// count adds n crossings for each event that e stands for, and returns their site.
func (s *Sites) count(key siteKey, e *Event, n int64) *site {
	key.place = s.places.of(e.Trace)
	at := s.sites[key]
	if at == nil && len(s.sites) >= maxSites && s.Live {
		keepRecent(s.sites, func(at *site) int64 { return at.lastNS })
	} else if at == nil && len(s.sites) >= maxSites {
		s.overflowed += n * e.Weight
		key.place = elsewhere
		at = s.sites[key]
	}
	if at == nil {
		s.serial++
		at = &site{key: key, serial: s.serial}
		s.sites[key] = at
	}
	if at.lastNS = e.TimeNS; n == 0 {
		return at
	}
	at.count += n * e.Weight
	at.estimated = at.estimated || e.Weight != 1
	at.truncated = at.truncated || e.Trace.Truncated || key.place == elsewhere
	at.addThread(e.Thread, n*e.Weight)
	return at
}

// List returns the sites, the busiest first. The caller owns all but their stacks, which it must not change.
// Stacks that differ in addresses alone, as those of an unrolled loop do, make one site.
func (s *Sites) List() []profile.Site {
	type identity struct {
		kind               profile.Kind
		name, cause, stack string
	}
	merged := make([]*site, 0, len(s.sites))
	indexes := make(map[identity]int, len(s.sites))
	for _, at := range slices.SortedFunc(maps.Values(s.sites), func(a, b *site) int { return cmp.Compare(a.serial, b.serial) }) {
		id := identity{at.key.kind, at.key.name, at.key.cause, s.places.name(at.key.place).digest}
		i, known := indexes[id]
		if !known {
			i, indexes[id] = len(merged), len(merged)
			merged = append(merged, &site{key: at.key})
		}
		merged[i].merge(at)
	}
	s.nameKernel()
	list := make([]profile.Site, 0, len(merged))
	for _, at := range merged {
		if at.count == 0 && !at.hasWait {
			continue // only the CPU sampler has been there
		}
		out := at.export(s.places.name(at.key.place))
		if s.StallNS > 0 {
			out.Idle, out.WokenBy = new(at.waitNS > 2*out.HeldNS), s.places.listWakers(at.wakers)
			out.Inside, out.KernelStacks = s.inside(at)
		}
		list = append(list, out)
	}
	slices.SortStableFunc(list, func(a, b profile.Site) int { return cmp.Compare(b.Count, a.Count) })
	return list
}

// Warnings says what did not fit. No total is short because of it.
func (s *Sites) Warnings() []string {
	if s.overflowed == 0 {
		return nil
	}
	return []string{fmt.Sprintf("more than %s distinct stacks: %s are listed under %s, without a line",
		units.Count(maxSites), units.Plural(s.overflowed, "crossing"), profile.Other)}
}
