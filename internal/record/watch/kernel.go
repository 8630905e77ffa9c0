package watch

import (
	"errors"
	"runtime"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/observe/follow"
	"github.com/ringtoll/ringtoll/internal/observe/loader"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/profile/scope"
)

// kindKeys names the kinds of crossing whose number does not matter, or says what it names.
var kindKeys = [watcherCrossingKindKIND_SYSCALL]scope.Key{
	watcherCrossingKindKIND_MINOR_FAULT:   {Kind: scope.Faults, Name: scope.Minor},
	watcherCrossingKindKIND_MAJOR_FAULT:   {Kind: scope.Faults, Name: scope.Major},
	watcherCrossingKindKIND_VOLUNTARY:     {Kind: scope.Switches, Name: scope.Voluntary},
	watcherCrossingKindKIND_INVOLUNTARY:   {Kind: scope.Switches, Name: scope.Involuntary},
	watcherCrossingKindKIND_MIGRATION:     {Kind: scope.Migrations},
	watcherCrossingKindKIND_SIGNAL:        {Kind: scope.Signals},
	watcherCrossingKindKIND_IRQ:           {Kind: scope.Interrupts},
	watcherCrossingKindKIND_SOFTIRQ:       {Kind: scope.Interrupts},
	watcherCrossingKindKIND_TIMER:         {Kind: scope.Interrupts, Name: profile.InterruptTimer},
	watcherCrossingKindKIND_RESCHEDULE:    {Kind: scope.Interrupts, Name: profile.InterruptReschedule},
	watcherCrossingKindKIND_CALL_FUNCTION: {Kind: scope.Interrupts, Name: profile.InterruptCallFunction},
	watcherCrossingKindKIND_TLB_SHOOTDOWN: {Kind: scope.Interrupts, Name: profile.InterruptTLBShootdown},
}

// goYield is a goroutine's call of the scheduler, until its stack has said what kind of switch that is.
var goYield = scope.Key{Kind: scope.Switches, Name: "yield"}

func keyOf(crossing uint64, irqs follow.IRQNames) scope.Key {
	kind, number := watcherCrossingKind(crossing>>32), uint32(crossing)
	switch {
	case kind >= watcherCrossingKindKIND_SYSCALL:
		return scope.Key{Kind: scope.Syscalls, Name: abi.Name(abi.ABI(kind-watcherCrossingKindKIND_SYSCALL), int(int32(number)))}
	case kind == watcherCrossingKindKIND_GO_YIELD:
		return goYield
	case kind == watcherCrossingKindKIND_GO_PREEMPT:
		return kindKeys[watcherCrossingKindKIND_INVOLUNTARY]
	case kind == watcherCrossingKindKIND_SIGNAL:
		return scope.Key{Kind: scope.Signals, Name: abi.SignalName(int(number))}
	case kind == watcherCrossingKindKIND_IRQ:
		return scope.Key{Kind: scope.Interrupts, Name: follow.IRQName(number, irqs[number])}
	case kind == watcherCrossingKindKIND_SOFTIRQ:
		return scope.Key{Kind: scope.Interrupts, Name: follow.SoftIRQName(number)}
	}
	return kindKeys[kind]
}

// configure compiles the rules into the programs' constants, and drops the hooks that they do not need.
func configure(spec *ebpf.CollectionSpec, rules []scope.Scope) error {
	var patterns [scope.Max]watcherPattern
	var warmUps [scope.Max]uint64
	for i := range rules {
		patterns[i], warmUps[i] = compile(rules[i].ThreadPattern()), uint64(rules[i].After)
	}
	var kindRules [len(kindKeys)]ruleSet
	for kind, key := range kindKeys {
		kindRules[kind] = watching(rules, key)
	}
	callRules := follow.CallTable(func(_ abi.ABI, name string) ruleSet {
		return watching(rules, scope.Key{Kind: scope.Syscalls, Name: name})
	})
	callRules[len(callRules)-1] = watching(rules, scope.Key{Kind: scope.Syscalls})
	functionRules := rulesThat(rules, namesFunction)

	needs := func(kinds ...scope.Kind) bool {
		return slices.ContainsFunc(kinds, func(kind scope.Kind) bool { return watching(rules, scope.Key{Kind: kind}) != 0 })
	}
	var specs watcherSpecs
	if err := spec.Assign(&specs); err != nil {
		return err
	}
	loader.Omit(specs.OnSoftirqExit)
	for _, program := range spec.Programs {
		needed := true
		switch hook := program.AttachTo; {
		case program == specs.OnFault:
			needed = needs(scope.Faults)
		case program == specs.OnBreakpoint:
			needed = functionRules != 0
		case program == specs.OnSignal:
			needed = needs(scope.Signals)
		case program == specs.OnSwitch:
			needed = needs(scope.Switches, scope.Migrations) || functionRules != 0
		case strings.HasPrefix(hook, "local_timer_"), strings.HasPrefix(hook, "call_function_"), strings.HasPrefix(hook, "irq_handler_") && runtime.GOARCH == "arm64":
			needed = needs(scope.Interrupts) || functionRules != 0 // each tick is a chance to see a rule's function running
		case program == specs.OnSoftirqEntry, strings.HasPrefix(hook, "irq_handler_"), slices.Contains(follow.OptionalTracepoints(), hook):
			needed = needs(scope.Interrupts)
		}
		if !needed {
			loader.Omit(program)
		}
	}
	return errors.Join(
		specs.RuleCount.Set(uint32(len(rules))), specs.Patterns.Set(patterns), specs.WarmUps.Set(warmUps),
		specs.KindRules.Set(kindRules), specs.CallRules.Set(callRules), specs.FunctionRules.Set(functionRules),
		specs.WarmingRules.Set(rulesThat(rules, func(r *scope.Scope) bool { return r.After > 0 })))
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
