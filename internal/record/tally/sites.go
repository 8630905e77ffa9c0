package tally

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
	resolver *stacks.Resolver
	sites    map[siteKey]*site
	order    []*site
	types    map[callID]*callType
	released releases
	// overflowed counts the events that found no room for their stack.
	overflowed int64
}

type siteKey struct {
	kind        profile.Kind
	name, cause string
	stack       stacks.ID
	overflow    bool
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
	return &Sites{resolver: resolver, sites: map[siteKey]*site{}, types: map[callID]*callType{}, released: releases{}}
}

// AddCall counts a syscall, and the switches within it.
func (s *Sites) AddCall(c *Call) {
	t := s.typeOf(c)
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

	if c.Blocks > 0 {
		blocked := s.count(siteKey{kind: profile.KindSwitch, name: t.name}, &c.Event, c.Blocks)
		blocked.addWait(c.WaitNS, c.Weight)
		object.count, object.bytes = c.Blocks*c.Weight, 0
		blocked.objects.add(&object)
	}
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
		s.count(siteKey{kind: profile.KindSwitch, name: "fault"}, &f.Event, 1).addWait(f.WaitNS, f.Weight)
	}
}

// AddSignal counts a delivered signal.
func (s *Sites) AddSignal(sig *Signal) {
	key := siteKey{kind: profile.KindSignal, name: abi.SignalName(sig.Number), cause: abi.SignalCause(sig.Number, sig.Code)}
	s.count(key, &sig.Event, 1)
}

func (s *Sites) typeOf(c *Call) *callType {
	id := callID{c.ABI, c.Nr}
	if t := s.types[id]; t != nil {
		return t
	}
	name := abi.Name(c.ABI, c.Nr)
	if len(s.types) >= maxCallTypes && strings.HasPrefix(name, "syscall_") {
		return &callType{Operands: abi.OperandsOf(""), name: profile.OtherSyscalls}
	}
	t := &callType{abi.OperandsOf(name), name, abi.BaseName(name), profile.Selectors(abi.BaseName(name))}
	s.types[id] = t
	return t
}

// count adds n crossings for each event that e stands for, and returns their site.
func (s *Sites) count(key siteKey, e *Event, n int64) *site {
	key.stack = e.Trace.ID
	at := s.sites[key]
	if at == nil && len(s.sites) >= maxSites {
		s.overflowed += n * e.Weight
		key.stack, key.overflow = 0, true
		at = s.sites[key]
	}
	if at == nil {
		at = &site{key: key}
		s.sites[key] = at
		s.order = append(s.order, at)
	}
	at.count += n * e.Weight
	at.estimated = at.estimated || e.Weight != 1
	at.truncated = at.truncated || e.Trace.Truncated || key.overflow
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
	merged := make([]*site, 0, len(s.order))
	indexes := make(map[identity]int, len(s.order))
	for _, at := range s.order {
		if at.place == nil {
			at.place = locate(s.resolver, at.key)
		}
		id := identity{at.key.kind, at.key.name, at.key.cause, at.place.digest}
		i, known := indexes[id]
		if !known {
			i, indexes[id] = len(merged), len(merged)
			merged = append(merged, &site{key: at.key, place: at.place})
		}
		merged[i].merge(at)
	}
	list := make([]profile.Site, len(merged))
	for i, at := range merged {
		list[i] = at.export()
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
