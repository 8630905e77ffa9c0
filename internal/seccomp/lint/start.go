package lint

import (
	"maps"
	"slices"
	"strings"

	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/needs"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
)

const (
	ruleStart  = "start"
	ruleENOSYS = "enosys"
)

// loading finds what makes a runtime refuse the profile itself.
func (l *linter) loading() {
	p := l.Policy
	if names := p.BigEndian(); len(names) > 0 {
		l.add(Error, ruleStart, policy.Place{}, "%s cannot start a container: libseccomp refuses the big-endian %s beside %v",
			l.Host.Runtime, strings.Join(names, ", "), l.Host.Native)
	}
	for _, refusal := range p.Refusals() {
		if refusal.Until == nil {
			l.add(Error, ruleStart, policy.Place{}, "runc cannot start a container: every version refuses %s", refusal.Word)
		} else {
			l.add(Error, ruleStart, policy.Place{}, "runc before %v cannot start a container: it refuses %s%s", refusal.Until[0], refusal.Word, l.versionHint())
		}
	}
	if p.Default == filter.Notify {
		l.add(Error, ruleStart, p.DefaultPlace, "%s cannot start a container whose default action is SCMP_ACT_NOTIFY", l.Host.Runtime)
	}
	for _, entry := range p.Kept {
		if place := placeOfName(entry, ""); place != entry.Place && l.Host.Runtime == policy.Runc {
			l.add(Error, ruleStart, place, "runc cannot start a container: every version refuses an empty name")
		}
		switch {
		case entry.Action != filter.Notify:
		case p.ListenerPath == "":
			l.add(Error, ruleStart, entry.Place, `%s cannot start a container: SCMP_ACT_NOTIFY needs "listenerPath"`, l.Host.Runtime)
		case l.Host.Runtime == policy.Runc && placeOfName(entry, "write") != entry.Place:
			l.add(Error, ruleStart, entry.Place, "runc cannot start a container: it needs write to hand over the listener")
		}
	}
}

func (l *linter) versionHint() string {
	if l.Host.Version != 0 {
		return ""
	}
	return "; --runtime-version checks one version"
}

// start finds the calls that the runtime makes under the filter, and would be refused.
func (l *linter) start(noNewPrivileges *bool) {
	// A compiled filter may be meant for `exec` or bubblewrap, which need nothing else.
	if l.Policy == nil {
		if l.treatment(l.Host.Native, "execve").denied() {
			l.add(Error, ruleStart, policy.Place{}, "no command can start under this filter: it denies execve on %v", l.Host.Native)
		}
		return
	}
	check := func(severity Severity, names []string, format string) {
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !l.treatment(l.Host.Native, name).denied() })
		if len(names) > 0 {
			place := l.placeOf(l.treatment(l.Host.Native, names[0]).call)
			l.add(severity, ruleStart, place, format, l.Host.Runtime, strings.Join(names, ", "))
		}
	}
	start := needs.StartOn(l.Host)
	var always, wary []string
	for _, name := range start.Always {
		if slices.Contains(needs.WaryRuncNeeds, name) {
			wary = append(wary, name)
		} else {
			always = append(always, name)
		}
	}
	check(Error, always, "%s cannot start a container: after loading the filter it calls %s, which this denies")
	check(Error, wary, "%s cannot start a container in versions "+needs.WaryRunc.String()+": after loading the filter they call %s, which this denies"+l.versionHint())
	check(Warning, start.Sometimes, "%s may fail on some starts: its Go runtime can call %s, which this denies")
	switch {
	case noNewPrivileges == nil:
		check(Warning, start.Privileged, "%s starts this only with no_new_privs, which Docker and Podman do not set by default; otherwise it needs %s")
	case !*noNewPrivileges:
		check(Error, start.Privileged, "%s cannot start a container without no_new_privs: it then needs %s")
	}
	if l.treatment(l.Host.Native, "exit_group").denied() {
		l.add(Warning, ruleStart, l.Policy.DefaultPlace, "exit_group is denied, so no program can end cleanly")
	}
}

// fallbacks finds new calls that are refused in a way that stops libc from trying the older one.
func (l *linter) fallbacks() {
	for _, name := range slices.Sorted(maps.Keys(needs.Older)) {
		newer, older := l.treatment(l.Host.Native, name), needs.Older[name][0]
		answer := l.space.At(l.answers, newer.call)
		if !newer.denied() || answer == filter.ENOSYS {
			continue
		}
		place := l.placeOf(newer.call)
		if named := l.Policy != nil && l.names(name); named || l.treatment(l.Host.Native, older).usable() {
			l.add(Warning, ruleENOSYS, place, `%s gets %v, but programs and glibc fall back to %s only on ENOSYS; `+
				`allow it, or give it "errnoRet": 38`, name, answer, older)
		}
	}
}

// names reports whether an entry names a call.
func (l *linter) names(name string) bool {
	return slices.ContainsFunc(l.Policy.Kept, func(entry *policy.Entry) bool { return placeOfName(entry, name) != entry.Place })
}
