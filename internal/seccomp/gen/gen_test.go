package gen

import (
	"slices"
	"strings"
	"testing"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/profile"
	"github.com/ringtoll/ringtoll/internal/seccomp"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/lint"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/seccomptest"
)

var runc = seccomptest.Host(policy.Runc)

func recording(names ...string) *profile.Profile {
	counts := map[string]int64{}
	for _, name := range names {
		counts[name] = 1
	}
	return seccomptest.Recording(counts)
}

func generate(t *testing.T, p *profile.Profile, options Options) (*Result, *policy.Policy) {
	t.Helper()
	result, err := Generate(seccomptest.Workload(t, p), options)
	if err != nil {
		t.Fatal(err)
	}
	return result, seccomptest.Policy(t, string(result.File.Encode()), options.Host)
}

func answer(p *policy.Policy, name string, args ...uint64) filter.Action {
	call, _ := filter.Named(abi.X86_64, name)
	copy(call.Args[:], args)
	action, _ := p.Evaluate(call)
	return action
}

func TestAllowsWhatIsNeededAndSaysWhy(t *testing.T) {
	result, p := generate(t, recording("clone3", "wait4", "mkdir"), Options{Host: runc})
	for name, want := range map[string]filter.Action{
		"mkdir": filter.Allow, "clone": filter.Allow, "rt_sigsuspend": filter.Allow, "restart_syscall": filter.Allow,
		"fstatfs": filter.Allow, "capset": filter.Allow, "socket": filter.ENOSYS, "rmdir": filter.ENOSYS,
	} {
		if got := answer(p, name); got != want || slices.Contains(strings.Fields(result.Reasons()), name) != want.Runs() {
			t.Errorf("%s gets %v, want %v, with a reason if allowed", name, got, want)
		}
	}
	for _, runtime := range []policy.Runtime{policy.Runc, policy.Crun} {
		for _, noNewPrivileges := range []bool{false, true} {
			host := seccomptest.Host(runtime)
			_, p := generate(t, recording("mkdir"), Options{Host: host, NoNewPrivileges: noNewPrivileges})
			report, err := lint.Check(&seccomp.Source{Host: host, Policy: p}, lint.Options{NoNewPrivileges: &noNewPrivileges})
			if err != nil || len(report.Findings) > 0 || answer(p, "capset").Runs() == noNewPrivileges {
				t.Errorf("%s, no_new_privs %v: %v %+v", runtime, noNewPrivileges, err, report)
			}
		}
	}
}

func TestListsRecordedArchitectures(t *testing.T) {
	p := recording("read")
	p.Totals.Syscalls = append(p.Totals.Syscalls, profile.Syscall{Name: "stat64", ABI: "i386", Count: 1})
	if _, got := generate(t, p, Options{Host: runc}); !slices.Equal(got.ABIs, []abi.ABI{abi.X86_64, abi.I386}) {
		t.Errorf("got %v", got.ABIs)
	}
}

func TestRefusesIncompleteRecordings(t *testing.T) {
	lossy := recording("read")
	lossy.Complete = false
	for _, p := range []*profile.Profile{lossy, recording("read", profile.OtherSyscalls), recording()} {
		if _, err := Generate(seccomptest.Workload(t, p), Options{Host: runc}); err == nil {
			t.Errorf("accepted %+v", p.Totals.Syscalls)
		}
	}
}

func TestNarrowsDocker(t *testing.T) {
	base := seccomptest.Policy(t, string(seccomptest.Docker()), runc)
	result, p := generate(t, recording("clone3", "socket", "mount"), Options{Host: runc, Base: base})
	const newUser = 0x10000000
	if !answer(p, "clone", 17).Runs() || answer(p, "clone", newUser).Runs() || answer(p, "socket", 40).Runs() || answer(p, "mount").Runs() {
		t.Errorf("the base's limits were lost:\n%s", result.File.Encode())
	}
	if !slices.Equal(result.Warnings, []string{"mount was recorded, but the base denies it, so it stays denied"}) {
		t.Errorf("got warnings %q", result.Warnings)
	}
	space := meaning.NewSpace()
	if got, _ := space.Compare(space.OfPolicy(p), space.OfPolicy(base), abi.X86_64); got.Relation != meaning.ATighter {
		t.Errorf("got %+v", got)
	}
}

// Whatever the base, a recorded call gets through just when it did, and nothing else gains.
func TestBaseOnlyNarrows(t *testing.T) {
	refused := 0
	for seed := range 200 {
		r := seccomptest.NewRandom(seed)
		base := seccomptest.Policy(t, string(r.File(30, seccomptest.Actions...).Encode()), runc)
		result, err := Generate(seccomptest.Workload(t, recording("socket", "ioctl", "read")), Options{Host: runc, Base: base})
		if err != nil {
			if refused++; !strings.Contains(err.Error(), "more than 256 rules") {
				t.Fatalf("seed %d: %v", seed, err)
			}
			continue
		}
		p := seccomptest.Policy(t, string(result.File.Encode()), runc)
		for range 1000 {
			call := r.Call(base)
			was, _ := base.Evaluate(call)
			now, _ := p.Evaluate(call)
			_, recorded := result.recorded[call.Name()]
			if (!now.Denies() || recorded && call.ArchName() == "x86_64" && !was.Denies()) && now != was {
				t.Fatalf("seed %d: %v got %v, and now gets %v", seed, call, was, now)
			}
		}
	}
	if refused > 40 {
		t.Errorf("%d of 200 bases were refused", refused)
	}
}
