package diff

import (
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/toll"
	"github.com/ringtoll/ringtoll/internal/report/advise"
)

// A side measures one of the two profiles.
type side struct {
	p        *profile.Profile
	requests int64
	divisor  float64
	prices   profile.Prices
	hasToll  bool
}

func newSide(p *profile.Profile, basis Basis, requests int64) *side {
	s := &side{p: p, divisor: 1, prices: p.Prices}
	switch basis {
	case Second:
		s.divisor = float64(p.DurationNS) / 1e9
	case Request:
		s.requests, s.divisor = requests, float64(requests)
	case Reply, Exchange:
		s.requests = unitsOf(p, basis)
		s.divisor = float64(s.requests)
	}
	return s
}

func (s *side) recording() Recording {
	return Recording{s.p.Target.Name, s.p.Backend, s.p.DurationNS, s.p.Complete, s.requests}
}

// A key is what makes a row the same on both sides.
type key struct {
	kind           profile.Kind
	name, function string
}

type amount struct {
	total     int64
	tollNS    float64
	estimated bool
}

func (s *side) figure(kind profile.Kind, a amount) *Figure {
	f := &Figure{Total: a.total, Value: float64(a.total) / s.divisor, Estimated: a.estimated}
	if s.hasToll && (kind == profile.KindSyscall || kind == profile.KindFault || kind == profile.KindInterrupt) {
		f.TollNS = new(a.tollNS / s.divisor)
	}
	return f
}

// An entry is one side of a row that both sides always have.
type entry struct {
	key
	*Figure
}

func (s *side) times() []entry {
	entries := []entry{{key: key{name: "toll"}}, {key: key{name: "cpu"}}, {key: key{name: "waiting"}}, {key: key{name: "runnable"}}, {key: key{name: "held"}}}
	if heldNS, seen := advise.HeldNS(s.p); seen {
		entries[4].Figure = s.figure("", amount{total: int64(heldNS), estimated: true})
	}
	if s.hasToll {
		entries[0].Figure = s.figure("", amount{total: int64(toll.Of(&s.p.Totals, s.prices).NS()), estimated: true})
	}
	if t := s.p.Totals.Time; t != nil {
		entries[1].Figure = s.figure("", amount{total: max(0, t.OnCPUNS-t.ObserverNS), estimated: t.ObserverNS > 0})
		entries[2].Figure = s.figure("", amount{total: t.BlockedNS})
		entries[3].Figure = s.figure("", amount{total: t.RunnableNS})
	}
	return entries
}

func (s *side) kinds() (entries []entry) {
	t := toll.Of(&s.p.Totals, s.prices)
	tolls := map[profile.Kind]float64{profile.KindSyscall: t.SyscallNS, profile.KindFault: t.FaultNS, profile.KindInterrupt: t.InterruptNS}
	for _, kind := range profile.Kinds {
		e := entry{key: key{kind: kind, name: string(kind)}}
		if n, seen := s.p.Totals.Total(kind); seen {
			e.Figure = s.figure(kind, amount{total: n, tollNS: tolls[kind]})
		}
		entries = append(entries, e)
	}
	return entries
}

func (s *side) calls() map[key]amount {
	amounts := map[key]amount{}
	for i := range s.p.Totals.Syscalls {
		call := &s.p.Totals.Syscalls[i]
		k := key{kind: profile.KindSyscall, name: call.Name}
		amounts[k] = amount{total: amounts[k].total + call.Count, tollNS: amounts[k].tollNS + toll.Syscall(call, s.prices)}
	}
	return amounts
}

func (s *side) functions() map[key]amount {
	amounts := map[key]amount{}
	for i := range s.p.Sites {
		site := &s.p.Sites[i]
		k := key{site.Kind, site.Name, functionOf(site)}
		sum := amounts[k]
		amounts[k] = amount{sum.total + site.Count, sum.tollNS + toll.Site(site, s.prices), sum.estimated || site.Estimated}
	}
	return amounts
}

// sees reports whether a row that the profile lacks means none. A backend may count a kind and
// still have no sites for it.
func (s *side) sees(k key, kindsWithRows map[profile.Kind]bool) bool {
	n, seen := s.p.Totals.Total(k.kind)
	return seen && (n == 0 || kindsWithRows[k.kind])
}

// functionOf names a site in a way that survives a rebuild, which offsets do not.
func functionOf(site *profile.Site) string {
	switch {
	case site.Background:
		return profile.BackgroundLabel
	case site.Function == "":
		return "(no stack)"
	case withoutOffset(site.Function) == site.Function:
		return site.Function
	}
	for _, frame := range site.Stack {
		if frame.Origin == profile.OriginOwn && withoutOffset(frame.Function) == frame.Function {
			return frame.Function
		}
	}
	return withoutOffset(site.Function)
}

func withoutOffset(function string) string {
	module, _, _ := strings.Cut(function, "+0x")
	return module
}
