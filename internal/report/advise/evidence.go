package advise

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/profile"
)

// evidence is what a finding's remedy is chosen by. All but the language have one item to a line.
type evidence struct{ language, frames, programs, objects string }

// A remedy is a fix, for the findings whose evidence matches all of its patterns.
type remedy struct {
	// language must match whole. frames are "FUNCTION FILE MODULE", of code that is not the user's.
	// programs are the names of the target and its processes, and objects what the calls acted on.
	language, frames, programs, objects string
	// catch may be left to the topic's last remedy, which has no patterns.
	fix, catch string
}

func remedyFor(topic string, e evidence) remedy {
	list := remedies[topic]
	matches := func(pattern, text string) bool {
		return pattern == "" || regexp.MustCompile("(?m)"+pattern).MatchString(text)
	}
	general := list[len(list)-1]
	for _, r := range list {
		inLanguage := r.language == "" || slices.Contains(strings.Split(r.language, "|"), e.language)
		if inLanguage && matches(r.frames, e.frames) && matches(r.programs, e.programs) && matches(r.objects, e.objects) {
			r.catch = cmp.Or(r.catch, general.catch)
			return r
		}
	}
	return general
}

func (a *analysis) evidence(r *report) (e evidence) {
	stack := r.at.Stack
	if calls := r.blamed.byCall(); len(calls) > 0 {
		e.language, stack = calls[0][0].Language, slices.Concat(stack, calls[0][0].Stack)
		for _, o := range calls[0][0].Objects {
			e.objects += o.Name + "\n"
		}
	}
	if e.language == "" || len(r.blamed.own()) == 0 {
		e.language = cmp.Or(a.mainLanguage(), e.language)
	}
	for _, f := range stack {
		if f.Origin != profile.OriginOwn {
			e.frames += f.Function + " " + f.File + " " + f.Module + "\n"
		}
	}
	programs := map[string]bool{a.Target.Name: !a.Target.Host}
	onThreads := r.blamed.threadNames()
	for i := range a.Threads {
		if t := &a.Threads[i]; onThreads[t.Name] {
			programs[cmp.Or(t.Process, t.Name)] = true
		}
	}
	for name, included := range programs {
		if included {
			e.programs += name + "\n"
		}
	}
	return e
}

// mainLanguage is that of most of the user's crossings and code.
func (a *analysis) mainLanguage() string {
	counts := map[string]int64{}
	for _, s := range a.all.own() {
		counts[s.Language]++
	}
	for i := range a.CPU {
		if isOwn(a.CPU[i].Stack) {
			counts[a.CPU[i].Language]++
		}
	}
	delete(counts, "")
	language, _ := commonest(counts)
	return language
}

// clientEntry matches the functions through which a request enters a client that sends it later, or
// on another goroutine or thread.
var clientEntry = regexp.MustCompile(`^net/http\.\(\*Client\)|^database/sql\.|grpc\.\(\*ClientConn\)|node:(_http_client|https?|net)$|undici|` +
	`java\.net\.http|okhttp3|aiohttp/client|httpx/_client|asyncio/streams`)

// askedAt returns the user's line behind a request that was sent from a place. If its own stack has
// none, that is the line most often seen, for any reason, to call into a client.
func (a *analysis) askedAt(sentFrom profile.Place) profile.Place {
	if isOwn(sentFrom.Stack) {
		return sentFrom
	}
	seen, best := map[string]int{}, sentFrom
	most := 0
	consider := func(p profile.Place) {
		callees := p.Stack[:profile.OwnIndex(p.Stack)]
		if !isOwn(p.Stack) || !slices.ContainsFunc(callees, func(f profile.Frame) bool {
			return clientEntry.MatchString(f.Function) || clientEntry.MatchString(f.File)
		}) {
			return
		}
		// Loading the client's module passes through its files too.
		if slices.ContainsFunc(callees, func(f profile.Frame) bool { return f.Function == "require" || strings.Contains(f.File, "importlib") }) {
			return
		}
		if seen[lineName(p)]++; seen[lineName(p)] > most {
			best, most = p, seen[lineName(p)]
		}
	}
	for _, s := range a.all {
		consider(s.Place())
	}
	for i := range a.CPU {
		consider(a.CPU[i].Place)
	}
	return best
}
