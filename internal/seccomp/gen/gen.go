// Package gen writes the smallest seccomp profile under which a recorded program can start and run.
package gen

import (
	"fmt"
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
	// NoNewPrivileges promises that the container sets it, so that the runtime needs less.
	NoNewPrivileges bool
}

// A Result is a profile with the reason for each call in it.
type Result struct {
	File     *policy.File
	Groups   []needs.Group
	Warnings []string

	recorded map[string]workload.Call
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
	r.choose(recorded, abis, options)
	r.advise(w, options)

	if options.Base != nil {
		return r, r.narrow(options.Base, abis)
	}
	r.File.Architectures = archNames(abis)
	for _, group := range r.Groups {
		r.File.Entries = append(r.File.Entries, entry(group.Why, filter.Allow, nil, group.Names...))
	}
	return r, nil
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

// choose fills Groups. Each name goes under the first reason for it.
func (r *Result) choose(recorded []string, abis []abi.ABI, options Options) {
	chosen := map[string]bool{}
	add := func(why string, names ...string) {
		group := needs.Group{Why: why}
		for _, name := range names {
			exists := slices.ContainsFunc(abis, func(a abi.ABI) bool { _, ok := abi.Number(a, name); return ok })
			if exists && !chosen[name] {
				chosen[name], group.Names = true, append(group.Names, name)
			}
		}
		if slices.Sort(group.Names); group.Names != nil {
			r.Groups = append(r.Groups, group)
		}
	}
	add(whyRecorded, recorded...)
	runtime, start := options.Host.Runtime, needs.Runtimes[options.Host.Runtime]
	add(fmt.Sprintf("%s calls this after it loads the filter", runtime), slices.Concat(start.Always, start.Tried)...)
	if !options.NoNewPrivileges {
		add(fmt.Sprintf("%s calls this when no_new_privs is not set", runtime), slices.Concat(start.Privileged, start.TriedPrivileged)...)
	}
	for _, group := range needs.Missed {
		add(group.Why, group.Names...)
	}
	add(fmt.Sprintf("the Go runtime in %s calls this on some starts", runtime), start.Sometimes...)
	for _, companion := range needs.Companions {
		if slices.ContainsFunc(companion.Of, func(name string) bool { return slices.Contains(recorded, name) }) {
			add(companion.Why, companion.Names...)
		}
	}
	for _, group := range r.Groups {
		for _, name := range group.Names {
			add("the older twin of "+name+", for a kernel or a runtime that lacks it", needs.Older[name]...)
		}
	}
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
	fmt.Fprintf(&out, "The profile allows %s, and answers the rest with %v.\n", units.Plural(total, "syscall"), r.File.Default)
	for _, warning := range r.Warnings {
		fmt.Fprintf(&out, "warning: %s\n", termtext.Text(warning))
	}
	return out.String()
}
