// Package cost prices a filter: which calls the kernel caches, what the others run, and how long that takes here.
package cost

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/seccomp"
	"github.com/ringtoll/ringtoll/internal/seccomp/compile"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
	"github.com/ringtoll/ringtoll/internal/seccomp/workload"
)

const (
	// worthChanging is the share of a workload's CPU time from which a saving is worth having.
	worthChanging = 0.01
	// maxPaths bounds the path lengths that are timed. The others take the time of the next longer one.
	maxPaths = 24
)

// A Report is what a filter costs. Times are nanoseconds added to a call, against no filter.
type Report struct {
	File         string `json:"file"`
	Instructions int    `json:"instructions"`
	// EmptyCallNS is a whole call with no filter, for scale.
	EmptyCallNS float64 `json:"empty_call_ns"`
	CachedNS    float64 `json:"cached_ns"`
	// Calls has the workload's calls, or without a workload every call of the native ABI.
	Calls []Call `json:"calls"`
	// Chain is set for a profile, which a runtime would compile in its own way.
	Chain    *Chain `json:"chain"`
	Workload *Total `json:"workload"`
	// WorthChanging is null when that depends on a workload, and none was given.
	WorthChanging *bool    `json:"worth_changing"`
	Verdict       string   `json:"verdict"`
	Warnings      []string `json:"warnings"`

	native abi.ABI
}

// A Call is the price of one syscall, averaged over its recorded arguments.
type Call struct {
	Name         string        `json:"name"`
	ABI          string        `json:"abi"`
	Count        int64         `json:"count,omitempty"`
	Action       filter.Action `json:"action"` // for the commonest arguments
	Cached       bool          `json:"cached"`
	Instructions float64       `json:"instructions"`
	NS           float64       `json:"ns"`

	samples []compile.Sample
}

// A Chain models libseccomp's default layout, which tests every number before the uncached ones.
type Chain struct {
	Instructions int     `json:"instructions"`
	NS           float64 `json:"ns"`
	Estimated    bool    `json:"estimated"`
}

// A Total is the price of a workload: its counts times the measured prices.
type Total struct {
	Calls        int64   `json:"calls"`
	CachedCalls  int64   `json:"cached_calls"`
	Instructions float64 `json:"instructions"`
	NS           float64 `json:"ns"`
	// AvoidableNS is the most that caching every call would save, and AvoidableShare that over the CPU time.
	AvoidableNS    float64 `json:"avoidable_ns"`
	AvoidableShare float64 `json:"avoidable_share"`
	Estimated      bool    `json:"estimated"`
}

// Price measures a filter on this machine. w may be nil.
func Price(source *seccomp.Source, w *workload.Workload) (*Report, error) {
	program, err := source.Filter(w.Samples())
	if err != nil {
		return nil, err
	}
	r := &Report{File: source.Path, Instructions: len(program), Calls: []Call{}, Warnings: []string{}, native: source.Host.Native}
	if w == nil {
		r.addEveryCall(program, source.Host.Native)
	} else {
		for _, call := range w.Calls {
			r.Calls = append(r.Calls, Call{Name: call.Name, ABI: call.ABI.String(), Count: call.Count, samples: call.Samples()})
		}
	}
	if p := source.Policy; p != nil {
		const preamble = 5                                                                                   // the tests of the architecture, and the return
		r.Chain = &Chain{Instructions: preamble + len(p.Rules[filter.Arch(p.Host.Native)]), Estimated: true} // x32's calls share the chain
	}
	if err := r.measure(program); err != nil {
		return nil, err
	}
	if mode, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); mode != 0 {
		r.Warnings = append(r.Warnings, "ringtoll itself runs under a filter, so these times leave out the cost of having one at all")
	}
	if w != nil {
		r.total(w)
	}
	r.judge()
	return r, nil
}

