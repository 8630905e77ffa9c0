package gen

import (
	"maps"
	"slices"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/needs"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/workload"
)

// extend adds to a profile the recorded calls that fall to its default. What it says of a call by
// name is somebody's decision, and stays.
func (r *Result) extend(w *workload.Workload, old *policy.Policy, recorded []string) error {
	r.extended, r.File.Default = old, old.Default
	for _, call := range w.Calls {
		r.warnOfDecision(old, call)
	}
	isSettled := func(name string) bool {
		return old.Default == filter.Allow || names(old, name)
	}
	c := chooser{Result: r, abis: old.ABIs, skip: isSettled}
	c.add(whyRecorded, recorded...)
	c.addCompanions(slices.DeleteFunc(slices.Clone(recorded), isSettled))
	for _, group := range r.Groups {
		r.File.Entries = append(r.File.Entries, entry(group.Why, filter.Allow, nil, group.Names...))
	}

	// Naming a newer call ends runc's ENOSYS for the calls below it.
	whole := *old.File
	whole.Entries = slices.Concat(whole.Entries, r.File.Entries)
	now, err := whole.Resolve(old.Host)
	if err == nil {
		r.keepFallbacks(old, now)
	}
	return err
}

func names(p *policy.Policy, name string) bool {
	return slices.ContainsFunc(p.Kept, func(e *policy.Entry) bool {
		return slices.ContainsFunc(e.Names, func(n policy.Name) bool { return n.Text == name })
	})
}

func (r *Result) warnOfDecision(old *policy.Policy, call workload.Call) {
	if !slices.Contains(old.ABIs, call.ABI) {
		r.warn("%s was made through %v, which the profile does not list; add %s to its architectures", call.Name, call.ABI, policy.ArchName(call.ABI))
		return
	}
	for _, sample := range call.Samples() {
		answer, _ := old.Evaluate(sample.Call)
		if names(old, call.Name) && answer.Denies() && (answer != filter.ENOSYS || needs.Older[call.Name] == nil) {
			r.warn("%s was recorded, but the profile's own rules for it answer %v, so it stays denied; edit them by hand", sample.Call.Signature(), answer)
			return
		}
	}
}

// keepFallbacks adds an entry for the newer calls that were refused with ENOSYS, on which programs
// fall back to older ones, and would now get another refusal.
func (r *Result) keepFallbacks(was, now *policy.Policy) {
	var newer []string
	for _, name := range slices.Sorted(maps.Keys(needs.Older)) {
		call, _ := filter.Named(was.Host.Native, name)
		before, _ := was.Evaluate(call)
		if after, _ := now.Evaluate(call); before == filter.ENOSYS && after.Denies() && after != filter.ENOSYS {
			newer = append(newer, name)
		}
	}
	if newer == nil {
		return
	}
	// This entry names newer calls itself, so it takes in all those that it would otherwise expose.
	for _, name := range slices.Sorted(maps.Keys(needs.Older)) {
		call, _ := filter.Named(was.Host.Native, name)
		if after, by := now.Evaluate(call); after == filter.ENOSYS && by == nil {
			newer = append(newer, name)
		}
	}
	r.File.Entries = append(r.File.Entries, entry("programs fall back to an older call only on ENOSYS", filter.ENOSYS, nil, newer...))
}

// defaultToEPERM is for a SeccompProfile, which has no way to choose its default errno.
func (r *Result) defaultToEPERM(host policy.Host) error {
	if r.File.Default.Kind() != filter.Errno {
		return nil
	}
	changed := *r.File
	changed.Default = filter.EPERM
	was, err := r.File.Resolve(host)
	if err != nil {
		return err
	}
	now, err := changed.Resolve(host)
	if err == nil {
		r.keepFallbacks(was, now)
		r.File.Default = filter.EPERM
	}
	return err
}

// Encode returns the text of the profile.
func (r *Result) Encode() ([]byte, error) {
	switch {
	case r.extended != nil:
		return r.extended.Extended(r.File.Entries)
	case r.objectName != "":
		return r.File.EncodeObject(r.objectName)
	}
	return r.File.Encode(), nil
}
