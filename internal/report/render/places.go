package render

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
)

const calledBy = " < "

func (l *line) place() string { return l.placeWithin(math.MaxInt) }

// placeWithin names the line, and gives up callers before it cuts a name.
func (l *line) placeWithin(width int) string {
	site := l.commonest
	switch {
	case site.Background:
		return profile.BackgroundLabel
	case site.Function == "":
		return "(no stack)"
	case site.File != "":
		return shorten(place(site.Function, site.File, site.Line), width)
	}
	chain := chainOf(site)
	for len(chain) > 2 && cells.StringWidth(strings.Join(chain, calledBy)) > width {
		chain = chain[:len(chain)-1]
	}
	return shorten(strings.Join(chain, calledBy), width)
}

// chainOf returns a site's function and its nearest named callers: without a file, they are what
// lets a reader find it.
func chainOf(site *profile.Site) []string {
	const longest = 3
	chain := []string{shortFunction(site.Function)}
	at := slices.IndexFunc(site.Stack, func(f profile.Frame) bool { return f.Function == site.Function })
	if at < 0 {
		return chain
	}
	if frame := site.Stack[at]; frame.Origin == profile.OriginRuntime && frame.Module != "" && isNamed(frame.Function) {
		chain[0] += " in " + path.Base(frame.Module)
	}
	for _, caller := range site.Stack[at+1:] {
		if len(chain) < longest && isNamed(caller.Function) && caller.Origin != profile.OriginRuntime {
			chain = append(chain, shortFunction(caller.Function))
		}
	}
	return chain
}

func lacksDebugInfo(site *profile.Site) bool {
	return site.File == "" && slices.ContainsFunc(site.Stack, func(f profile.Frame) bool {
		return f.Function == site.Function && f.Origin == profile.OriginOwn
	})
}

func isNamed(function string) bool { return function != "" && !strings.Contains(function, "+0x") }

func place(function, file string, line int) string {
	if file == "" {
		return shortFunction(function)
	}
	return listed(" ", shortFunction(function), position(path.Base(file), line))
}

func position(file string, line int) string {
	if file == "" || line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// shortFunction drops the directories from a Go function's import path.
func shortFunction(function string) string {
	end := strings.IndexAny(function, "([< :")
	if end < 0 {
		end = len(function)
	}
	return function[strings.LastIndexByte(function[:end], '/')+1:]
}
