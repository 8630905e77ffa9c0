// Package gen writes the smallest seccomp profile under which a recorded program can start and run.
package gen

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/base/termtext"
	"github.com/ringtoll/ringtoll/internal/base/units"
	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/needs"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/workload"
)

const whyRecorded = "recorded"

// Options say where the profile will be used.
type Options struct {
	Host policy.Host
	// Base is a profile to narrow, or nil.
	Base *policy.Policy
	// AddTo is a profile to extend, or nil. The other options then do not apply.
	AddTo *policy.Policy
	// LogOnly makes a profile that logs the calls which it would deny.
	LogOnly bool
	// ObjectName, unless it is empty, asks for a SeccompProfile of this name.
	ObjectName string
	// NoNewPrivileges promises that the container sets it, so that the runtime needs less.
	NoNewPrivileges bool
}

// A Result is a profile with the reason for each call in it.
type Result struct {
	File     *policy.File
	Groups   []needs.Group
	Warnings []string

	recorded map[string]workload.Call
	// extended is the profile that File's entries are added to, or nil.
	extended   *policy.Policy
	objectName string
}

// Generate builds a profile from complete recordings.
func Generate(w *workload.Workload, options Options) (*Result, error) {
	if err := checkRecordings(w); err != nil {
		return nil, err
	}
	r := &Result{File: &policy.File{Default: filter.ENOSYS}, recorded: map[string]workload.Call{}}
	abis := []abi.ABI{w.Native}
	var recorded []string
	for _, call := range w.Calls {
		if !abi.Exists(call.Name) {
			r.warn("%s was recorded, but a profile can allow only calls that have a name", call.Name)
			continue
		}
		if !slices.Contains(abis, call.ABI) {
			abis = append(abis, call.ABI)
		}
		if first, seen := r.recorded[call.Name]; seen {
			call.Count += first.Count
		}
		r.recorded[call.Name], recorded = call, append(recorded, call.Name)
	}
	if options.AddTo != nil {
		return r, r.extend(w, options.AddTo, recorded)
	}
	r.choose(recorded, abis, options)
	r.advise(w, options)
	if options.Base == nil {
		r.allowGroups(abis, options.LogOnly)
	} else if err := r.narrow(options.Base, abis); err != nil {
		return r, err
	}
	if r.objectName = options.ObjectName; r.objectName != "" {
		return r, r.defaultToEPERM(options.Host)
	}
	return r, nil
}

func (r *Result) allowGroups(abis []abi.ABI, logOnly bool) {
	if logOnly {
		// A call from an architecture that is not listed would be killed.
		if r.File.Default = filter.Log; abis[0] == abi.ARM64 {
			abis = []abi.ABI{abi.ARM64, abi.ARM}
		} else {
			abis = []abi.ABI{abi.X86_64, abi.I386, abi.X32}
		}
	}
	r.File.Architectures = archNames(abis)
	for _, group := range r.Groups {
		r.File.Entries = append(r.File.Entries, entry(group.Why, filter.Allow, nil, group.Names...))
	}
}

func checkRecordings(w *workload.Workload) error {
	if short := w.Short(); short != nil {
		why := ""
		if len(short.Warnings) > 0 {
			why = " (" + short.Warnings[0] + ")"
		}
		return fmt.Errorf("%s is incomplete%s, and a profile made from it could deny calls that the program needs; record it again", short.Path, why)
	}
	for _, recording := range w.Recordings {
		if len(recording.Totals.Syscalls) == 0 {
			return fmt.Errorf("%s holds no syscalls; record the program while it starts and works", recording.Path)
		}
	}
	return nil
}

// A chooser fills Groups. Each name goes under the first reason for it.
type chooser struct {
	*Result
	abis []abi.ABI
	// skip, unless it is nil, says which names to leave out.
	skip func(name string) bool
}

func (c chooser) add(why string, names ...string) {
	group := needs.Group{Why: why}
	for _, name := range names {
		exists := slices.ContainsFunc(c.abis, func(a abi.ABI) bool { _, ok := abi.Number(a, name); return ok })
		chosen := slices.ContainsFunc(c.Groups, func(g needs.Group) bool { return slices.Contains(g.Names, name) })
		if exists && !chosen && (c.skip == nil || !c.skip(name)) {
			group.Names = append(group.Names, name)
		}
	}
	if slices.Sort(group.Names); group.Names != nil {
		group.Names = slices.Compact(group.Names)
		c.Groups = append(c.Groups, group)
	}
}

