package tally

import (
	"crypto/sha256"
	"fmt"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// A place is a stack with its names. Naming is slow, so it waits until a list is asked for.
type place struct {
	profile.Place
	language   string
	hint       string
	background bool
	// digest is equal for places with equal frames.
	digest string
}

func locate(resolver *stacks.Resolver, key siteKey) *place {
	switch {
	case key.overflow:
		return &place{Place: profile.Place{Function: profile.Other, Stack: []profile.Frame{}}, digest: profile.Other}
	case key.stack == 0:
		return &place{Place: profile.PlaceOf(nil)}
	}
	p := &place{
		Place:      profile.PlaceOf(resolver.Frames(key.stack)),
		language:   resolver.Language(key.stack),
		hint:       resolver.Hint(key.stack),
		background: resolver.Background(key.stack),
	}
	digest := sha256.New()
	for _, frame := range p.Stack {
		fmt.Fprint(digest, frame.Function, "\x00", frame.File, "\x00", frame.Module, "\x00", frame.Line, "\x00")
	}
	p.digest = string(digest.Sum(nil))
	return p
}
