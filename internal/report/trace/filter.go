package trace

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ringtoll/ringtoll/internal/base/suggest"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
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
	Exits   bool
	Faults  bool
	Stacks  bool
	// BufferBytes is how much of each buffer to show.
	BufferBytes int
	// Hex is 1 to show in hexadecimal the strings that are not ASCII text, and 2 for all.
	Hex int
	// CountOnly says that calls are only counted, so that their arguments do not matter.
	CountOnly bool
	dumps     dumps
	// choseSignals says that an expression has set Signals.
	choseSignals bool
	// directory is where relative Paths start, with a final slash, and files are those of them that are no glob, made absolute.
	directory string
	files     []string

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

// Add applies what follows -e: trace=SET, signal=SET, status=failed, read=SET, write=SET, or a bare SET of calls.
func (f *Filter) Add(expression string) (err error) {
	qualifier, list, found := strings.Cut(expression, "=")
	if !found {
		qualifier, list = "trace", expression
	}
	switch strings.ToLower(strings.TrimSpace(qualifier)) {
	case "trace", "t":
		f.calls, err = f.calls.apply(list, expandCalls)
	case "signal", "signals", "s":
		f.choseSignals, err = true, f.addSignals(list)
	case "status":
		err = f.addStatus(list)
	case "read", "reads", "r":
		f.dumps.read, err = f.dumps.read.apply(list, expandDescriptor)
	case "write", "writes", "w":
		f.dumps.written, err = f.dumps.written.apply(list, expandDescriptor)
	case "inject", "fault":
		err = errors.New("ringtoll never changes what a program does, so it injects nothing; `seccomp exec` can make a call fail")
	case "abbrev", "verbose", "raw", "decode-fds", "decode-pids", "quiet", "kvm":
		err = errors.New("ringtoll has one way to show each call; leave this out")
	default:
		err = errors.New("use trace=, signal=, status=, read= or write=")
	}
	if err != nil {
		return fmt.Errorf("-e %s: %w", expression, err)
	}
	return nil
}

func expandDescriptor(item string) ([]string, error) {
	fd, err := strconv.ParseUint(item, 10, 31)
	if err != nil {
		return nil, fmt.Errorf("%s is no descriptor; give numbers such as 3,5, or all", item)
	}
	return []string{strconv.FormatUint(fd, 10)}, nil
}

// ChoosesCalls reports whether some calls are left out.
func (f *Filter) ChoosesCalls() bool {
	return f.calls != nil || f.Failed || f.Successful || f.SlowerThan > 0 || len(f.Paths) > 0
}

// ChoosesSignals reports whether an expression says which signals to show.
func (f *Filter) ChoosesSignals() bool { return f.choseSignals }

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
		Signals: f.Signals, Exits: f.Exits, Faults: f.Faults, Stacks: f.Stacks,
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
	if f.CountOnly && len(f.Paths) == 0 {
		return &event.Signature{ABI: convention, Name: name}
	}
	s := newSignature(convention, name, f.style(convention, name))
	if len(f.Paths) > 0 && len(s.FDs) == 0 && !s.ReturnsFD && !s.HasPath {
		return nil
	}
	return s
}

func (f *Filter) style(convention abi.ABI, name string) style {
	shown := min(f.BufferBytes, event.MaxBufferBytes)
	declared, _ := abi.SignatureOf(convention, name)
	if declared.Result == "read" && f.dumps.read != nil || declared.Result == "written" && f.dumps.written != nil {
		return style{shownBytes: shown, fetchedBytes: event.MaxBufferBytes, hex: f.Hex}
	}
	return style{shownBytes: shown, fetchedBytes: shown, hex: f.Hex}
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
