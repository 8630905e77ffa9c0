package watch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/observe/target"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
	"github.com/ringtoll/ringtoll/internal/stacks"
)

const (
	maxEntries     = 1 << 18 // beyond this, stacks are no longer told apart by thread
	maxSites       = 1000    // named for each rule and crossing
	maxThreadNames = 12
)

// glimpse stands for a look at a stack that is no crossing.
var glimpse = scope.Key{}

// A ledger takes what either backend observes, and sorts it into the rules' scopes at the end.
// Until then it reads no symbols, which would hold the backend up.
type ledger struct {
	rules    []scope.Scope
	resolver *stacks.Resolver
	counts   map[entry]int64
	// spans say when the threads that match each rule lived, and threads what each is named now.
	spans       []span
	threads     map[any]naming
	threadNames []string
	functions   map[string]*stacks.Function
	wires       *tripwires
	// certain are the rules whose tripwires lay across every way in. It is set at the end.
	certain ruleSet
	exits
}

// An entry is what crossings that need not be told apart have in common.
type entry struct {
	rules    ruleSet
	crossing scope.Key
	thread   string
	// trace is zero if the stack is not known. stackless says that there was none to know.
	trace     stacks.Trace
	stackless bool
	// early are the rules whose function had not been entered yet, as far as its tripwire knew.
	early ruleSet
}

type span struct {
	matched     bool
	first, last time.Duration
}

type naming struct {
	rules ruleSet
	since time.Duration
}

func newLedger(t target.Target, rules []scope.Scope) *ledger {
	return &ledger{
		rules: rules, counts: map[entry]int64{}, spans: make([]span, len(rules)), threads: map[any]naming{},
		functions: map[string]*stacks.Function{}, exits: exits{target: t},
	}
}

func (l *ledger) add(e entry, count int64) {
	if e.rules == 0 || count <= 0 {
		return
	}
	e.trace.Used, e.trace.Unmapped = 0, false
	if len(l.counts) >= maxEntries {
		e.thread = "..."
	}
	l.counts[e] += count
}

// named notes that a thread has had a name since a time, and which rules match that.
func (l *ledger) named(thread any, name string, rules ruleSet, at time.Duration) {
	l.ended(thread, at)
	l.threads[thread] = naming{rules, at}
	if len(l.threadNames) <= maxThreadNames && !slices.Contains(l.threadNames, name) {
		if len(l.threadNames) == maxThreadNames {
			name = "and others"
		}
		l.threadNames = append(l.threadNames, name)
	}
}

func (l *ledger) ended(thread any, at time.Duration) {
	was := l.threads[thread]
	delete(l.threads, thread)
	for i := range l.spans {
		if s := &l.spans[i]; was.rules.has(i) {
			s.matched = true
			if start := max(was.since, l.rules[i].After); start < at {
				if s.last == 0 || start < s.first {
					s.first = start
				}
				s.last = max(s.last, at)
			}
		}
	}
}

func (l *ledger) function(name string) *stacks.Function {
	if l.functions[name] == nil {
		l.functions[name] = l.resolver.Function(name)
	}
	return l.functions[name]
}

// close fills in a run's scopes. execs is how many programs the target ran.
func (l *ledger) close(run *scope.Run, wanted scope.Wanted, execs int) {
	for thread := range l.threads {
		l.ended(thread, run.Duration)
	}
	l.certain = l.wires.stop()
	run.Losses = append(run.Losses, l.failures...)
	for i := range l.rules {
		seen := l.observation(i, wanted, execs)
		if l.rules[i].In != "" {
			l.describeFunction(i, &seen, execs)
		}
		run.Observations = append(run.Observations, seen)
	}
}

// A placed stack is known to be within a scope, or may be.
type placed struct {
	crossing          scope.Key
	stack             stacks.ID
	truncated, unsure bool
}

type sum struct {
	count   int64
	threads []string
}

