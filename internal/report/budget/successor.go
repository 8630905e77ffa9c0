package budget

import (
	"fmt"
	"slices"

	"github.com/ringtoll/ringtoll/internal/profile/scope"
)

// successors are the calls that C libraries make for a function that has an older call's name.
var successors = map[string]string{
	"open": "openat", "creat": "openat", "fork": "clone or clone3", "signal": "rt_sigaction",
	"stat": "newfstatat or statx", "lstat": "newfstatat or statx", "fstat": "newfstatat or statx",
	"nanosleep": "clock_nanosleep", "select": "pselect6", "pipe": "pipe2", "waitpid": "wait4",
	"send": "sendto", "recv": "recvfrom", "getdents": "getdents64", "eventfd": "eventfd2",
	"sigaction": "rt_sigaction", "sigprocmask": "rt_sigprocmask", "getrlimit": "prlimit64", "setrlimit": "prlimit64",
}

// warnOfSuccessors keeps a count of 0 from being read as "the function was never called".
func (v *Verdict) warnOfSuccessors() {
	for i := range v.Rules {
		for j := range v.Rules[i].Limits {
			l := &v.Rules[i].Limits[j]
			key := l.limit.Key
			if key.Kind != scope.Syscalls || successors[key.Name] == "" || len(l.Parts) > 0 {
				continue
			}
			warning := fmt.Sprintf("%s counts the kernel's call of that name; libc's %s() usually makes %s instead", key, key.Name, successors[key.Name])
			if !slices.Contains(v.Warnings, warning) {
				v.Warnings = append(v.Warnings, warning)
			}
		}
	}
}
