package render

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/advise"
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
	}
	return describePlace(site.Place(), width)
}

// describePlace gives both ends of a stack, as in "add db.py:3, through sqlite3". To fit a width, it
// gives up callers and then the library before it cuts a name.
func describePlace(p profile.Place, width int) string {
	const fewestNames = 2
	var through string
	if p.Through != "" {
		through = ", through " + p.Through
	}
	chain := []string{place(p.Function, p.File, p.Line)}
	if p.File == "" {
		chain = callChain(p)
	}
	fits := func() bool { return cells.StringWidth(strings.Join(chain, calledBy)+through) <= width }
	for len(chain) > fewestNames && !fits() {
		chain = chain[:len(chain)-1]
	}
	if !fits() {
		through = ""
	}
	return shorten(strings.Join(chain, calledBy)+through, width)
}

func chainOf(site *profile.Site) []string { return callChain(site.Place()) }

// callChain returns a place's function and its nearest named callers: without a file, they are
// what lets a reader find it.
func callChain(site profile.Place) []string {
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

// lacksDebugInfo reports whether building with -g would give the site a line. It would not for a
// script, whose interpreter is all that gets compiled.
func lacksDebugInfo(site *profile.Site) bool {
	scripted := func(f profile.Frame) bool { return f.IsScript() || profile.IsInterpreter(f.Module) }
	return site.File == "" && !slices.ContainsFunc(site.Stack, scripted) && slices.ContainsFunc(site.Stack, func(f profile.Frame) bool {
		return f.Function == site.Function && f.Origin == profile.OriginOwn && f.Module != profile.GeneratedModule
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
func shortFunction(function string) string { return advise.ShortFunction(function) }
