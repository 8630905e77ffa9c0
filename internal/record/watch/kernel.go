package watch

import (
	"errors"
	"runtime"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/report/budget"
)

// kindKeys names the kinds of crossing whose number does not matter, or says what it names.
var kindKeys = [watcherCrossingKindKIND_SYSCALL]budget.Key{
	watcherCrossingKindKIND_MINOR_FAULT:   {Kind: budget.Faults, Name: budget.Minor},
	watcherCrossingKindKIND_MAJOR_FAULT:   {Kind: budget.Faults, Name: budget.Major},
	watcherCrossingKindKIND_VOLUNTARY:     {Kind: budget.Switches, Name: budget.Voluntary},
	watcherCrossingKindKIND_INVOLUNTARY:   {Kind: budget.Switches, Name: budget.Involuntary},
	watcherCrossingKindKIND_MIGRATION:     {Kind: budget.Migrations},
	watcherCrossingKindKIND_SIGNAL:        {Kind: budget.Signals},
	watcherCrossingKindKIND_IRQ:           {Kind: budget.Interrupts},
	watcherCrossingKindKIND_SOFTIRQ:       {Kind: budget.Interrupts},
	watcherCrossingKindKIND_TIMER:         {Kind: budget.Interrupts, Name: profile.InterruptTimer},
	watcherCrossingKindKIND_RESCHEDULE:    {Kind: budget.Interrupts, Name: profile.InterruptReschedule},
	watcherCrossingKindKIND_CALL_FUNCTION: {Kind: budget.Interrupts, Name: profile.InterruptCallFunction},
	watcherCrossingKindKIND_TLB_SHOOTDOWN: {Kind: budget.Interrupts, Name: profile.InterruptTLBShootdown},
}

func keyOf(crossing uint64, irqs map[uint32]string) budget.Key {
	kind, number := watcherCrossingKind(crossing>>32), uint32(crossing)
	switch {
	case kind >= watcherCrossingKindKIND_SYSCALL:
		return budget.Key{Kind: budget.Syscalls, Name: abi.Name(abi.ABI(kind-watcherCrossingKindKIND_SYSCALL), int(int32(number)))}
	case kind == watcherCrossingKindKIND_SIGNAL:
		return budget.Key{Kind: budget.Signals, Name: abi.SignalName(int(number))}
	case kind == watcherCrossingKindKIND_IRQ:
		return budget.Key{Kind: budget.Interrupts, Name: follow.IRQName(number, irqs[number])}
	case kind == watcherCrossingKindKIND_SOFTIRQ:
		return budget.Key{Kind: budget.Interrupts, Name: follow.SoftIRQName(number)}
	}
	return kindKeys[kind]
}

// configure compiles the rules into the programs' constants, and drops the hooks that they do not need.
func configure(spec *ebpf.CollectionSpec, rules []budget.Rule) error {
	var patterns [budget.MaxRules]watcherPattern
	var warmUps [budget.MaxRules]uint64
	for i := range rules {
		patterns[i], warmUps[i] = compile(rules[i].ThreadPattern()), uint64(rules[i].After)
	}
	var kindRules [len(kindKeys)]ruleSet
	for kind, key := range kindKeys {
		kindRules[kind] = watching(rules, key)
	}
	callRules := follow.CallTable(func(_ abi.ABI, name string) ruleSet {
		return watching(rules, budget.Key{Kind: budget.Syscalls, Name: name})
	})
	callRules[len(callRules)-1] = watching(rules, budget.Key{Kind: budget.Syscalls})
	functionRules := rulesThat(rules, namesFunction)

	needs := func(kinds ...budget.Kind) bool {
		return slices.ContainsFunc(kinds, func(kind budget.Kind) bool { return watching(rules, budget.Key{Kind: kind}) != 0 })
	}
	for name, program := range spec.Programs {
		needed := true
		switch hook := program.AttachTo; {
		case name == watcherProgOnFault:
			needed = needs(budget.Faults)
		case name == watcherProgOnSignal:
			needed = needs(budget.Signals)
		case name == watcherProgOnSwitch:
			needed = needs(budget.Switches, budget.Migrations) || functionRules != 0
		case strings.HasPrefix(hook, "local_timer_"), strings.HasPrefix(hook, "irq_handler_") && runtime.GOARCH == "arm64":
			needed = needs(budget.Interrupts) || functionRules != 0 // the tick gives glimpses
		case name == watcherProgOnSoftirq, strings.HasPrefix(hook, "irq_handler_"), slices.Contains(optionalTracepoints(), hook):
			needed = needs(budget.Interrupts)
		}
		if !needed {
			delete(spec.Programs, name)
		}
	}
	v := spec.Variables
	return errors.Join(
		v[watcherVarRuleCount].Set(uint32(len(rules))), v[watcherVarPatterns].Set(patterns), v[watcherVarWarmUps].Set(warmUps),
		v[watcherVarKindRules].Set(kindRules), v[watcherVarCallRules].Set(callRules), v[watcherVarFunctionRules].Set(functionRules),
		v[watcherVarWarmingRules].Set(rulesThat(rules, func(r *budget.Rule) bool { return r.After > 0 })))
}

// compile turns a glob into the automaton of bpf/scope.h. A name has at most 15 bytes, so the
// states past that, which do not fit, could never be reached.
func compile(glob string) (p watcherPattern) {
	state := uint16(1)
	for _, c := range []byte(glob) {
		if c == '*' {
			p.Stars |= state
			continue
		}
		for b := range p.Advances {
			if c == '?' || b == int(c) {
				p.Advances[b] |= state
			}
		}
		state <<= 1
	}
	p.Matched = state
	return p
}
