package tally

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// A place is a stack. Naming it is slow, so that waits until a list is asked for.
type place struct {
	id    stacks.ID
	names *names
	// wait is what its functions say of a wait there, once that has been asked.
	wait *waitSense
}

type names struct {
	profile.Place
	language, hint string
	background     bool
	// digest is equal for places with equal frames.
	digest string
}

// places holds one for each stack that has been met.
type places struct {
	resolver *stacks.Resolver
	byID     map[stacks.ID]*place
}

// elsewhere stands for the stacks that a full table had no room for.
var elsewhere = &place{names: &names{Place: profile.Place{Function: profile.Other, Stack: []profile.Frame{}}, digest: profile.Other}, wait: &waitSense{}}

func (ps *places) of(trace stacks.Trace) *place {
	p := ps.byID[trace.ID]
	if p == nil {
		p = &place{id: trace.ID}
		ps.byID[trace.ID] = p
	}
	return p
}

func (ps *places) name(p *place) *names {
	if p.names != nil {
		return p.names
	}
	r := ps.resolver
	if p.names = (&names{Place: profile.PlaceOf(nil)}); p.id == 0 {
		return p.names
	}
	*p.names = names{Place: profile.PlaceOf(r.Frames(p.id)), language: r.Language(p.id), hint: r.Hint(p.id), background: r.Background(p.id)}
	digest := sha256.New()
	for _, frame := range p.names.Stack {
		fmt.Fprint(digest, frame.Function, "\x00", frame.File, "\x00", frame.Module, "\x00", frame.Line, "\x00")
	}
	p.names.digest = string(digest.Sum(nil))
	return p.names
}

func (ps *places) sense(p *place) waitSense {
	if p.wait == nil {
		p.wait = new(senseOf(ps.resolver.Symbols(p.id)))
	}
	return *p.wait
}

// keepRecent drops the half of a table that has gone unused for longest.
func keepRecent[K comparable, V any](table map[K]V, lastNS func(V) int64) {
	keys := slices.SortedFunc(maps.Keys(table), func(a, b K) int { return cmp.Compare(lastNS(table[a]), lastNS(table[b])) })
	for _, key := range keys[:len(keys)/2] {
		delete(table, key)
	}
}
