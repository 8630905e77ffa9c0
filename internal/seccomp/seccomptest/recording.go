package seccomptest

import (
	"maps"
	"slices"
	"testing"

	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/seccomp/workload"
)

// Recording returns a complete recording of an x86-64 command that made some calls.
func Recording(counts map[string]int64, sites ...profile.Site) *profile.Profile {
	p := &profile.Profile{
		Backend: profile.BackendEBPF, Complete: true, Host: profile.Host{Arch: "amd64"}, Sites: sites,
		Target: profile.Target{Launched: true, ExitStatus: new(0)},
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		p.Totals.Syscalls = append(p.Totals.Syscalls, profile.Syscall{Name: name, Count: counts[name]})
	}
	return p
}

// Workload returns the workload of one recording.
func Workload(t testing.TB, p *profile.Profile) *workload.Workload {
	t.Helper()
	w, err := workload.Sum(workload.Recording{Path: "app.profile", Profile: p})
	if err != nil {
		t.Fatal(err)
	}
	return w
}