func (l *ledger) observation(index int, wanted scope.Wanted, execs int) scope.Observation {
	rule, span := &l.rules[index], l.spans[index]
	seen := scope.Observation{
		Counts: map[scope.Key]int64{}, Unsure: map[scope.Key]int64{},
		Matched: span.matched, Span: max(span.last-span.first, 0), ThreadNames: l.threadNames,
	}
	sums := map[placed]sum{}
	// Whether copies may be hidden is known only once every stack has been looked at.
	for e := range l.counts {
		if rule.In != "" && e.rules.has(index) && e.crossing != glimpse && !e.stackless {
			l.function(rule.In).Above(e.trace)
		}
	}
	for e, count := range l.counts {
		if !e.rules.has(index) || rule.In != "" && e.stackless {
			continue
		}
		answer, stack := stacks.Yes, e.trace.ID
		if rule.In != "" {
			if answer, stack = l.function(rule.In).Above(e.trace); answer == stacks.Yes {
				seen.Function = scope.Seen
			}
		}
		if answer == stacks.Unsure && e.early.has(index) && l.coversAll(index, execs) {
			answer = stacks.No
		}
		switch {
		case answer == stacks.No || e.crossing == glimpse || !rule.Watches(e.crossing):
			continue
		case answer == stacks.Yes:
			seen.Counts[e.crossing] += count
		default:
			seen.Unsure[e.crossing] += count
		}
		if stack != 0 {
			p := placed{e.crossing, stack, e.trace.Truncated, answer == stacks.Unsure}
			sums[p] = sum{sums[p].count + count, withThread(sums[p].threads, e.thread)}
		}
	}
	seen.Sites = l.sites(index, wanted, &seen, sums)
	return seen
}

func withThread(threads []string, name string) []string {
	const most = 4
	if at, known := slices.BinarySearch(threads, name); !known {
		threads = slices.Insert(threads, at, name)
	}
	return threads[:min(len(threads), most)]
}

// sites names the stacks behind the limits that did not hold, and merges those that read alike.
func (l *ledger) sites(index int, wanted scope.Wanted, seen *scope.Observation, sums map[placed]sum) (sites []scope.Site) {
	room := map[scope.Key]int{}
	for _, counts := range []map[scope.Key]int64{seen.Counts, seen.Unsure} {
		for crossing := range counts {
			if wanted(index, crossing, seen) {
				room[crossing] = maxSites
			}
		}
	}
	indexes := map[string]int{}
	for _, p := range slices.SortedFunc(maps.Keys(sums), func(a, b placed) int {
		return cmp.Or(cmp.Compare(sums[b].count, sums[a].count), cmp.Compare(a.stack, b.stack), strings.Compare(a.crossing.Name, b.crossing.Name))
	}) {
		if room[p.crossing] == 0 {
			continue
		}
		room[p.crossing]--
		frames := l.resolver.Frames(p.stack)
		identity := fmt.Sprint(p.crossing, p.unsure, frames)
		at, known := indexes[identity]
		if !known {
			at, indexes[identity] = len(sites), len(sites)
			own := profile.PlaceOf(frames)
			sites = append(sites, scope.Site{
				Crossing: p.crossing, Key: p.crossing.String(), Function: own.Function, File: own.File, Line: own.Line,
				Stack: frames, Truncated: p.truncated, Unsure: p.unsure, Background: l.resolver.Background(p.stack),
			})
		}
		sites[at].Count += sums[p].count
		for _, thread := range sums[p].threads {
			sites[at].Threads = withThread(sites[at].Threads, thread)
		}
	}
	slices.SortStableFunc(sites, func(a, b scope.Site) int { return cmp.Compare(b.Count, a.Count) })
	return sites
}

func (l *ledger) describeFunction(index int, seen *scope.Observation, execs int) {
	function := l.function(l.rules[index].In)
	seen.HiddenIn = function.HiddenIn()
	switch inScope, atAll := l.wires.entered(); {
	case seen.Function == scope.Seen, inScope.has(index):
		seen.Function = scope.Seen
	case len(function.Modules()) == 0:
		seen.Function = scope.Missing
		seen.Hint = cmp.Or(function.Hint(), "; a stripped or inlined one needs debug information (-g, or --debug-dir)")
	case atAll.has(index):
		seen.Function = scope.Entered
	case l.coversAll(index, execs):
		seen.Function = scope.NeverRan
	default:
		seen.Function = scope.NotSeen
	}
}

// coversAll reports whether a rule's tripwire lay across every way into its function. Another
// program, or another file, has a copy of its own.
func (l *ledger) coversAll(index, execs int) bool {
	function := l.function(l.rules[index].In)
	return l.certain.has(index) && execs == 1 && len(function.Modules()) == 1 && function.HiddenIn() == ""
}
