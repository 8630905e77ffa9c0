package trace

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/glob"
	"github.com/ringtoll/ringtoll/internal/base/suggest"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/linux/descriptor"
	"github.com/ringtoll/ringtoll/internal/profile/event"
)

// A Filter says which events to show, and how much of each. Its zero value shows every call.
type Filter struct {
	// A call is shown if it passes all of these and the expressions.
	Failed, Successful bool
	SlowerThan         time.Duration
	Paths              []string

	// Signals has bit N-1 set for each signal N to show.
	Signals uint64
	Faults  bool
	Stacks  bool
	// BufferBytes is how much of each buffer to show.
	BufferBytes int

	// calls is nil until an expression names some.
	calls *set
}

// AllSignals is the Filter.Signals that shows each.
const AllSignals = ^uint64(0)

// A set holds the names in listed, or if inverted all others, even those that have no name yet.
type set struct {
	listed   map[string]bool
	inverted bool
}

func (s *set) has(name string) bool { return s.listed[name] != s.inverted }

// apply adds a comma-separated list to a set, which is nil for the first. A leading ! takes the
// whole list out, and a later one the item that it precedes.
func (s *set) apply(list string, expand func(item string) ([]string, error)) (*set, error) {
	list, negated := strings.CutPrefix(strings.TrimPrefix(strings.TrimSpace(list), `\`), "!")
	if s == nil {
		s = &set{listed: map[string]bool{}, inverted: negated}
	}
	items := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	if len(items) == 0 {
		return nil, errors.New("the list is empty")
	}
	for _, item := range items {
		item, removed := strings.CutPrefix(item, "!")
		item, optional := strings.CutPrefix(item, "?")
		added := !negated && !removed
		if word := strings.ToLower(item); word == "all" || word == "none" {
			s.listed, s.inverted = map[string]bool{}, added == (word == "all")
			continue
		}
		names, err := expand(item)
		if err != nil && !optional {
			return nil, err
		}
		for _, name := range names {
			s.listed[name] = added != s.inverted
		}
	}
	return s, nil
}

// Add applies what follows -e: trace=SET, signal=SET, status=failed, or a bare SET of calls.
func (f *Filter) Add(expression string) (err error) {
	qualifier, list, found := strings.Cut(expression, "=")
	if !found {
		qualifier, list = "trace", expression
	}
	switch strings.ToLower(strings.TrimSpace(qualifier)) {
	case "trace", "t":
		f.calls, err = f.calls.apply(list, expandCalls)
	case "signal", "signals", "s":
		err = f.addSignals(list)
	case "status":
		err = f.addStatus(list)
	default:
		err = errors.New("use trace=, signal= or status=")
	}
	if err != nil {
		return fmt.Errorf("-e %s: %w", expression, err)
	}
	return nil
}

func (f *Filter) addStatus(word string) error {
	switch strings.ToLower(word) {
	case "failed":
		f.Failed = true
	case "successful":
		f.Successful = true
	case "all":
	default:
		return errors.New("use failed, successful or all")
	}
	return nil
}

func (f *Filter) addSignals(list string) error {
	var known []string
	for number := 1; number <= lastSignal; number++ {
		known = append(known, abi.SignalName(number))
	}
	chosen, err := (*set)(nil).apply(list, func(item string) ([]string, error) {
		name := "SIG" + strings.TrimPrefix(strings.ToUpper(item), "SIG")
		if number, err := strconv.Atoi(item); err == nil {
			name = abi.SignalName(number)
		}
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no signal is named %s%s", item, suggest.Hint(name, known))
		}
		return []string{name}, nil
	})
	if err != nil {
		return err
	}
	for i, name := range known {
		if chosen.has(name) {
			f.Signals |= 1 << i
		}
	}
	return nil
}

// classes maps each class's name to its calls.
func classes() map[string][]string {
	all := map[string][]string{}
	for _, name := range callNames() {
		entry, _ := abi.SignatureOf(abi.X86_64, name)
		in := slices.Clone(entry.Classes)
		has := func(words ...string) bool {
			return slices.ContainsFunc(entry.Params, func(p abi.Param) bool { return slices.Contains(words, p.Type) })
		}
		if has("path", "program", "outpath") {
			in = append(in, "file")
		}
		if has("fd", "dirfd", "fdpair", "pollfds") || entry.Result == "fd" || strings.Contains(name, "select") {
			in = append(in, "desc")
		}
		for _, class := range in {
			all[class] = append(all[class], name)
		}
	}
	all["net"] = all["network"]
	return all
}

// callNames has those of every ABI, so that one command line works on each architecture.
func callNames() []string {
	var all []string
	for convention := abi.X86_64; convention <= abi.ARM; convention++ {
		all = append(all, abi.Names(convention)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func expandCalls(item string) ([]string, error) {
	known := callNames()
	if pattern, ok := strings.CutPrefix(item, "/"); ok {
		matcher, err := regexp.Compile(pattern)
		if err != nil {
			return nil, err
		}
		if known = slices.DeleteFunc(known, func(name string) bool { return !matcher.MatchString(name) }); len(known) == 0 {
			return nil, fmt.Errorf("no syscall matches %s", item)
		}
		return known, nil
	}
	item = strings.ToLower(item)
	class := strings.TrimLeft(item, "%") // strace spells one %%stat
	marked := class != item
	// As in strace, stat alone is the call, and signal alone the class.
	if calls := classes()[class]; calls != nil && (marked || class != "stat") {
		return calls, nil
	}
	if slices.Contains(known, item) {
		return []string{item}, nil
	}
	if number, err := strconv.Atoi(strings.TrimPrefix(item, "syscall_")); err == nil && number >= 0 {
		return []string{abi.Name(abi.Native, number)}, nil
	}
	classNames := slices.Sorted(maps.Keys(classes()))
	if marked {
		return nil, fmt.Errorf("no class is named %s; there are %%%s", item, strings.Join(classNames, ", %"))
	}
	return nil, fmt.Errorf("no syscall or class is named %s%s", item, suggest.Hint(item, append(known, classNames...)))
}

// Request returns what to ask of a recorder.
func (f *Filter) Request() event.Request {
	request := event.Request{
		Signature: f.signature, Unnamed: f.selectsUnnamed(), Failed: f.Failed, Successful: f.Successful, SlowerThan: f.SlowerThan,
		Signals: f.Signals, Faults: f.Faults, Stacks: f.Stacks,
	}
	if len(f.Paths) > 0 {
		request.KeepsPaths = f.keepsPaths
	}
	return request
}

// signature returns nil for a call that is never shown.
func (f *Filter) signature(convention abi.ABI, name string) *event.Signature {
	if f.calls != nil && !f.calls.has(name) {
		return nil
	}
	s := newSignature(convention, name, f.BufferBytes)
	if len(f.Paths) > 0 && len(s.FDs) == 0 && !s.ReturnsFD && !s.HasPath {
		return nil
	}
	return s
}

// selectsUnnamed reports whether a number that has no name could be shown.
func (f *Filter) selectsUnnamed() bool {
	if len(f.Paths) > 0 {
		return false
	}
	if f.calls == nil || f.calls.inverted {
		return true
	}
	for name, listed := range f.calls.listed {
		if listed && strings.HasPrefix(name, "syscall_") {
			return true
		}
	}
	return false
}

// keepsPaths judges a call by its paths and descriptors.
func (f *Filter) keepsPaths(c *event.Call) bool {
	for name := range namesOf(c) {
		if f.matches(name) {
			return true
		}
	}
	return false
}

// matches tries a pattern without a slash on the last component too, and any on each end of a socket.
func (f *Filter) matches(name string) bool {
	local, remote, connected := strings.Cut(name, "->")
	return slices.ContainsFunc(f.Paths, func(pattern string) bool {
		return glob.Match(pattern, name) || !strings.Contains(pattern, "/") && glob.Match(pattern, path.Base(name)) ||
			connected && (glob.Match(pattern, local) || glob.Match(pattern, remote))
	})
}

// namesOf yields what a call acted on: its paths, joined to their directories where those are
// known, its addresses, and its descriptors.
func namesOf(c *event.Call) iter.Seq[string] {
	return func(yield func(string) bool) { yieldNames(c, yield) }
}

func yieldNames(c *event.Call, yield func(string) bool) {
	for i, p := range decoderOf(c).params {
		name := c.Descriptors[i].Name
		switch {
		case p.names && p.fetch.Extent == event.NextArgument:
			name = socketAddress(c.Memory[i])
		case p.names:
			name = string(c.Memory[i])
			if i > 0 && name != "" && name[0] != '/' && c.Descriptors[i-1].Kind == descriptor.File {
				name = path.Join(c.Descriptors[i-1].Name, name)
			}
		case p == params["dirfd"] && len(c.Memory[i+1]) > 0:
			continue // it is only where the path starts
		}
		if name != "" && !yield(name) {
			return
		}
	}
	if name := c.Descriptors[event.Result].Name; name != "" {
		yield(name)
	}
}