// addCompanions adds what comes with some recorded calls, and the older twins of all that is chosen.
func (c chooser) addCompanions(recorded []string) {
	for _, companion := range needs.Companions {
		if slices.ContainsFunc(companion.Of, func(name string) bool { return slices.Contains(recorded, name) }) {
			c.add(companion.Why, companion.Names...)
		}
	}
	newer := slices.Sorted(maps.Keys(c.recorded))
	for _, group := range c.Groups {
		newer = append(newer, group.Names...)
	}
	for _, name := range newer {
		c.add("the older twin of "+name+", for a kernel or a runtime that lacks it", needs.Older[name]...)
	}
}

func (r *Result) choose(recorded []string, abis []abi.ABI, options Options) {
	c := chooser{Result: r, abis: abis}
	c.add(whyRecorded, recorded...)
	runtime, start := options.Host.Runtime, needs.StartOn(options.Host)
	c.add(fmt.Sprintf("%s calls this after it loads the filter", runtime), slices.Concat(start.Always, start.Tried)...)
	if !options.NoNewPrivileges {
		c.add(fmt.Sprintf("%s calls this when no_new_privs is not set", runtime), slices.Concat(start.Privileged, start.TriedPrivileged)...)
	}
	for _, group := range needs.Missed {
		c.add(group.Why, group.Names...)
	}
	c.add(fmt.Sprintf("the Go runtime in %s calls this on some starts", runtime), start.Sometimes...)
	c.addCompanions(recorded)
}

func (r *Result) advise(w *workload.Workload, options Options) {
	if !slices.ContainsFunc(w.Recordings, func(r workload.Recording) bool { return r.Target.Launched }) {
		r.warn("no recording saw the program start, so it probably cannot start under this profile; " +
			"add one made with `ringtoll profile -o FILE -- CMD`")
	}
	for _, recording := range w.Recordings {
		if recording.Target.Launched && recording.Target.ExitStatus == nil {
			r.warn("%s ends before the program did, so the calls of its shutdown may be missing", recording.Path)
		}
	}
	if _, ok := r.recorded["io_uring_setup"]; ok && options.Base == nil {
		r.warn("the program uses io_uring, whose operations no filter sees")
	}
}

func (r *Result) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func archNames(abis []abi.ABI) (names []string) {
	for _, a := range abis {
		names = append(names, policy.ArchName(a))
	}
	return names
}

func entry(why string, action filter.Action, conditions []policy.Condition, names ...string) policy.Entry {
	e := policy.Entry{Comment: why, Action: action, Conditions: conditions}
	for _, name := range names {
		e.Names = append(e.Names, policy.Name{Text: name})
	}
	return e
}

// Reasons says for a person why each call is there.
func (r *Result) Reasons() string {
	var out strings.Builder
	total := 0
	for _, group := range r.Groups {
		total += len(group.Names)
		fmt.Fprintf(&out, "%s:\n", group.Why)
		if group.Why != whyRecorded {
			out.WriteString(termtext.Paragraph("  ", strings.Join(group.Names, " ")))
			continue
		}
		for _, name := range group.Names {
			call, from := r.recorded[name], ""
			if len(call.Sites) > 0 {
				site := call.Sites[0]
				from = "  from " + termtext.Text(workload.Where(site.Function, site.File, site.Line))
			}
			fmt.Fprintf(&out, "  %-20s %11s%s\n", name, units.Count(call.Count), from)
		}
	}
	switch {
	case r.extended != nil:
		fmt.Fprintf(&out, "Added %s to the profile.\n", units.Plural(total, "syscall"))
	case r.File.Default == filter.Log:
		fmt.Fprintf(&out, "The profile denies nothing: it allows %s, and the kernel logs the rest as audit records of type SECCOMP (1326).\n",
			units.Plural(total, "syscall"))
	default:
		fmt.Fprintf(&out, "The profile allows %s, and answers the rest with %v.\n", units.Plural(total, "syscall"), r.File.Default)
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(&out, "warning: %s\n", termtext.Text(warning))
	}
	return out.String()
}
