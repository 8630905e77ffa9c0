// Package compile turns a policy into a classic BPF program, and proves that the two agree.
//
// The program is built as a graph in which equal parts are one node. A search over a word, be it
// the syscall's number or half an argument, is a tree of comparisons chosen to run the fewest
// instructions on the given workload. The number is only ever compared with constants, so the
// kernel can cache every call that is allowed outright.
package compile

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

// A Sample is a call and how often a workload makes it.
type Sample struct {
	Call  filter.Call
	Count float64
}

// How much a layout cares for each kind of call. The recorded calls that run the filter come to 1.
const (
	// cachedShare is for the recorded calls that are cached, which kernels before 5.11 still run.
	cachedShare = 0.05
	// The rest are guesses at calls that no recording showed.
	testedWeight  = 0.01
	allowedWeight = 0.0001
	deniedWeight  = 0.00005
	// sizeWeight is the first price tried for one more instruction in the program.
	sizeWeight = 0.001
)

type compiler struct {
	graph
	policy *policy.Policy
	space  *meaning.Space
	// effort counts the rules looked at while arranging argument tests.
	effort int
	// hopeless is the length of one call's code, once that alone is more than a filter holds.
	hopeless int
}

// Compile returns a program that is proven to act as p does, laid out for a workload, which may be empty.
func Compile(p *policy.Policy, workload []Sample) (filter.Program, error) {
	c := compiler{graph: graph{}, policy: p, space: meaning.NewSpace()}
	root := c.ret(policy.Unlisted)
	for _, arch := range slices.Backward(p.Arches()) {
		root = c.jump(filter.JumpEqual, arch, c.architecture(arch, workload), root, true)
	}
	program := assemble(c.load(filter.WordArch, root))
	if length := max(len(program), c.hopeless); length > filter.MaxInstructions {
		return nil, fmt.Errorf("the filter needs %s instructions or more, and the kernel loads at most %s; test fewer argument values",
			units.Count(length), units.Count(filter.MaxInstructions))
	}
	if err := program.Validate(); err != nil {
		return nil, fmt.Errorf("the compiler made a filter that the kernel would refuse, which is a bug: %w", err)
	}
	space := meaning.NewSpace()
	proof, err := space.Compare(space.OfPolicy(p), space.OfProgram(program), p.Host.Native)
	if err != nil {
		return nil, fmt.Errorf("verifying the compiled filter: %w", err)
	}
	if proof.Relation != meaning.Equivalent {
		return nil, fmt.Errorf("the compiled filter differs from the profile on %v, which is a bug", proof.Differences[0].Call)
	}
	return program, nil
}

// architecture returns the code for all the calls of one architecture.
func (c *compiler) architecture(arch uint32, workload []Sample) *node {
	samples := map[uint32][]Sample{}
	for _, sample := range workload {
		if sample.Call.Arch == arch && sample.Count > 0 {
			samples[sample.Call.Nr] = append(samples[sample.Call.Nr], sample)
		}
	}
	var spans []span
	for _, start := range c.boundaries(arch) {
		spans = append(spans, span{first: start, target: c.call(filter.Call{Arch: arch, Nr: start}, samples[start])})
	}
	spans = closed(spans)
	c.weigh(arch, spans, samples)

	// A faster tree can be a longer one. It may not outgrow a plain list of the calls.
	limit := listLength(spans, c.ret(c.policy.Default))
	price := sizeWeight
	tree := search(spans, price)
	for ; tree.size() > limit && price < 10; tree = search(spans, price) {
		price *= 8
	}
	return c.load(filter.WordNr, c.realize(tree, filter.WordNr))
}

// boundaries returns, in order, every number whose answer may differ from that of the one before.
func (c *compiler) boundaries(arch uint32) []uint32 {
	starts := []uint32{0, abi.X32Bit, 2 * abi.X32Bit, 3 * abi.X32Bit, math.MaxUint32}
	for _, highest := range c.policy.Highest {
		starts = append(starts, highest+1)
	}
	for nr := range c.policy.Rules[arch] {
		starts = append(starts, nr, nr+1)
	}
	slices.Sort(starts)
	return slices.Compact(starts)
}

// call returns the code for one syscall.
func (c *compiler) call(call filter.Call, samples []Sample) *node {
	rules := c.policy.Rules[call.Arch][call.Nr]
	switch {
	case len(rules) == 0 || c.hopeless > 0:
		return c.ret(c.policy.Unmatched(call))
	case c.alwaysAllowed(call, rules):
		return c.ret(filter.Allow)
	}
	code := c.arguments(rules, samples)
	if length := code.size(); length > filter.MaxInstructions {
		c.hopeless = length
	}
	return code
}

// alwaysAllowed finds tests that cover every case between them, and would for nothing cost the
// call its place in the cache. A few calls settle most cases sooner than a proof.
func (c *compiler) alwaysAllowed(call filter.Call, rules []policy.Rule) bool {
	for _, arg := range []uint64{0, math.MaxUint64, math.MaxUint64 / 3} {
		call.Args = [filter.Arguments]uint64{arg, arg, arg, arg, arg, arg}
		if action, _ := c.policy.Evaluate(call); action != filter.Allow {
			return false
		}
	}
	action, constant := c.space.Constant(c.space.OfRules(rules, c.policy.Default))
	return constant && action == filter.Allow
}

func (c *compiler) weigh(arch uint32, spans []span, samples map[uint32][]Sample) {
	cached, running := make([]float64, len(spans)), make([]float64, len(spans))
	var allCached, allRunning float64
	for _, nr := range slices.Sorted(maps.Keys(samples)) {
		i := spanOf(spans, nr)
		for _, sample := range samples[nr] {
			if spans[i].target == c.ret(filter.Allow) && sample.Call.Cacheable() {
				cached[i], allCached = cached[i]+sample.Count, allCached+sample.Count
			} else {
				running[i], allRunning = running[i]+sample.Count, allRunning+sample.Count
			}
		}
	}
	for i := range spans {
		s := &spans[i]
		switch {
		case s.target.op != filter.Return:
			s.weight = testedWeight
		case filter.Action(s.target.k).Runs():
			s.weight = allowedWeight * float64(min(s.last-s.first, 15)+1)
		default:
			s.weight = deniedWeight
		}
		if a, _ := (filter.Call{Arch: arch, Nr: s.first}).ABI(); a != c.policy.Host.Native {
			s.weight /= 16
		}
		s.weight += running[i]/max(allRunning, 1) + cachedShare*cached[i]/max(allCached, 1)
	}
}

// listLength returns the comparisons that a list would need for the numbers that do not get the
// default: one for each call, and one for each open-ended range.
func listLength(spans []span, byDefault *node) (n int) {
	const longestRun = 1024
	for _, s := range spans {
		switch {
		case s.last-s.first >= longestRun && s.target != byDefault, s.first == math.MaxUint32:
			n++
		case s.target != byDefault:
			n += int(s.last-s.first) + 1
		}
	}
	return n
}