// addEveryCall gives each call the smallest arguments with which it is allowed, if there are any.
func (r *Report) addEveryCall(program filter.Program, native abi.ABI) {
	space := meaning.NewSpace()
	allowed := space.Where(space.OfProgram(program), filter.Action.Runs)
	for _, name := range abi.Names(native) {
		call, _ := filter.Named(native, name)
		if space.Err() == nil && space.For(allowed, call) != meaning.None {
			call = space.ExampleOf(allowed, call)
		}
		r.Calls = append(r.Calls, Call{Name: name, ABI: native.String(), samples: []compile.Sample{{Call: call, Count: 1}}})
	}
}

func (r *Report) measure(program filter.Program) error {
	examples := map[int]filter.Call{}
	for _, call := range r.Calls {
		for _, sample := range call.samples {
			if steps := program.Run(sample.Call).Executed(); steps > 0 {
				examples[steps] = cmp.Or(examples[steps], sample.Call)
			}
		}
	}
	lengths := thinned(slices.Sorted(maps.Keys(examples)))
	var filters []filter.Program
	for _, steps := range lengths {
		filters = append(filters, Rehearsal(program, examples[steps]))
	}
	filters = append(filters, allowAll)
	if r.Chain != nil {
		filters = append(filters, chain(r.Chain.Instructions))
	}
	bare, added, err := Measure(filters)
	if err != nil {
		return fmt.Errorf("measuring: %w", err)
	}
	r.EmptyCallNS, r.CachedNS = bare, added[len(lengths)]
	if r.Chain != nil {
		r.Chain.NS = added[len(lengths)+1]
	}
	for i := range r.Calls {
		r.Calls[i].price(program, func(steps int) float64 {
			if steps == 0 {
				return r.CachedNS
			}
			timed, _ := slices.BinarySearch(lengths, steps)
			return added[timed]
		})
	}
	return nil
}

// thinned returns at most maxPaths of some lengths, evenly spread and with the last among them.
func thinned(lengths []int) (kept []int) {
	n := min(len(lengths), maxPaths)
	for i := range n {
		kept = append(kept, lengths[(i+1)*len(lengths)/n-1])
	}
	return kept
}

func (c *Call) price(program filter.Program, nsOf func(steps int) float64) {
	var all, most float64
	for _, sample := range c.samples {
		result, count := program.Run(sample.Call), max(sample.Count, 1e-9)
		if count > most {
			most, c.Action, c.Cached = count, result.Action, result.Cached
		}
		all += count
		c.Instructions += count * float64(result.Executed())
		c.NS += count * nsOf(result.Executed())
	}
	c.Instructions /= all
	c.NS /= all
}

// worstNS returns what an uncached call may cost, also when a runtime lays the filter out.
func (r *Report) worstNS(call Call) float64 {
	if r.Chain != nil {
		return max(call.NS, r.Chain.NS)
	}
	return call.NS
}

func (r *Report) total(w *workload.Workload) {
	t := &Total{Estimated: true}
	for _, call := range r.Calls {
		count := float64(call.Count)
		t.Calls += call.Count
		t.Instructions += count * call.Instructions
		t.NS += count * call.NS
		if call.Cached {
			t.CachedCalls += call.Count
		} else {
			t.AvoidableNS += count * max(r.worstNS(call)-r.CachedNS, 0)
		}
	}
	// ptrace inflates every time that it records. The calls' bare price is a floor for any backend.
	var onCPU float64
	for _, recording := range w.Recordings {
		if spent := recording.Totals.Time; spent != nil && recording.Backend != profile.BackendPtrace {
			onCPU += float64(spent.OnCPUNS - spent.ObserverNS)
		}
	}
	t.AvoidableShare = t.AvoidableNS / max(onCPU, float64(t.Calls)*r.EmptyCallNS, 1)
	r.Workload = t
	if short := w.Short(); short != nil {
		r.Warnings = append(r.Warnings, short.Path+" is incomplete, so its counts may be short")
	}
}
