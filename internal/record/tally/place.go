package tally

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

// A place is a stack with its names. Naming is slow, so it waits until a list is asked for.
type place struct {
	frames     []profile.Frame
	own        profile.Frame
	language   string
	hint       string
	background bool
	// digest is equal for places with equal frames.
	digest string
}

func locate(resolver *stacks.Resolver, key siteKey) *place {
	switch {
	case key.overflow:
		return &place{frames: []profile.Frame{}, own: profile.Frame{Function: profile.Other}, digest: profile.Other}
	case key.stack == 0:
		return &place{frames: []profile.Frame{}}
	}
	p := &place{
		frames:     resolver.Frames(key.stack),
		language:   resolver.Language(key.stack),
		hint:       resolver.Hint(key.stack),
		background: resolver.Background(key.stack),
	}
	p.own = OwnFrame(p.frames)
	digest := sha256.New()
	for _, frame := range p.frames {
		fmt.Fprint(digest, frame.Function, "\x00", frame.File, "\x00", frame.Module, "\x00", frame.Line, "\x00")
	}
	p.digest = string(digest.Sum(nil))
	return p
}

// goPlumbing matches the functions of Go's that say little about why a call was made: first all
// of them, and then only those that every call passes through.
var goPlumbing = []*regexp.Regexp{
	regexp.MustCompile(`^(internal/.*|syscall|runtime|os|net|io|bufio|sync|time)\.`),
	regexp.MustCompile(`^(internal/.*|syscall)\.`),
}

// OwnFrame returns the innermost frame of the user's, or failing that the nearest thing to one.
func OwnFrame(frames []profile.Frame) profile.Frame {
	for _, origin := range []profile.Origin{profile.OriginOwn, profile.OriginLibrary} {
		if i := slices.IndexFunc(frames, func(f profile.Frame) bool { return f.Origin == origin }); i >= 0 {
			return frames[i]
		}
	}
	for _, plumbing := range goPlumbing {
		if i := slices.IndexFunc(frames, func(f profile.Frame) bool { return !plumbing.MatchString(f.Function) }); i >= 0 {
			return frames[i]
		}
	}
	if len(frames) == 0 {
		return profile.Frame{}
	}
	return frames[0]
}
