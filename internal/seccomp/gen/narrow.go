package gen

import (
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
	"github.com/ringtoll/ringtoll/internal/seccomp/needs"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

// narrow fills File with what base does for the chosen calls, and proves that it lets no more through.
func (r *Result) narrow(base *policy.Policy, abis []abi.ABI) error {
	file := r.File
	file.Flags, file.ListenerPath, file.ListenerMetadata = base.Flags, base.ListenerPath, base.ListenerMetadata
	if len(file.Flags) == 0 {
		file.Flags = nil
	}
	if base.Default.Leniency() < file.Default.Leniency() {
		file.Default = base.Default
	}
	abis = slices.DeleteFunc(abis, func(a abi.ABI) bool {
		unlisted := !slices.Contains(base.ABIs, a)
		if unlisted {
			r.warn("the program made %v calls, but the base does not list that architecture, so they stay denied", a)
		}
		return unlisted
	})
	file.Architectures = archNames(abis)

	space := meaning.NewSpace()
	groups := r.Groups
	r.Groups = nil
	for _, group := range groups {
		if err := r.narrowGroup(space, base, abis, group); err != nil {
			return err
		}
	}
	r.keepKills(base)

	narrowed, err := file.Resolve(base.Host)
	if err != nil {
		return err
	}
	looser := space.Looser(space.OfPolicy(narrowed), space.OfPolicy(base))
	if space.Err() != nil {
		return fmt.Errorf("proving that the result is no looser than the base: %w", space.Err())
	}
	if looser != meaning.None {
		call := space.FamiliarExample(looser, base.Host.Native)
		return fmt.Errorf("the base's rules for %s cannot be written as a list of what is allowed: %v would get through; simplify them",
			call.Name(), call)
	}
	return nil
}

func (r *Result) narrowGroup(space *meaning.Space, base *policy.Policy, abis []abi.ABI, group needs.Group) error {
	var kept, outright []string
	var tested []policy.Entry
	for _, name := range group.Names {
		rules, err := r.rulesFor(space, base, abis, name)
		switch {
		case err != nil:
			return fmt.Errorf("the base's rules for %s: %w", name, err)
		case !slices.ContainsFunc(rules, func(rule policy.Rule) bool { return !rule.Action.Denies() }):
			r.warnDenied(base, name)
			continue
		case len(rules[0].Conditions) == 0 && rules[0].Action == filter.Allow:
			outright = append(outright, name)
		default:
			for _, rule := range rules {
				tested = append(tested, entry(group.Why+"; as the base has it", rule.Action, rule.Conditions, name))
			}
		}
		kept = append(kept, name)
	}
	if outright != nil {
		r.File.Entries = append(r.File.Entries, entry(group.Why, filter.Allow, nil, outright...))
	}
	if kept != nil {
		r.File.Entries = append(r.File.Entries, tested...)
		r.Groups = append(r.Groups, needs.Group{Why: group.Why, Names: kept})
	}
	return nil
}

// rulesFor returns rules that let a call through under the new default just when the base does.
func (r *Result) rulesFor(space *meaning.Space, base *policy.Policy, abis []abi.ABI, name string) ([]policy.Rule, error) {
	for _, a := range abis {
		call, ok := filter.Named(a, name)
		if !ok {
			continue
		}
		rules := base.Rules[call.Arch][call.Nr]
		copied := slices.DeleteFunc(slices.Clone(rules), func(rule policy.Rule) bool { return rule.Action == r.File.Default })
		was, now := space.OfRules(rules, base.Default), space.OfRules(copied, r.File.Default)
		if space.Looser(was, now) == meaning.None && space.Looser(now, was) == meaning.None {
			return copied, nil
		}
		return invert(rules, base.Default)
	}
	return nil, nil
}

func (r *Result) warnDenied(base *policy.Policy, name string) {
	call, _ := filter.Named(base.Host.Native, name)
	answer, _ := base.Evaluate(call)
	if _, recorded := r.recorded[name]; recorded && (answer != filter.ENOSYS || needs.Older[name] == nil) {
		r.warn("%s was recorded, but the base denies it, so it stays denied", name)
	} else if slices.Contains(needs.StartOn(base.Host).Always, name) {
		r.warn("%s needs %s to start a container, but the base denies it, so it stays denied", base.Host.Runtime, name)
	}
}

// keepKills copies the rules that are harsher than the new default, for calls that have no others.
func (r *Result) keepKills(base *policy.Policy) {
	allowed := func(name policy.Name) bool {
		return slices.ContainsFunc(r.Groups, func(group needs.Group) bool { return slices.Contains(group.Names, name.Text) })
	}
	for _, e := range base.Kept {
		names := slices.DeleteFunc(slices.Clone(e.Names), allowed)
		if e.Action.Leniency() < r.File.Default.Leniency() && len(names) > 0 {
			r.File.Entries = append(r.File.Entries, policy.Entry{
				Comment: "denied as harshly as in the base", Action: e.Action, Conditions: e.Conditions, Names: names,
			})
		}
	}
}
