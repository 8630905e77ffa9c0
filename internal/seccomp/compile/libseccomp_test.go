package compile_test

import (
	"os"
	"testing"

	"github.com/ringtoll/ringtoll/internal/linux/abi"
	"github.com/ringtoll/ringtoll/internal/seccomp/compile"
	"github.com/ringtoll/ringtoll/internal/seccomp/filter"
	"github.com/ringtoll/ringtoll/internal/seccomp/meaning"
	"github.com/ringtoll/ringtoll/internal/seccomp/policy"
	"github.com/ringtoll/ringtoll/internal/seccomp/seccomptest"
	"github.com/ringtoll/ringtoll/internal/testenv"
)

func libseccomp(t *testing.T) seccomptest.Libseccomp {
	peer, err := seccomptest.BuildLibseccomp(t.TempDir())
	if err != nil {
		testenv.Missing(t, "%v", err)
	}
	return peer
}

func differences(t *testing.T, ours, theirs filter.Program) []meaning.Difference {
	space := meaning.NewSpace()
	result, err := space.Compare(space.OfProgram(ours), space.OfProgram(theirs), abi.X86_64)
	if err != nil {
		t.Fatal(err)
	}
	return result.Differences
}

func TestAgreesWithLibseccompOnPublicProfiles(t *testing.T) {
	peer := libseccomp(t)
	profiles, err := seccomptest.PublicProfiles(os.Getenv(seccomptest.DirVariable))
	if err != nil {
		testenv.Missing(t, "%v", err)
	}
	for name, text := range profiles {
		for _, c := range []struct {
			native abi.ABI
			caps   string
		}{{abi.X86_64, "none"}, {abi.X86_64, "docker"}, {abi.X86_64, "all"}, {abi.ARM64, "none"}} {
			caps, _ := policy.ParseCaps([]string{c.caps})
			host := seccomptest.Host(policy.Crun, caps...)
			host.Native = c.native
			file := seccomptest.Policy(t, string(text), host).File
			if err := peer.Forget(file); err != nil {
				t.Fatal(err)
			}
			p, _ := file.Resolve(host)
			ours := mustCompile(t, p)
			for _, layout := range []seccomptest.Layout{seccomptest.Chain, seccomptest.Tree} {
				theirs, err := peer.Compile(p, layout)
				if err != nil {
					t.Fatal(name, err)
				}
				if found := differences(t, ours, theirs); len(found) > 0 {
					t.Errorf("%s, %v, layout %d: %v", name, c, layout, found)
				}
				if len(ours) > len(theirs) {
					t.Errorf("%s, %v, layout %d: %d instructions against %d", name, c, layout, len(ours), len(theirs))
				}
			}
		}
	}
}

// libseccomp before 2.6.1 can merge several rules wrongly, so each call gets one. 2.5.4 also forgets
// to load the number when the first call of its chain does not exist, so all of these do.
func TestAgreesWithLibseccompOnSingleRules(t *testing.T) {
	peer := libseccomp(t)
	for seed := range 100 {
		r := seccomptest.NewRandom(seed)
		file := &policy.File{Default: filter.EPERM, Architectures: []string{"SCMP_ARCH_X86", "SCMP_ARCH_X32"}}
		for _, name := range []string{"ioctl", "read", seccomptest.Pick(r, "socket", "shmget")} {
			first, second := r.Condition(), r.Condition()
			second.Index = 3
			file.Entries = append(file.Entries, policy.Entry{
				Action: filter.Allow, Names: []policy.Name{{Text: name}}, Conditions: []policy.Condition{first, second}[:1+r.IntN(2)],
			})
		}
		p := seccomptest.Policy(t, string(file.Encode()), seccomptest.Host(policy.Crun))
		theirs, err := peer.Compile(p, seccomptest.Chain)
		if err != nil {
			t.Fatal(err)
		}
		if found := differences(t, mustCompile(t, p), theirs); len(found) > 0 {
			t.Fatalf("seed %d: %v\n%s", seed, found, file.Encode())
		}
	}
}

// Each call in turn is the whole workload, which is as far from an even spread as one can be.
func TestRunsNoMoreThanLibseccomp(t *testing.T) {
	peer := libseccomp(t)
	p := seccomptest.Policy(t, string(seccomptest.Docker()), seccomptest.Host(policy.Crun))
	for _, layout := range []seccomptest.Layout{seccomptest.Chain, seccomptest.Tree} {
		theirs, err := peer.Compile(p, layout)
		if err != nil {
			t.Fatal(err)
		}
		for _, hot := range []filter.Call{named("socket", 2), named("clone", 17), named("personality"), named("clone3"), named("unshare")} {
			ours := mustCompile(t, p, compile.Sample{Call: hot, Count: 1})
			if got, bar := ours.Run(hot).Steps, theirs.Run(hot).Steps; 3*got > 2*bar {
				t.Errorf("%v runs %d instructions, against %d in layout %d", hot, got, bar, layout)
			}
		}
	}
}
